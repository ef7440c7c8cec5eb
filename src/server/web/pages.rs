//! What the server answers to a GET.

const USAGE: &str = concat!(
    "tensormeta ",
    env!("CARGO_PKG_VERSION"),
    r#" speaks gRPC, gRPC-Web and JSON on this port.

    curl ADDRESS/tensormeta.v1.TensorService/Describe \
      -H 'content-type: application/json' -d '{"tensor": {"text": "f32[2, 3]"}}'

    grpcurl -plaintext HOST:PORT describe

If the server has tokens, add the header "authorization: Bearer TOKEN".
GET /healthz says whether it is serving.
"#
);

pub(super) async fn usage() -> &'static str {
    USAGE
}
