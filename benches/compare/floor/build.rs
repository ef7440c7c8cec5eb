fn main() -> Result<(), Box<dyn std::error::Error>> {
    let files = protox::compile(["tensormeta/v1/tensor_service.proto"], ["../../../proto"])?;
    tonic_prost_build::configure().build_client(false).generate_default_stubs(true).compile_fds(files)?;
    Ok(())
}
