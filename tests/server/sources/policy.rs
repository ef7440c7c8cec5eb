//! The server is no open relay.

use std::os::unix::fs::symlink;
use std::sync::{Arc, RwLock, mpsc};

use serde_json::json;

use super::{BERT, call, inspect, serve, write_checkpoint, write_weights};
use crate::cli::files::{Folder, with_header};
use crate::cli::run::{remote, tensormeta};
use crate::support::{Host, Reply, Server};

async fn assert_not_allowed(server: &Server, uri: &str, words: &str) {
    let message = inspect(server, uri).await.refused(403, "permission_denied", "SOURCE_NOT_ALLOWED");
    assert!(message.contains(words), "{uri}: {message}");
}

#[tokio::test]
async fn by_default_it_reads_its_hub_and_nothing_else() {
    let host = Host::start();
    host.copy(BERT, "org/m/model.onnx");
    let (server, offline) = (serve(&host, &[]), serve(&host, &["--offline"]));
    assert_not_allowed(&server, &host.link("org/m/model.onnx"), "--allow-source").await;
    assert_not_allowed(&server, &host.path("org/m/model.onnx"), "--models").await;
    assert_not_allowed(&server, &format!("file://{}", host.path("org/m")), "--models").await;
    assert_not_allowed(&server, "org/m", "write hf://org/m").await;
    assert_not_allowed(&offline, "hf://org/m", "--offline").await;
    assert_not_allowed(&offline, "https://huggingface.co/org/m", "--offline").await;
    for uri in
        ["hf://org/m/../../../bucket/x", "hf://org/m@..%2F..%2Fbucket", "hf://org/%2e%2e/x", "hf://org%2F..%2Fbucket/x"]
    {
        inspect(&server, uri).await.refused(400, "invalid_argument", "INVALID_FIELD");
    }
    assert!(host.take_requests().is_empty());
    assert_eq!(inspect(&server, "hf://org/m").await.status, 200);
}

#[tokio::test]
async fn links_and_their_redirects_stay_under_a_prefix() {
    let host = Host::start();
    for name in ["open/model.onnx", "open-not/model.onnx"] {
        host.copy(BERT, name);
    }
    let server = serve(&host, &["--offline", "--allow-source", &host.link("open")]);
    let other_port = host.link("open/model.onnx").replace(&host.url, &host.store_url);
    let disguised = other_port.replace("http://", &format!("{}@", host.url));
    let outside = [host.link("open-not/model.onnx"), host.link("open/..%2Fopen-not/model.onnx"), other_port, disguised];
    for link in &outside {
        assert_not_allowed(&server, link, "--allow-source").await;
    }
    assert!(host.take_requests().is_empty());

    let redirect_to = |target: String| {
        host.meddle(move |request, reply| {
            if request.target.ends_with("/latest") { Reply::new(307, &[("location", &target)]) } else { reply }
        });
    };
    for link in outside.into_iter().chain([format!("file://{}", host.path("open/model.onnx"))]) {
        redirect_to(link);
        assert_not_allowed(&server, &host.link("open/latest"), "redirects").await;
        assert_eq!(host.take_requests().len(), 1);
    }
    redirect_to("model.onnx".into());
    assert_eq!(inspect(&server, &host.link("open/latest")).await.status, 200);
    assert!(Server::try_with(&["--allow-source", "bucket.example.com"]).err().unwrap().contains("https://"));
}

