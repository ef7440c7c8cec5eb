//! The Rust library's models and client, as another crate sees them.

use tensormeta::client::tensor_service_client::TensorServiceClient;
use tensormeta::client::{self, GetShapeRequest, error_detail};
use tensormeta::{Dtype, FitOptions, Input, Model, ReadErrorKind, Reason, Signature};

use crate::cli::run::local;
use crate::support::{Host, Server};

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

#[test]
fn a_model_is_sized_as_the_command_sizes_it() {
    let printed = local(&["fit", BERT, "--memory", "1GiB", "--bind", "sequence=64", "--json"]).json();
    for model in [Model::read(BERT), Model::from_onnx(&std::fs::read(BERT).unwrap())] {
        let fit = model.unwrap().fit(&FitOptions::new(1 << 30).bind("sequence", 64)).unwrap();
        assert_eq!((fit.fits, fit.symbol.as_deref(), fit.is_limited_by_memory), (Some(true), Some("batch"), true));
        assert_eq!((fit.largest, fit.total_nbytes), (printed["largest"].as_i64(), printed["total"].as_i64()));
    }
    let mut options = FitOptions::new(1 << 30);
    options.runtime = Some("llama.cpp".into());
    assert_eq!(Model::read(BERT).unwrap().fit(&options).unwrap_err().kind(), ReadErrorKind::Invalid);
}

#[test]
fn a_range_is_checked() {
    let signature = Model::read(BERT).unwrap().signature.unwrap();
    let check = |text| signature.check_range(&[("input_ids", text), ("attention_mask", text)]);
    assert!(check("i64[b<=8, s<=512]").unwrap().working_nbytes.bounds.upper.is_some());
    assert_eq!(check("i64[b<=8, s<=513]").unwrap_err().details().fails_at["s"], 513);
}

#[test]
fn a_model_is_read_from_a_link() {
    let host = Host::start();
    host.copy(BERT, "two/a.onnx");
    host.copy(BERT, "two/b.onnx");
    let model = Model::read(format!("{}?signature=1", host.link("two/a.onnx"))).unwrap();
    assert_eq!((model.origin, model.weights), (host.link("two/a.onnx"), Model::read(BERT).unwrap().weights));
    assert_eq!(Model::read(host.link("absent.onnx")).unwrap_err().kind(), ReadErrorKind::NotFound);
    let several = Model::read(host.path("two")).unwrap_err();
    assert_eq!((several.kind(), several.candidates()[1].0), (ReadErrorKind::SeveralModels, &*host.path("two/b.onnx")));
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
