//! The Rust library's models and client, as another crate sees them.

use tensormeta::client::tensor_service_client::TensorServiceClient;
use tensormeta::client::{self, GetShapeRequest, error_detail};
use tensormeta::{Dtype, Input, Model, Reason, Signature};

use crate::support::Server;

const BERT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/conformance/graphs/models/bert.ts14.onnx");

fn request<'a>(signature: &'a Signature, shape: &'a [i64]) -> Vec<Input<'a>> {
    signature.inputs().map(|port| Input::new(port.name, Dtype::Int64, shape)).collect()
}

fn causes(error: &tensormeta::Error) -> Vec<Reason> {
    assert_eq!(error.reason(), Reason::SignatureMismatch);
    error.details().violations.iter().map(tensormeta::Error::reason).collect()
}

#[test]
fn a_model_refuses_what_its_graph_cannot_run() {
    let model = Model::read(BERT).unwrap();
    let named: i64 = model.weights.values().map(|weight| weight.nbytes().unwrap().as_int().unwrap()).sum();
    assert!(0 < named && Some(named) <= model.weight_nbytes);
    let signature = model.signature.unwrap();
    let ids = signature.inputs().next().unwrap();
    let limit = format!("{} <= 512", ids.shape.unwrap()[1]);
    assert!(signature.findings().any(|finding| finding.is_required && finding.condition == limit));

    let checked = std::thread::scope(|scope| scope.spawn(|| signature.check(&request(&signature, &[2, 512]))).join());
    let checked = checked.unwrap().unwrap();
    assert_eq!(checked.outputs[signature.outputs().next().unwrap().name].sizes().unwrap()[..2], [2, 512]);
    assert!(checked.working_nbytes.bounds.upper > checked.peak_nbytes.bounds.upper);
    assert!(checked.peak_nbytes.bounds.upper > checked.output_nbytes.bounds.upper);
    assert_eq!(causes(&signature.check(&request(&signature, &[2, 513])).unwrap_err()), [Reason::ConstraintViolated]);

    let mut inputs = request(&signature, &[2, 7]);
    let last_token = ids.values.upper.unwrap();
    inputs[0] = inputs[0].clone().with_values(0..=last_token);
    signature.check(&inputs).unwrap();
    inputs[0] = inputs[0].clone().with_values(0..=last_token + 1);
    assert_eq!(causes(&signature.check(&inputs).unwrap_err()), [Reason::ConstraintViolated]);
}

#[test]
fn a_constraint_bounds_the_peak() {
    let open = Model::read(BERT).unwrap().signature.unwrap();
    assert_eq!(open.peak_nbytes().unwrap().bounds.upper, None);
    let constraint = format!("{} <= 8", open.inputs().next().unwrap().shape.unwrap()[0]);
    let signature = Model::read_constrained(BERT, &[&constraint]).unwrap().signature.unwrap();
    let largest = signature.check(&request(&signature, &[8, 512])).unwrap().peak_nbytes.bounds.upper;
    assert!(largest.is_some());
    assert_eq!(signature.peak_nbytes().unwrap().bounds.upper, largest);
    assert_eq!(causes(&signature.check(&request(&signature, &[9, 1])).unwrap_err()), [Reason::ConstraintViolated]);
}

#[test]
fn a_read_error_names_the_file() {
    assert!(Model::read("absent.onnx").unwrap_err().to_string().starts_with("absent.onnx: "));
}

#[tokio::test]
async fn the_client_reads_an_error() {
    let server = Server::start();
    let mut request = GetShapeRequest::default();
    request.tensor.get_or_insert_default().source = Some(client::tensor_ref::Source::Text("f32[n<=4]".into()));
    let status = TensorServiceClient::connect(server.url()).await.unwrap().get_shape(request).await.unwrap_err();
    let detail = error_detail(&status);
    assert_eq!((detail.reason(), detail.dynamic_dims[0].upper_bound), (client::Reason::DynamicSizeAccess, Some(4)));
}
