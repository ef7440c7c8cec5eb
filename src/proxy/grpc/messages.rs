//! The few messages of the protocol that the proxy writes or decodes, with only the fields that it needs.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;

use crate::serving::grpc::{HEADER_BYTES, write_header};

#[derive(Message)]
struct ModelStreamInferResponse {
    #[prost(string, tag = "1")]
    error_message: String,
    #[prost(message, optional, tag = "2")]
    infer_response: Option<ModelInferResponse>,
}

#[derive(Message)]
struct ModelInferResponse {
    #[prost(string, tag = "1")]
    model_name: String,
    #[prost(string, tag = "3")]
    id: String,
    #[prost(btree_map = "string, message", tag = "4")]
    parameters: BTreeMap<String, InferParameter>,
}

#[derive(PartialEq, Message)]
struct InferParameter {
    #[prost(bool, optional, tag = "1")]
    bool_param: Option<bool>,
}

#[derive(Message)]
pub(super) struct ServerMetadataResponse {
    #[prost(string, tag = "1")]
    pub(super) name: String,
}

/// The frame by which Triton says that one request of a stream has failed, and that nothing more will come for it.
pub(super) fn error_frame(error: &str, model: &str, id: &str) -> Bytes {
    let parameters = [("triton_final_response".into(), InferParameter { bool_param: Some(true) })].into();
    let infer_response = Some(ModelInferResponse { model_name: model.into(), id: id.into(), parameters });
    let message = ModelStreamInferResponse { error_message: error.into(), infer_response };
    let mut frame = vec![0; HEADER_BYTES];
    frame.extend(message.encode_to_vec());
    write_header(&mut frame, false);
    frame.into()
}
