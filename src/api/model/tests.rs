//! Models of several files, read from a source that is not this machine's folders.

use std::cell::Cell;

use super::{read_model, read_repository};
use crate::api::fit::{FitRequest, curve};
use crate::engine::Overrides;
use crate::source::Memory;

/// A safetensors file with one tensor of four bytes.
fn shard(tensor: &str) -> Vec<u8> {
    let header = format!(r#"{{"{tensor}": {{"dtype": "U8", "shape": [4], "data_offsets": [0, 4]}}}}"#);
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &[0; 4]].concat()
}

#[test]
fn an_index_leads_to_its_shards() {
    let folder = Memory::default()
        .with("m/model.safetensors.index.json", r#"{"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}"#)
        .with("m/1.safetensors", shard("a"))
        .with("m/2.safetensors", shard("b"))
        .with("m/stray.safetensors", shard("c"))
        .at("m");
    let model = read_model(&folder, &Overrides::default(), &mut |_, _| ()).unwrap();
    assert_eq!(model.weight_nbytes().unwrap(), Some(8));
    let diagnostics: Vec<_> = model.diagnostics.iter().map(|one| (one.code(), &*one.subject)).collect();
    assert_eq!(diagnostics, [("SHARD_NOT_IN_INDEX", "stray.safetensors")]);
}

#[test]
fn a_repository_skips_a_model_that_states_no_ports() {
    let repository = Memory::default()
        .with("r/bare/config.pbtxt", r#"backend: "python""#)
        .with("r/stated/config.pbtxt", r#"input [{ name: "x" data_type: TYPE_FP32 dims: [3] }]"#)
        .at("r");
    let repository = read_repository(&repository, &Overrides::default(), &mut |_, _| ()).unwrap().unwrap();
    let names: Vec<_> = repository.models.iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["stated"]);
    let diagnostics: Vec<_> = repository.diagnostics.iter().map(|one| (one.code(), &*one.subject)).collect();
    assert_eq!(diagnostics, [("MODEL_SKIPPED", "bare")]);
}

#[test]
fn a_curve_ends_once_nobody_waits_for_it() {
    let config = r#"{"model_type": "gpt2", "n_layer": 1, "n_embd": 16, "n_head": 2, "n_positions": 1024}"#;
    let file = Memory::default().with("config.json", config).at("config.json");
    let model = read_model(&file, &Overrides::default(), &mut |_, _| ()).unwrap();
    let request = FitRequest { memory: 1 << 34, ..FitRequest::default() };
    assert_eq!(curve(&model, &request, || true).unwrap().unwrap().points.len(), 7);

    let asked = Cell::new(0);
    assert!(curve(&model, &request, || asked.replace(asked.get() + 1) < 2).unwrap().is_none());
    assert_eq!(asked.get(), 3);
}
