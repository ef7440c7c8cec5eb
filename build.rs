//! Compiles the wire contract with protox, so that no `protoc` is needed.

#[cfg(any(feature = "models", feature = "client"))]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    use prost::Message;

    println!("cargo::rerun-if-changed=proto");
    let services = ["tensor", "signature", "graph", "model", "profiler"];
    let files = protox::compile(services.map(|name| format!("tensormeta/v1/{name}_service.proto")), ["proto"])?;
    let out_dir = std::path::PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out_dir.join("descriptors.bin"), files.encode_to_vec())?;
    // The command line finds a message's descriptor by name, to print it as JSON.
    let mut config = tonic_prost_build::Config::new();
    config.enable_type_names();
    tonic_prost_build::configure()
        .build_client(cfg!(feature = "client"))
        .build_server(cfg!(feature = "server"))
        // The `client` feature exports this code. A new field must break nobody, and the servers are no part of it.
        .type_attribute(".", "#[non_exhaustive]")
        .server_mod_attribute(".", "#[doc(hidden)]")
        .codec_path("super::Codec")
        // Sorted maps make equal answers equal bytes.
        .btree_map(".")
        // Each item of a batch is moved several times, so what is large must not widen it.
        .boxed(".tensormeta.v1.TensorRef.source.spec")
        .boxed(".tensormeta.v1.Question.kind.evaluate")
        .boxed(".tensormeta.v1.Question.kind.check_inputs")
        .boxed(".tensormeta.v1.Answer.kind.error")
        .boxed(".tensormeta.v1.Answer.kind.describe")
        .boxed(".tensormeta.v1.Answer.kind.evaluate")
        .boxed(".tensormeta.v1.Answer.kind.check_inputs")
        .compile_fds_with_config(files, config)?;
    Ok(())
}

#[cfg(not(any(feature = "models", feature = "client")))]
fn main() {
    println!("cargo::rerun-if-changed=build.rs");
}
