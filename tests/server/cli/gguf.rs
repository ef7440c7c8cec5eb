//! Reading GGUF.

use serde_json::json;

use super::files::gguf::{self, F32, Q4_K, Q8_0};
use super::files::{Folder, names};
use super::run::{Ran, assert_rows, local, remote};
use crate::support::Server;

fn inspect(bytes: impl AsRef<[u8]>) -> Ran {
    local(&["inspect", &Folder::new().write("model.gguf", bytes)])
}

fn small() -> Vec<u8> {
    let keys = json!({ "general.architecture": "llama", "tokens": ["a", "bc"], "nested": [[1], [2, 3]] });
    gguf::file(&keys, &[("embed", Q4_K, &[512, 3], 864), ("norm", F32, &[5], 20), ("out", Q8_0, &[32, 2, 1], 68)])
}

#[test]
fn shapes_are_row_major_and_bytes_are_those_of_the_blocks() {
    insta::assert_snapshot!(inspect(small()).ok(), @"
    3 tensors, 1,605 elements, 952 bytes

    name   tensor          bytes
    embed  q4_k[3, 512]    864 B
    norm   f32[5]           20 B
    out    q8_0[1, 2, 32]   68 B
    ");
}

#[test]
fn types_that_the_gguf_package_lacks_or_misstates_have_the_sizes_of_ggml() {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/weights/q2_0.gguf");
    assert_rows(&local(&["inspect", fixture]).ok(), &["w q2_0[64] 18 B"]);
    let file = gguf::file(&json!({}), &[("a", 9, &[256], 288), ("b", 43, &[5], 5)]);
    assert_rows(&inspect(file).ok(), &["a q8_1[256] 288 B", "b f8_e4m3fn[5] 5 B"]);
}

#[test]
fn block_types_are_stored_and_summed() {
    let server = Server::start();
    remote(&server, &["import", &Folder::new().write("blob", small()), "--name", "m"]).ok();
    assert_eq!(remote(&server, &["summary", "m", "--json"]).json()["byDtype"]["q4_k"]["nbytes"]["value"], "864");
    assert_rows(&remote(&server, &["describe", "m/embed"]).ok(), &["dtype q4_k", "bytes 864 bytes"]);
}

#[test]
fn weights_are_not_read() {
    let (header, length) = gguf::header(&json!({}), &[("w", Q8_0, &[1 << 20, 1 << 20], 34 << 35)]);
    let folder = Folder::new();
    let report = local(&["inspect", &folder.write_sparse("m.gguf", &header, length, &[]), "--json"]).json();
    assert_eq!(report["total"]["nbytes"]["value"], length.to_string());
}

#[test]
fn any_part_of_a_split_file_or_its_folder_gives_them_all() {
    let folder = Folder::new();
    let part = |index: usize, name| {
        let keys = json!({ "split.no": index, "split.count": 2, "split.tensors.count": 2 });
        gguf::file(&keys, &[(name, F32, &[1], 4)])
    };
    let first = folder.write("m-00001-of-00002.gguf", part(0, "a"));
    local(&["inspect", &first]).fails(1, "m-00002-of-00002.gguf: the model has 2 parts, and this one is missing");
    let second = folder.write("m-00002-of-00002.gguf", part(1, "b"));
    for path in [&first, &second, &folder.path("")] {
        assert_eq!(names(&local(&["inspect", path, "--json"]).json()), ["a", "b"]);
    }
    folder.write("m-00002-of-00002.gguf", part(0, "b"));
    local(&["inspect", &first]).fails(1, "do not say that this is part 2 of 2");
    inspect(part(0, "a")).fails(1, "one of 2 parts, and its name does not say so");
}

#[test]
fn a_file_that_is_cut_or_lies_is_refused() {
    let file = small();
    for length in [6, 30, 200, file.len() - 1] {
        inspect(&file[..length]).fails(1, "cut short");
    }
    let patched = |start: usize, bytes: &[u8]| [&file[..start], bytes, &file[start + bytes.len()..]].concat();
    let huge = (1_u64 << 60).to_le_bytes();
    inspect(patched(4, &[1])).fails(1, "GGUF version 1");
    inspect(patched(8, &huge)).fails(1, "tensors; the limit is 4000000");
    inspect(patched(16, &huge)).fails(1, "keys; the limit is");
    inspect(patched(24, &huge)).fails(1, "the name at byte 24 claims");
    let vocabulary = file.windows(6).position(|window| window == b"tokens").unwrap();
    inspect(patched(vocabulary + 14, &huge)).fails(1, "cut short");

    let one = |tensors: &[gguf::Tensor]| inspect(gguf::file(&json!({}), tensors));
    one(&[("w", Q4_K, &[100], 144)]).fails(1, "tensor `w`: q4_k comes in blocks of 256");
    one(&[("w", 99, &[1], 4)]).fails(1, "the ggml type 99");
    one(&[("w", F32, &[1 << 40, 1 << 40], 4)]).fails(1, "tensor `w`");
    one(&[("a", F32, &[16], 4), ("b", F32, &[16], 64)]).fails(1, "the data before it ends at 64");
    one(&[("a", F32, &[1], 4), ("a", F32, &[1], 4)]).fails(1, "two tensors are named `a`");
    inspect(gguf::file(&json!({ "general.alignment": 0 }), &[])).fails(1, "not a power of two");
}
