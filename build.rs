//! Compiles the wire contract with protox, so that no `protoc` is needed.

#[cfg(feature = "server")]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    use prost::Message;

    println!("cargo::rerun-if-changed=proto");
    let services = ["tensor", "signature", "profiler"];
    let files = protox::compile(services.map(|name| format!("tensormeta/v1/{name}_service.proto")), ["proto"])?;
    let out_dir = std::path::PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out_dir.join("descriptors.bin"), files.encode_to_vec())?;
    tonic_prost_build::configure()
        // Sorted maps make equal answers equal bytes.
        .btree_map(".")
        // A rare, large error must not widen every answer of a batch.
        .boxed(".tensormeta.v1.Answer.kind.error")
        .compile_fds(files)?;
    Ok(())
}

#[cfg(not(feature = "server"))]
fn main() {
    println!("cargo::rerun-if-changed=build.rs");
}
