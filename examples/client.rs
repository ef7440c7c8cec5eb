//! Calls a server: `cargo run --example client --no-default-features --features client -- http://127.0.0.1:50051`.

use tensormeta::client::tensor_service_client::TensorServiceClient;
use tensormeta::client::{TensorRef, ValidateExpandRequest, error_detail, tensor_ref};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut tensors = TensorServiceClient::connect(std::env::args().nth(1).ok_or("name a server")?).await?;
    let mut column = TensorRef::default();
    column.source = Some(tensor_ref::Source::Text("f32[3, 1]".into()));

    for shape in [[3, 4], [4, 4]] {
        let mut request = ValidateExpandRequest::default();
        (request.tensor, request.shape) = (Some(column.clone()), shape.into());
        match tensors.validate_expand(request).await {
            Ok(response) => {
                println!("{shape:?} has strides {:?}", response.into_inner().spec.unwrap_or_default().strides)
            }
            Err(status) => {
                let detail = error_detail(&status);
                println!("{shape:?} is refused: {:?} in dimension {}", detail.reason(), detail.dim());
            }
        }
    }
    Ok(())
}
