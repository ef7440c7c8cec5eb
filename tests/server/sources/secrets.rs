//! Where tokens and signatures go, and where they do not.

use serde_json::json;

use super::{BERT, call, inspect, run, write_checkpoint};
use crate::cli::files::Folder;
use crate::cli::run::{finish, remote, tensormeta};
use crate::support::{Host, Reply, SIGNATURE, Server, command};

/// The one `Authorization` that the hub's own port got with every request. The other port must have got none.
#[track_caller]
fn authorization(host: &Host) -> Option<String> {
    let (store, hub): (Vec<_>, Vec<_>) = host.take_requests().into_iter().partition(|request| request.is_to_store);
    assert!(!store.is_empty() && store.iter().all(|request| !request.headers.contains_key("authorization")));
    let first = hub[0].headers.get("authorization");
    assert!(hub.iter().all(|request| request.headers.get("authorization") == first));
    first.cloned()
}

#[test]
fn a_users_token_goes_to_the_hub_alone() {
    let (host, home) = (Host::start(), Folder::new());
    write_checkpoint(&host, "org/m");
    home.write("token", "secret-file\n");
    let inspect = |source: &str, variables: &[(&str, &str)]| {
        let mut command = tensormeta(&["inspect", source]);
        finish(host.give_to(&mut command).env("HF_HOME", home.path("")).envs(variables.iter().copied()))
    };
    for (variables, expected) in [
        (&[("HF_TOKEN", " secret-variable\n")][..], Some("Bearer secret-variable")),
        (&[("HF_TOKEN", "")], Some("Bearer secret-file")),
        (&[("HF_TOKEN_PATH", "/nonexistent")], None),
        (&[("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")], None),
    ] {
        inspect("hf://org/m", variables).ok();
        assert_eq!(authorization(&host).as_deref(), expected);
    }
    inspect(&host.link("org/m/model.safetensors.index.json"), &[]).ok();
    assert!(host.take_requests().iter().all(|request| !request.headers.contains_key("authorization")));
    assert!(!inspect("hf://org/m", &[("HF_TOKEN", "Bearer secret")]).fails(1, "one token").contains("secret"));
}

#[tokio::test]
async fn a_server_reads_with_no_token_but_the_one_given_for_that() {
    let (host, home) = (Host::start(), Folder::new());
    write_checkpoint(&host, "org/m");
    let token_file = home.write("token", "secret-file\n");
    let tokens = home.write("callers", "read secret-of-the-caller");
    for (flags, expected) in [(&[][..], None), (&["--hub-token-file", &token_file], Some("Bearer secret-file"))] {
        let mut serve = command();
        host.give_to(&mut serve).args(["serve", "--token-file", &tokens]).args(flags).env("RUST_LOG", "trace");
        let mut server = Server::spawn(serve.env("HF_TOKEN", "secret-variable").env("HF_HOME", home.path(""))).unwrap();
        let mut client = tensormeta(&["inspect", "hf://org/m", "--server", &server.url()]);
        finish(client.env("TENSORMETA_TOKEN", "secret-of-the-caller")).ok();
        assert_eq!(authorization(&host).as_deref(), expected);
        let log = server.stop_for_log().await;
        assert!(!log.contains("secret-file") && !log.contains(SIGNATURE), "{log}");
    }
}

#[tokio::test]
async fn a_links_query_reaches_no_message_log_or_store() {
    let (host, folder) = (Host::start(), Folder::new());
    host.copy(BERT, "model.onnx");
    host.write("damaged.onnx", "\x08\x01\x3a\x7f");
    let store = format!("sqlite:{}", folder.path("store.db"));
    let flags = ["serve", "--allow-source", &format!("{}/bucket", host.url), "--store", &store];
    let mut server = Server::spawn(command().args(flags).env("RUST_LOG", "trace")).unwrap();
    let signed = |name: &str| format!("{}?Signature={SIGNATURE}", host.link(name)).replace("://", "://user:secret@");

    let mut shown = run(&host, &["import", &signed("model.onnx"), "--name", "a", "--server", &server.url()]).ok();
    let request = json!({ "model": { "uri": signed("model.onnx") }, "name": "b" });
    shown += &call(&server, "ImportFromSource", request).await.json().to_string();
    for name in ["a", "b"] {
        assert_eq!(remote(&server, &["inspect", name, "--json"]).json()["origin"]["uri"], host.link("model.onnx"));
    }
    host.meddle(|request, reply| {
        if request.target.contains("moved") { Reply::new(302, &[("location", "/elsewhere?secret")]) } else { reply }
    });
    for link in [
        signed("absent"),
        signed("damaged.onnx"),
        signed("moved"),
        signed("x").replace("http", "ftp"),
        "http://[?secret".into(),
    ] {
        shown += &run(&host, &["inspect", &link]).fails(1, "error");
        shown += &inspect(&server, &link).await.json().to_string();
    }
    shown += &server.stop_for_log().await;
    shown += &String::from_utf8_lossy(&std::fs::read(folder.path("store.db")).unwrap());
    assert!(!shown.contains("secret"), "{:?}", shown.lines().find(|line| line.contains("secret")));
}

#[test]
fn a_link_in_the_wrong_place_is_quoted_without_its_secrets() {
    let host = Host::start();
    let link = host.link("m.onnx?signature=hidden").replace("://", "://user:hidden@");
    let link = link.as_str();
    for args in [&["inspect", "m.onnx", link][..], &["check", "m.onnx", link], &[link]] {
        let message = run(&host, args).fails(2, "/m.onnx");
        assert!(!message.contains("hidden"), "{message}");
    }
}
