//! Large headers that go wrong early, which must be refused there and not once they are all in memory.

use std::process::Command;

use serde_json::json;

use super::files::{Folder, gguf, onnx, with_header};
use super::run::{Ran, finish};

/// The process dies if it takes more than so many mebibytes.
fn inspect_within(mebibytes: u32, path: &str) -> Ran {
    let script = format!(r#"ulimit -d {} && exec "$0" inspect "$1""#, mebibytes << 10);
    finish(Command::new("sh").args(["-c", &script, env!("CARGO_BIN_EXE_tensormeta"), path]))
}

#[test]
fn a_gguf_header_is_refused_at_its_first_bad_entry() {
    let folder = Folder::new();
    let claiming_millions = |entries: &[u8]| {
        let start = [&b"GGUF\x03\0\0\0"[..], &3_999_999_u64.to_le_bytes(), &[0; 8], entries].concat();
        inspect_within(64, &folder.write_sparse("m.gguf", &start, 128 << 20, &[]))
    };
    let empty = |name: u8, offset: u64| {
        let rank_and_size = [&1_u32.to_le_bytes()[..], &[0; 8]].concat();
        [&1_u64.to_le_bytes()[..], &[name], &rank_and_size, &gguf::F32.to_le_bytes(), &offset.to_le_bytes()].concat()
    };
    let sized = |name, offset| {
        let mut entry = empty(name, offset);
        entry[13] = 16;
        entry
    };
    claiming_millions(&[]).fails(1, "the tensor at byte 24 has no name");
    claiming_millions(&empty(b'a', 0).repeat(2)).fails(1, "two tensors are named `a`");
    claiming_millions(&empty(b'a', 1)).fails(1, "not a multiple of 32");
    claiming_millions(&[sized(b'a', 0), sized(b'b', 32)].concat()).fails(1, "the data before it ends at 64");
    claiming_millions(&[sized(b'a', 32), sized(b'b', 0)].concat()).fails(1, "the data after it has the offset 32");
}

#[test]
fn the_settings_of_a_gguf_header_have_a_limit_together() {
    let keys = (0..1025).map(|key| (key.to_string(), json!(vec![true; 1024]))).collect();
    let path = Folder::new();
    inspect_within(128, &path.write("m.gguf", gguf::file(&keys, &[]))).fails(1, "list more than 1048576 numbers");
}

#[test]
fn so_is_a_safetensors_header() {
    let folder = Folder::new();
    let entry =
        |name: &str, shape: &str| format!(r#""{name}":{{"dtype":"U8","shape":[{shape}],"data_offsets":[0,1]}},"#);
    // What follows the entries is not JSON, so a reader that got so far would say that.
    let inspect =
        |entries: String| inspect_within(32, &folder.write("m.safetensors", with_header(&format!("{{{entries}!"), 1)));
    inspect(entry("a", "1").repeat(2)).fails(1, "two tensors are named `a`");
    inspect(entry("a", "1") + &entry("b", "1")).fails(1, "the data before it ends at 1");
    inspect(entry("a", "2")).fails(1, "takes 2 bytes");
    inspect(entry("a", &("1,".repeat(3_000_000) + "1"))).fails(1, "has 3000001 dimensions");
}

#[test]
fn an_onnx_graph_has_a_limit_on_its_initializers() {
    let model = onnx::model(&[onnx::initializer("w", onnx::FLOAT, &[]).repeat(500_001)]);
    inspect_within(256, &Folder::new().write("m.onnx", model)).fails(1, "initializers in a graph");
}
