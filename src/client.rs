//! The generated gRPC clients and messages of `tensormeta.v1`.
//!
//! The contract grows, so its messages and enums are `#[non_exhaustive]`: start from `Default` and set fields.
//!
//! ```no_run
//! use tensormeta::client::tensor_service_client::TensorServiceClient;
//! use tensormeta::client::{DescribeRequest, TensorRef, error_detail, tensor_ref};
//!
//! # async fn describe() -> Result<(), Box<dyn std::error::Error>> {
//! let mut tensors = TensorServiceClient::connect("http://127.0.0.1:50051").await?;
//! let (mut request, mut tensor) = (DescribeRequest::default(), TensorRef::default());
//! tensor.source = Some(tensor_ref::Source::Text("f32[batch<=8, 3]".into()));
//! request.tensor = Some(tensor);
//! match tensors.describe(request).await {
//!     Ok(response) => println!("{:?}", response.get_ref().nbytes),
//!     Err(status) => println!("{:?}", error_detail(&status).reason()),
//! }
//! # Ok(())
//! # }
//! ```

use crate::wire::Failure;
pub use crate::wire::pb::*;

/// The fields of a failed call. A status that tensormeta did not write gives only a code and a message.
pub fn error_detail(status: &tonic::Status) -> ErrorDetail {
    *Failure::from_status(status).0
}
