//! Reading safetensors, and telling other files apart.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::files::{Folder, names, onnx, safetensors, with_header};
use super::run::{Ran, local};

fn inspect(name: &str, bytes: impl AsRef<[u8]>) -> Ran {
    local(&["inspect", &Folder::new().write(name, bytes), "--json"])
}

fn one_tensor(name: &str) -> Vec<u8> {
    safetensors(&[(name, "F32", &[2], 8)])
}

#[test]
fn tensors_and_totals_leave_out_the_metadata() {
    let file = safetensors(&[
        ("h.10.w", "BF16", &[512, 3], 3072),
        ("h.2.w", "F4", &[3, 4], 6),
        ("empty", "F8_E4M3", &[0, 5], 0),
        ("step", "I64", &[], 8),
    ]);
    insta::assert_snapshot!(local(&["inspect", &Folder::new().write("m.safetensors", file)]).ok(), @"
    4 tensors, 1,549 elements, 3,086 bytes (3.01 KiB)

    name    tensor              bytes
    empty   f8_e4m3fn[0, 5]       0 B
    h.2.w   f4_e2m1fn[3, 4]       6 B
    h.10.w  bf16[512, 3]     3.00 KiB
    step    i64[]                 8 B
    ");
}

#[test]
fn every_dtype_has_its_width() {
    #[rustfmt::skip]
    let widths = [
        ("BOOL", 8), ("F4", 4), ("F6_E2M3", 6), ("F6_E3M2", 6), ("U8", 8), ("I8", 8), ("F8_E5M2", 8), ("F8_E4M3", 8),
        ("F8_E8M0", 8), ("F8_E4M3FNUZ", 8), ("F8_E5M2FNUZ", 8), ("I16", 16), ("U16", 16), ("F16", 16), ("BF16", 16),
        ("I32", 32), ("U32", 32), ("F32", 32), ("C64", 64), ("F64", 64), ("I64", 64), ("U64", 64),
    ];
    let report =
        inspect("m.safetensors", safetensors(&widths.map(|(dtype, bits)| (dtype, dtype, &[8][..], bits)))).json();
    for (dtype, bits) in widths {
        let tensor = report["tensors"].as_array().unwrap().iter().find(|tensor| tensor["name"] == dtype).unwrap();
        assert_eq!(tensor["nbytes"]["value"], bits.to_string(), "{dtype}");
    }
}

#[test]
fn shards_are_read_through_the_links_of_a_cache() {
    let folder = Folder::new();
    let index = json!({ "metadata": { "total_size": 16 }, "weight_map": { "a": "m-1-of-2.safetensors", "b": "m-2-of-2.safetensors" } });
    folder.write("snapshot/._model.safetensors.index.json", "left by macOS");
    for (blob, name, bytes) in [
        ("0", "model.safetensors.index.json", format!("\u{feff}{index:#}").replace('\n', "\r\n").into_bytes()),
        ("1", "m-1-of-2.safetensors", one_tensor("a")),
        ("2", "m-2-of-2.safetensors", one_tensor("b")),
    ] {
        folder.write(&format!("blobs/{blob}"), bytes);
        symlink(format!("../blobs/{blob}"), folder.path(&format!("snapshot/{name}"))).unwrap();
    }
    let inspect = |name| local(&["inspect", &folder.path(name), "--json"]);
    for name in ["snapshot", "snapshot/", "snapshot/model.safetensors.index.json"] {
        let ran = inspect(name);
        assert_eq!(ran.err, "", "progress is for terminals");
        assert_eq!(names(&ran.json()), ["a", "b"]);
    }
    assert_eq!(names(&inspect("blobs/1").json()), ["a"]);
    assert!(inspect("snapshot/m-1-of-2.safetensors").err.contains("one shard of 2"));
}

#[test]
fn a_faulty_index_names_the_shard() {
    let folder = Folder::new();
    folder.write("a.safetensors", one_tensor("a"));
    folder.write("pointer.safetensors", "version https://git-lfs.github.com/spec/v1\n");
    for (shard, words) in [
        ("absent.safetensors", "absent.safetensors: the index names this shard, but it is missing"),
        ("pointer.safetensors", "pointer.safetensors: this is a Git LFS pointer"),
        ("a.safetensors", "the index puts `b` in a.safetensors, which has no such tensor"),
        ("../a.safetensors", "outside the index's folder"),
        (&folder.path("a.safetensors"), "outside the index's folder"),
    ] {
        let index = json!({ "weight_map": { "a": "a.safetensors", "b": shard } }).to_string();
        local(&["inspect", &folder.write("m.safetensors.index.json", index)]).fails(1, words);
    }
    inspect("m.safetensors.index.json", r#"{"weight_map": {"a": "#).fails(1, "cut short");
}

#[test]
fn a_folder_must_hold_one_model() {
    let folder = Folder::new();
    let inspect = || local(&["inspect", &folder.path(""), "--json"]);
    inspect().fails(1, "the folder has no .safetensors");
    folder.write("pytorch_model.bin", b"PK\x03\x04");
    inspect().fails(1, "pickle checkpoint");
    folder.write("a.safetensors", one_tensor("a"));
    assert_eq!(names(&inspect().json()), ["a"]);
    folder.write("b.safetensors", one_tensor("b"));
    inspect().fails(1, "2 model files, such as a.safetensors and b.safetensors");
}

#[test]
fn a_header_must_agree_with_its_shapes_and_its_file() {
    let entry = |name: &str, dtype: &str, shape: &str, offsets: &str| {
        format!(r#""{name}":{{"dtype":"{dtype}","shape":{shape},"data_offsets":{offsets}}}"#)
    };
    let first = entry("a", "F32", "[2]", "[0,8]");
    for (second, data_bytes, words) in [
        (entry("b", "F32", "[3]", "[8,16]"), 16, "tensor `b` has the offsets 8 to 16, but F32[3] takes 12 bytes"),
        (entry("b", "F32", "[2]", "[4,12]"), 12, "tensor `b` has the offset 4, but the data before it ends at 8"),
        (entry("b", "F32", "[2]", "[12,20]"), 20, "tensor `b` has the offset 12"),
        (entry("b", "F32", "[2]", "[8,16]"), 15, "cut short"),
        (entry("b", "F32", "[2]", "[8,16]"), 17, "the header accounts for"),
        (entry("b", "F4", "[3]", "[8,10]"), 10, "not a whole number of bytes"),
        (entry("b", "F32", "[4294967296,4294967296]", "[8,8]"), 8, "more bytes than a file can have"),
        (entry("b", "F32", "[0,18446744073709551615]", "[8,8]"), 8, "does not fit"),
        (entry("b", "F31", "[2]", "[8,16]"), 16, "tensor `b`: unknown variant `F31`"),
        (entry("a", "F32", "[2]", "[8,16]"), 16, "two tensors are named `a`"),
    ] {
        inspect("m.safetensors", with_header(&format!("{{{first},{second}}}"), data_bytes)).fails(1, words);
    }
    inspect("m.safetensors", [&u64::MAX.to_le_bytes()[..], b"{}"].concat()).fails(1, "claims 18446744073709551615");
    inspect("m.safetensors", [&99_000_000u64.to_le_bytes()[..], b"{}"].concat()).fails(1, "cut short");
}

#[test]
fn a_header_length_that_looks_like_another_format_is_still_safetensors() {
    for length in [0x0280, 0x8b1f, usize::from(b'{'), 0x08] {
        assert_eq!(inspect("blob", with_header(&format!("{:length$}", "{}"), 0)).json()["tensors"], json!([]));
    }
}

#[test]
fn other_files_are_told_apart_whatever_their_name() {
    for name in ["m.safetensors", "m.onnx", "m.bin"] {
        for (bytes, words) in [
            (&b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"[..], "Git LFS pointer"),
            (b"PK\x03\x04\0\0\x08\x08\0\0", "pickle checkpoint"),
            (b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19.", "pickle checkpoint"),
            (b"<!DOCTYPE html>", "web page"),
            (b"", "empty"),
        ] {
            inspect(name, bytes).fails(1, words);
        }
    }
    inspect("notes.txt", "hello").fails(1, "not a safetensors file");
    inspect("config.json", r#"{"n_layer": 6}"#).fails(1, "not an index of safetensors shards");
    let absent = Folder::new().path("absent.onnx");
    assert!(!local(&["inspect", &absent]).fails(1, "absent.onnx: No such file").contains("os error"));
}

/// Reading or loading a terabyte would never end.
#[test]
fn weights_are_skipped() {
    const BYTES: u64 = 1 << 40;
    let folder = Folder::new();
    let header = json!({ "w": { "dtype": "F32", "shape": [BYTES / 4], "data_offsets": [0, BYTES] } }).to_string();
    let tensor = [onnx::tensor("w", onnx::FLOAT, &[BYTES as i64 / 4]), onnx::opening(9, BYTES)].concat();
    let graph = [onnx::opening(5, tensor.len() as u64 + BYTES), tensor].concat();
    let model = [onnx::integer(1, 8), onnx::opening(7, graph.len() as u64 + BYTES), graph].concat();
    for path in [
        folder.write_sparse("m.safetensors", &with_header(&header, 0), BYTES, &[]),
        folder.write_sparse("m.onnx", &model, BYTES, &onnx::opsets()),
    ] {
        assert_eq!(local(&["inspect", &path, "--json"]).json()["total"]["nbytes"]["value"], BYTES.to_string());
    }
}

#[test]
fn a_shard_is_read_once_however_the_index_spells_it() {
    let folder = Folder::new();
    folder.write("s.safetensors", safetensors(&[("a", "U8", &[], 1), ("b", "U8", &[], 1), ("unlisted", "U8", &[], 1)]));
    let index = folder.write("index.json", r#"{"weight_map": {"a": "s.safetensors", "b": ".//s.safetensors"}}"#);
    assert_eq!(names(&local(&["inspect", &index, "--json"]).json()), ["a", "b", "unlisted"]);
}

#[test]
fn too_many_dimensions_are_counted_and_not_printed() {
    let file = safetensors(&[("w", "U8", &[1; 1000], 2)]);
    local(&["inspect", &Folder::new().write("m.safetensors", file)]).fails(1, "has 1000 dimensions; the limit is 64");
}

#[test]
fn a_folder_is_read_through_a_variants_index_or_the_names_of_its_shards() {
    let folder = Folder::new();
    let index =
        json!({ "weight_map": { "a": "m.fp16-00001-of-00002.safetensors", "b": "m.fp16-00002-of-00002.safetensors" } });
    folder.write("variant/m.safetensors.index.fp16.json", index.to_string());
    for name in ["variant", "bare"] {
        folder.write(&format!("{name}/m.fp16-00001-of-00002.safetensors"), one_tensor("a"));
        let last = folder.write(&format!("{name}/m.fp16-00002-of-00002.safetensors"), one_tensor("b"));
        let ran = local(&["inspect", &folder.path(name), "--json"]);
        assert_eq!(ran.err, "");
        assert_eq!(names(&ran.json()), ["a", "b"]);
        std::fs::remove_file(last).unwrap();
        local(&["inspect", &folder.path(name)]).fails(1, "but it is missing");
    }
}

#[test]
fn a_shard_that_the_index_leaves_out_gets_a_warning() {
    let folder = Folder::new();
    folder.write("m.safetensors.index.json", json!({ "weight_map": { "a": "m.safetensors" } }).to_string());
    folder.write("m.safetensors", one_tensor("a"));
    folder.write("m-extra.safetensors", one_tensor("b"));
    let ran = local(&["inspect", &folder.path(""), "--json"]);
    assert_eq!(ran.err, "warning: the index leaves out m-extra.safetensors, whose tensors are not counted\n");
    assert_eq!(names(&ran.json()), ["a"]);
}