#[tokio::test]
async fn paths_stay_inside_the_folder() {
    let folder = Folder::new();
    let model = std::fs::read(BERT).unwrap();
    let (inside, outside) =
        (folder.write("models/a/model.onnx", &model), folder.write("models-not/model.onnx", &model));
    symlink(&inside, folder.path("models/inside.onnx")).unwrap();
    symlink(&outside, folder.path("models/outside.onnx")).unwrap();
    symlink(folder.path("models-not"), folder.path("models/door")).unwrap();
    symlink(folder.path("nothing"), folder.path("models/dead")).unwrap();
    let server = Server::with(&["--models", &folder.path("models")]);
    for uri in ["a", "a/../a/model.onnx", "inside.onnx", &inside, &format!("file://{inside}")] {
        let answer = inspect(&server, uri).await;
        assert_eq!(answer.status, 200, "{uri}");
        assert!(!answer.json().to_string().contains(&folder.path("")));
    }
    // What is out there, or is not, makes no difference to the answer.
    for uri in [
        "..",
        "../models-not/model.onnx",
        "../absent",
        "absent/../../x",
        "outside.onnx",
        "door",
        "door/absent",
        "dead",
        &outside,
    ] {
        assert_not_allowed(&server, uri, "outside the folder").await;
    }
    inspect(&server, "absent.onnx").await.refused(404, "not_found", "NOT_FOUND");

    // Nor do the files that a model names lead out.
    folder.write("models/b/model.safetensors.index.json", r#"{"weight_map": {"w": "w.safetensors"}}"#);
    let shard =
        folder.write("w.safetensors", with_header(r#"{"w":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}"#, 1));
    symlink(shard, folder.path("models/b/w.safetensors")).unwrap();
    assert_not_allowed(&server, "b", "outside the folder").await;
    assert!(Server::try_with(&["--models", &folder.path("absent")]).err().unwrap().contains("--models"));
}

#[tokio::test]
async fn a_commit_is_read_once_and_a_new_one_is_seen_at_once() {
    let host = Host::start();
    write_checkpoint(&host, "org/m");
    let server = serve(&host, &[]);
    let first = inspect(&server, "hf://org/m").await.json();
    assert_eq!(first["origin"]["uri"], format!("hf://org/m@{}", host.commit()));
    host.take_requests();
    assert_eq!(inspect(&server, "hf://org/m").await.json(), first);
    let other_question = json!({ "model": { "uri": "hf://org/m" }, "bindings": { "batch": 1 } });
    assert_eq!(call(&server, "AnalyzeModel", other_question).await.status, 200);
    assert!(host.take_requests().iter().all(|request| request.target.ends_with("/revision/main")));

    host.push('b');
    write_weights(&host, "org/m/model.safetensors", &[("w".into(), vec![4])]);
    let second = inspect(&server, "hf://org/m").await.json();
    assert_eq!((&second["weightNbytes"], &second["origin"]["commit"]), (&json!("8"), &json!(host.commit())));
    assert_eq!(inspect(&server, first["origin"]["uri"].as_str().unwrap()).await.json(), first);
}

#[tokio::test]
async fn a_read_has_limits_on_its_bytes_and_its_requests() {
    let host = Host::start();
    host.write_sparse("org/long/model.safetensors", &[([&90_000_000_u64.to_le_bytes()[..], b"{"].concat(), 1 << 30)]);
    write_checkpoint(&host, "org/endless");
    host.meddle(|request, mut reply| {
        if request.target.contains("endless/tree") {
            reply.headers.insert("link", format!("<{}>; rel=\"next\"", request.target));
        }
        reply
    });
    let server = serve(&host, &[]);
    for (uri, words) in [("hf://org/long", "67108864 bytes"), ("hf://org/endless", "4096 requests")] {
        let message = inspect(&server, uri).await.refused(400, "invalid_argument", "LIMIT_EXCEEDED");
        assert!(message.contains(words), "{message}");
        let requests = host.take_requests();
        assert!(requests.len() <= 4096 && requests.iter().map(|request| request.sent_bytes).sum::<usize>() < 67 << 20);
    }
}

#[test]
fn a_slow_hub_holds_up_only_other_reads() {
    let host = Host::start();
    write_checkpoint(&host, "org/m");
    let (gate, (arrival, arrivals)) = (Arc::new(RwLock::new(())), mpsc::channel());
    let closed = gate.write().unwrap();
    let waiting_gate = gate.clone();
    host.meddle(move |_, reply| {
        arrival.send(()).unwrap();
        drop(waiting_gate.read());
        reply
    });
    let mut serve = tensormeta(&["serve"]);
    let server = Server::spawn(host.give_to(&mut serve).env("HF_HUB_DOWNLOAD_TIMEOUT", "60")).unwrap();
    std::thread::scope(|scope| {
        let readers = [(); 8].map(|()| scope.spawn(|| remote(&server, &["inspect", "hf://org/m"]).ok()));
        arrivals.iter().take(readers.len()).for_each(drop);
        // Each of these needs a worker of some kind.
        let outcomes = [&["analyze", BERT][..], &["import", BERT, "--name", "m"], &["inspect", "m"]]
            .map(|args| remote(&server, args));
        drop(closed);
        assert!(outcomes.iter().all(|ran| ran.code == Some(0)), "{outcomes:?}");
    });
}
