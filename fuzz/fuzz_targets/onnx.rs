//! Any bytes in an ONNX file give a model or an error. See docs/testing.md.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = std::env::temp_dir().join(format!("tensormeta-fuzz-{}.onnx", std::process::id()));
    std::fs::write(&path, bytes).unwrap();
    let _ = tensormeta::Model::read(&path);
});
