//! An imported model answers as its files do. `stores::models` has what each kind of store must keep.

use serde_json::json;

use super::{BERT, FIT, call, run, serve, write_checkpoint, write_every_format};
use crate::cli::run::remote;
use crate::support::{Host, Reply};

#[test]
fn a_stored_model_of_any_format_answers_as_its_files_do() {
    let host = Host::start();
    let server = serve(&host, &[]);
    for model in write_every_format(&host) {
        let (path, uri) = (host.path(model), format!("hf://{model}"));
        remote(&server, &["import", &path, "--name", "uploaded"]).ok();
        remote(&server, &["import", &uri, "--name", "fetched", "--on-server"]).ok();
        let mut of_files = run(&host, &["inspect", &path, "--json"]).json();
        let mut origins = Vec::new();
        for name in ["uploaded", "@fetched"] {
            for flags in [&[][..], &["--runtime", "ideal"], &["--dtype", "f32", "--bind", "seq=9"]] {
                let command = [&FIT[..], flags, &["--json"]].concat();
                let (here, there) = (
                    run(&host, &[&command[..], &[&path]].concat()),
                    remote(&server, &[&command[..], &[name]].concat()),
                );
                assert_eq!(there.out, here.out, "{model} {name} {flags:?}: {}", there.err);
            }
            let stored = remote(&server, &["inspect", name, "--json"]).json();
            of_files["origin"] = stored["origin"].clone();
            assert_eq!(stored, of_files, "{model}");
            origins.push(stored["origin"].clone());
        }
        assert_eq!(origins[0]["digest"], origins[1]["digest"], "{model}");
        assert_eq!((&origins[0]["uri"], &origins[1]["commit"]), (&json!(path), &json!(host.commit())));
    }
}

#[test]
fn the_digest_follows_what_was_read() {
    let host = Host::start();
    let server = serve(&host, &[]);
    let digest = |bytes: &[u8]| {
        host.write("model.onnx", bytes);
        let imported =
            run(&host, &["import", &host.link("model.onnx"), "--name=m", "--json", "--server", &server.url()]);
        imported.json()["origin"]["digest"].as_str().unwrap().to_owned()
    };
    let mut model = std::fs::read(BERT).unwrap();
    let first = digest(&model);
    assert!(first.starts_with("sha256:") && first == digest(&model));
    // Another op with the same shapes.
    let op = model.windows(5).position(|bytes| bytes == b"\x22\x03Add").unwrap();
    model[op + 2..op + 5].copy_from_slice(b"Mul");
    assert_ne!(digest(&model), first);
}

#[test]
fn what_an_import_narrowed_stays_narrowed() {
    let host = Host::start();
    write_checkpoint(&host, "org/m");
    let server = serve(&host, &[]);
    for (path, length) in [(BERT.into(), "sequence=8"), (host.path("org/m"), "seq=8")] {
        remote(&server, &["import", &path, "--name", "m", "--symbol", "batch<=3"]).ok();
        let largest = |flags: &[&str]| {
            let command = ["fit", "m", "--memory", "100GiB", "--bind", length, "--json"];
            remote(&server, &[&command, flags].concat()).json()["largest"].clone()
        };
        assert_eq!([largest(&[]), largest(&["--symbol", "batch<=2"])], [3, 2], "{path}");
    }
}

#[tokio::test]
async fn an_import_that_fails_leaves_the_stored_model_as_it_was() {
    let host = Host::start();
    write_checkpoint(&host, "org/m");
    let server = serve(&host, &[]);
    remote(&server, &["import", BERT, "--name", "m"]).ok();
    let stored = || [&["inspect", "m"][..], &["list"]].map(|command| remote(&server, command).ok());
    let before = stored();
    host.meddle(|request, reply| if request.target.contains("00003-of") { Reply::new(403, &[]) } else { reply });
    let import =
        |name: &str| call(&server, "ImportFromSource", json!({ "model": { "uri": "hf://org/m" }, "name": name }));
    import("m").await.refused(403, "permission_denied", "SOURCE_DENIED");
    import(" / ").await.refused(400, "invalid_argument", "INVALID_FIELD");
    assert_eq!(stored(), before);
}
