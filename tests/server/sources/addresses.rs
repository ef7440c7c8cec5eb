//! Every way to name a remote model gives what its local copy does.

use serde_json::{Value, json};

use super::{BERT, FIT, run, write_checkpoint, write_every_format, write_weights};
use crate::cli::run::{finish, local, tensormeta};
use crate::support::{Certificates, Host};

#[test]
fn every_format_gives_what_its_local_copy_does() {
    let host = Host::start();
    for model in write_every_format(&host).into_iter().chain(["org/triton"]) {
        for command in [&["inspect"][..], &["analyze"], &FIT] {
            let with = |source: &str| run(&host, &[command, &[source, "--json"]].concat());
            let (here, there) = (with(&host.path(model)), with(&format!("hf://{model}")));
            assert_eq!((there.code, there.out), (here.code, here.out), "{model} {command:?}: {}", there.err);
            assert!(command != ["inspect"] || here.code == Some(0), "{model}: {}", here.err);
        }
    }
}

#[test]
fn links_and_revisions_name_the_same_file() {
    let host = Host::start();
    host.copy(BERT, "org/m/onnx/model.onnx");
    let request = ["input_ids=i64[2,7]", "attention_mask=i64[2,7]"];
    let check = |source: &str| run(&host, &[&["check", source][..], &request].concat());
    let expected = check(&host.path("org/m/onnx/model.onnx"));
    assert!(expected.out.starts_with("accepted"), "{expected:?}");
    for source in [
        "hf://org/m/onnx/".into(),
        format!("hf://org/m@{}/onnx/model.onnx", host.commit()),
        "hf://org/m@refs/pr/1/onnx".into(),
        // The files of these come from HF_ENDPOINT.
        "https://huggingface.co/org/m/blob/main/onnx/model.onnx".into(),
        "huggingface.co/org/m/resolve/main/onnx/model.onnx?download=true".into(),
        "https://huggingface.co/org/m/tree/main/onnx".into(),
        host.link("org/m/onnx/model.onnx"),
        format!(" {}?X-Amz-Signature=1 ", host.link("org/m/onnx/model.onnx")),
    ] {
        assert_eq!(check(&source), expected, "{source}");
    }
}

#[test]
fn a_plain_link_has_its_neighbours_and_a_signed_one_stands_alone() {
    let host = Host::start();
    write_checkpoint(&host, "org/m");
    let index = "org/m/model.safetensors.index.json";
    let fit = |source: &str| run(&host, &[&FIT[..], &[source]].concat());
    assert_eq!(fit(&host.link(index)).ok(), fit(&host.path(index)).ok());

    host.take_requests();
    fit(&format!("{}?signature=1", host.link(index))).fails(1, "the index names this shard, but it is missing");
    assert_eq!(host.take_requests().len(), 1);
}

#[test]
fn a_folder_with_several_models_lists_them_with_their_sizes() {
    let host = Host::start();
    let weight = |name: &str, elements| [(name.to_owned(), vec![elements])];
    write_weights(&host, "org/m/fp16/a.safetensors", &weight("w", 1 << 30));
    write_weights(&host, "org/m/fp16/b-1-of-2.safetensors", &weight("x", 1 << 20));
    write_weights(&host, "org/m/fp16/b-2-of-2.safetensors", &weight("y", 1 << 20));
    write_weights(&host, "org/m/small/model.safetensors", &weight("w", 1 << 22));
    for top in ["hf://org/m".into(), host.path("org/m")] {
        let inspect =
            |folder: &str, flags: &[&str]| run(&host, &[&["inspect", &format!("{top}{folder}")], flags].concat());
        inspect("/fp16", &[]).fails(1, "name one: a.safetensors (2.00 GiB), b-1-of-2.safetensors (4.00 MiB)");
        inspect("", &[]).fails(1, "fp16/b-1-of-2.safetensors (4.00 MiB), small (8.00 MiB)");
        let detail: Value = serde_json::from_str(&inspect("", &["--json"]).err).unwrap();
        assert_eq!(detail["reason"], "REASON_SEVERAL_MODELS");
        assert_eq!(detail["candidates"][2]["uri"], json!(format!("{top}/small")));
    }
}

#[test]
fn a_name_that_is_no_path_points_to_the_hub() {
    local(&["inspect", "some-org/Model-0.5B"]).fails(1, "write hf://some-org/Model-0.5B");
    for path in ["absent/model.onnx", "./absent/model", "absent"] {
        assert!(!local(&["inspect", path]).fails(1, "No such file").contains("hf://"));
    }
    local(&["inspect", "hf://org/m"]).fails(1, "HF_HUB_OFFLINE");
}

#[test]
fn no_copy_is_made_of_a_remote_model() {
    let host = Host::start();
    host.copy(BERT, "org/m/model.onnx");
    let copy = host.path("copy.onnx");
    run(&host, &["analyze", "hf://org/m", "--output", &copy]).fails(1, "never downloaded");
    assert!(!std::fs::exists(copy).unwrap());
}

#[test]
fn tls_trusts_the_systems_certificates_and_never_falls_back_to_plain_text() {
    let certificates = Certificates::generate();
    let host = Host::with_tls(&certificates);
    host.copy(BERT, "org/m/model.onnx");
    let trusting = |source: &str| {
        finish(host.give_to(&mut tensormeta(&["inspect", source])).env("SSL_CERT_FILE", certificates.path("ca.pem")))
    };
    run(&host, &["inspect", &host.link("org/m/model.onnx")]).fails(1, "SSL_CERT_FILE");
    assert_eq!(trusting(&host.link("org/m/model.onnx")).ok(), local(&["inspect", BERT]).ok());
    // This hub keeps its large files on a port with no TLS.
    trusting("hf://org/m").fails(1, "not encrypted");
    assert!(host.take_requests().iter().all(|request| !request.is_to_store));
}

#[test]
fn the_proxy_variables_are_honoured() {
    let (host, proxy) = (Host::start(), Host::start());
    proxy.copy(BERT, "model.onnx");
    let through_proxy = |exempt: &str| {
        let mut command = tensormeta(&["inspect", &host.link("model.onnx")]);
        finish(command.env("HTTP_PROXY", &proxy.url).env("NO_PROXY", exempt))
    };
    through_proxy("example.com").ok();
    assert!(host.take_requests().is_empty());
    through_proxy("127.0.0.1").fails(1, "no such file");
}
