//! The commands that change and list what a server stores.

use super::files::onnx::{FLOAT, initializer, input, model, output};
use super::files::{Folder, names, safetensors};
use super::run::{assert_rows, remote};
use crate::support::Server;

fn stored(server: &Server) -> Vec<String> {
    names(&remote(server, &["list", "--json"]).json()).into_iter().map(String::from).collect()
}

#[test]
fn create_list_and_delete() {
    let server = Server::start();
    let run = |args: &[&str]| remote(&server, args);
    assert_eq!(run(&["create", "m/kv", "f16[b<=8, 64]"]).ok(), "stored: m/kv = f16[b<=8, 64]\n");
    run(&["create", "m/one", "m/kv", "--bind", "b=1"]).ok();
    run(&["create", "m2/odd[0]", "bool[]"]).ok();
    run(&["create", "m/kv", "f32[1]"]).fails(1, "error[ALREADY_EXISTS]");
    assert_rows(&run(&["describe", "@m2/odd[0]"]).ok(), &["bool[]"]);
    insta::assert_snapshot!(run(&["list", "m/"]).ok(), @"
    name   tensor                        bytes
    m/kv   f16[b, 64]  128*b, at most 1.00 KiB
    m/one  f16[1, 64]                    128 B
    ");

    run(&["delete", "m"]).fails(1, "--prefix");
    assert_eq!(run(&["delete", "m", "--prefix"]).ok(), "deleted: 2 tensors under m/\n");
    assert_eq!(stored(&server), ["m2/odd[0]"]);
    run(&["delete", "m2/odd[0]"]).ok();
    assert_eq!(run(&["delete", "m2/odd[0]", "--allow-missing"]).ok(), "deleted: m2/odd[0], if it was stored\n");
    assert_eq!(run(&["list"]).ok(), "");
}

#[test]
fn import_replaces_a_model_and_a_refused_one_changes_nothing() {
    let server = Server::start();
    let folder = Folder::new();
    let import =
        |bytes: &[u8], flags: &[&str]| remote(&server, &[&["import", &folder.write("model", bytes)], flags].concat());
    let onnx = model(&[initializer("new", FLOAT, &[2]), input("x", &["n"]), output("y", &["n", "3"])]);
    let weights = safetensors(&[("old", "F32", &[1], 4)]);
    import(&weights, &["--name", "m-large"]).ok();
    assert_eq!(import(&weights, &["--name", "m/", "--json"]).json()["stored"], "1");

    import(&onnx[..onnx.len() / 2], &["--name", "m"]).fails(1, "cut short");
    import(&onnx, &["--name", "m", "--constraint", "n < 0"]).fails(1, "n < 0");
    import(&weights, &["--name", "m", "--symbol", "n<=2"]).fails(1, "this checkpoint has no signature");
    import(&weights, &["--name", "/"]).fails(2, "--name");
    assert_eq!(stored(&server), ["m-large/old", "m/old"]);
    assert_eq!(remote(&server, &["list", "--signatures"]).ok(), "");

    insta::assert_snapshot!(import(&onnx, &["--name", "m", "--symbol", "n<=4"]).ok(), @r#"
    stored: m/ with 1 tensor, 2 elements, 8 bytes
    stored: the signature m

    input   x  i64[n]
    output  y  f32[n, 3]
    symbol  0 <= n <= 4
    unchecked no node writes the output "y"
    "#);
    insta::assert_snapshot!(remote(&server, &["check", "m", "x = INT64[ 2, ]"]).ok(), @r#"
    accepted: n = 2
    unchecked: no node writes the output "y"

    output  tensor     bytes
    y       f32[2, 3]   24 B

    inputs   16 bytes
    outputs  24 bytes
    "#);
    assert_eq!(stored(&server), ["m-large/old", "m/new"]);
    assert_eq!(remote(&server, &["list", "--signatures"]).ok(), "m\n");
    remote(&server, &["check", "m", "x=i64"]).fails(2, "sizes or their ranges");
    remote(&server, &["delete", "m", "--signature"]).ok();
    remote(&server, &["check", "m", "x=i64[2]"]).fails(1, "error[NOT_FOUND]");
}

#[test]
fn list_follows_every_page() {
    let server = Server::start();
    let names: Vec<_> = (0..10_001).map(|index| format!("{index:05}")).collect();
    let tensors: Vec<_> = names.iter().map(|name| (name.as_str(), "U8", &[][..], 1)).collect();
    remote(&server, &["import", &Folder::new().write("m.safetensors", safetensors(&tensors)), "--name", "m"]).ok();
    let text = remote(&server, &["list"]).ok();
    let listed: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("m/")?.split(' ').next()).collect();
    assert_eq!(listed, names);
}

#[test]
fn summary_groups_one_model_by_layer() {
    let server = Server::start();
    let file = safetensors(&[
        ("model.embed.weight", "F32", &[64, 16], 4096),
        ("model.layers.2.attn.weight", "F16", &[32, 16], 1024),
        ("model.layers.2.mlp.weight", "F16", &[32, 16], 1024),
        ("model.layers.10.attn.weight", "F16", &[32, 16], 1024),
    ]);
    remote(&server, &["import", &Folder::new().write("m.safetensors", file), "--name", "m"]).ok();
    remote(&server, &["create", "m-large/kv", "f32[seq]"]).ok();
    insta::assert_snapshot!(remote(&server, &["summary", "m"]).ok(), @"
    m/: 4 tensors, 2,560 elements, 7,168 bytes (7.00 KiB)

    dtype    tensors     bytes  share
    float32        1  4.00 KiB  57.1%  ████████████████████████
    float16        3  3.00 KiB  42.9%  ██████████████████

    group               tensors     bytes  share
    model.embed.weight        1  4.00 KiB  57.1%  ████████████████████████
    model.layers.2            2  2.00 KiB  28.6%  ████████████
    model.layers.10           1  1.00 KiB  14.3%  ██████
    ");
    assert_eq!(remote(&server, &["summary", "m/", "--depth", "1", "--json"]).json()["byGroup"]["model"]["count"], "4");
    assert_rows(&remote(&server, &["summary"]).ok(), &["m-large 1 4*seq, unbounded"]);
    assert!(remote(&server, &["summary", "typo"]).err.contains("warning: no tensor is stored under `typo`"));
}
