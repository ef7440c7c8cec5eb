//! Replays what ONNX Runtime did with each model of `conformance/graphs/models`, with the checks of `score.py`.
//!
//! `TENSORMETA_GRAPHS` may name another folder that `export.py` and `record.py` wrote.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use futures_util::future::join_all;
use prost::Message;
use serde::Deserialize;

use super::{ask, check, number, sizes};
use crate::conformance::python::evaluate;
use crate::support::{Server, pb};

type Point = BTreeMap<String, i64>;

#[derive(Deserialize)]
struct Truth {
    runs: Vec<Run>,
    sweeps: Vec<Sweep>,
    on_data: BTreeSet<String>,
}

#[derive(Deserialize)]
struct Run {
    bindings: Point,
    inputs: BTreeMap<String, Vec<i64>>,
    /// Each node's outputs with their dtypes and shapes, unless the run failed.
    values: Option<BTreeMap<String, (String, Vec<i64>)>>,
}

#[derive(Deserialize)]
struct Sweep {
    bindings: Vec<Point>,
    ok: Vec<bool>,
}

#[derive(Message)]
struct Model {
    #[prost(message, required, tag = "7")]
    graph: Graph,
}

#[derive(Message)]
struct Graph {
    #[prost(message, repeated, tag = "1")]
    nodes: Vec<Node>,
}

#[derive(Message)]
struct Node {
    #[prost(string, repeated, tag = "1")]
    inputs: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    outputs: Vec<String>,
    #[prost(string, tag = "4")]
    op: String,
}

/// How many of something were right, and how many there were.
#[derive(Clone, Copy, Debug, Default)]
struct Share(usize, usize);

#[derive(Debug, Default)]
struct Score {
    varying: Share,
    failures: Share,
    peaks: Share,
    /// Of the valid requests whose every size is at least 1, those that are proved.
    ordinary: Share,
    /// The models of which all those are.
    models: Share,
}

impl Share {
    fn count(&mut self, is_right: bool) {
        *self = Self(self.0 + usize::from(is_right), self.1 + 1);
    }
}

fn dtype_name(dtype: pb::Dtype) -> String {
    dtype.as_str_name().trim_start_matches("DTYPE_").to_lowercase()
}

/// The most bytes that are live at any node of one recorded run.
fn peak(nodes: &[Node], signature: &pb::Signature, run: &Run) -> i64 {
    let nbytes = |dtype: &str, shape: &[i64]| {
        i64::from(dtype.parse::<tensormeta::Dtype>().unwrap().bits().unwrap() / 8) * shape.iter().product::<i64>()
    };
    // Each buffer's bytes, first step and last step.
    let mut buffers = Vec::new();
    let mut buffer_of = BTreeMap::new();
    for port in &signature.inputs {
        let Some(pb::port::Source::Spec(spec)) = &port.source else { panic!("{} has no shape", port.name) };
        buffer_of.insert(&port.name, buffers.len());
        buffers.push((nbytes(&dtype_name(spec.dtype()), &run.inputs[&port.name]), 0, nodes.len()));
    }
    for (step, node) in nodes.iter().enumerate() {
        let read: Vec<usize> = node.inputs.iter().filter_map(|name| buffer_of.get(name).copied()).collect();
        read.iter().for_each(|&buffer| buffers[buffer].2 = step.max(buffers[buffer].2));
        let shares = ["Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity"].contains(&node.op.as_str());
        let shared = node.inputs.first().filter(|_| shares).and_then(|name| buffer_of.get(name).copied());
        for name in node.outputs.iter().filter(|name| !name.is_empty() && !read.is_empty()) {
            let (dtype, shape) = &run.values.as_ref().unwrap()[name];
            buffer_of.insert(name, shared.unwrap_or(buffers.len()));
            buffers.extend(shared.is_none().then(|| (nbytes(dtype, shape), step, step)));
        }
    }
    signature
        .outputs
        .iter()
        .filter_map(|port| buffer_of.get(&port.name))
        .for_each(|&buffer| buffers[buffer].2 = nodes.len());
    let mut changes = vec![0; nodes.len() + 2];
    for (nbytes, first, last) in buffers {
        (changes[first], changes[last + 1]) = (changes[first] + nbytes, changes[last + 1] - nbytes);
    }
    changes.iter().fold((0, 0), |(live, most), change| (live + change, most.max(live + change))).1
}

struct Replay<'a> {
    server: &'a Server,
    name: String,
    signature: pb::Signature,
    ordinary: RefCell<Share>,
}

impl Replay<'_> {
    /// The answer to inputs of these sizes, which must be no refusal if the model `runs`, and no proof if not.
    async fn check(&self, bindings: &Point, runs: bool) -> Option<pb::CheckInputsResponse> {
        let input = |port: &pb::Port| {
            let shape = sizes(port).unwrap().iter().map(|size| evaluate(size, bindings).unwrap()).collect();
            pb::Input { name: port.name.clone(), shape, ..Default::default() }
        };
        let source = Some(pb::check_inputs_request::Source::Name(self.name.clone()));
        let inputs: Vec<_> = self.signature.inputs.iter().map(input).collect();
        let is_ordinary = runs && inputs.iter().flat_map(|input| &input.shape).all(|&size| size >= 1);
        let outcome = check(self.server, pb::CheckInputsRequest { source, inputs, ..Default::default() }).await;
        let is_proved = outcome.as_ref().is_ok_and(|answer| answer.unchecked.is_empty());
        assert!(runs || !is_proved, "{} proved {bindings:?}, which fails", self.name);
        if is_ordinary {
            self.ordinary.borrow_mut().count(is_proved);
        }
        let is_fair = |error: &pb::ErrorDetail| !runs && error.reason() == pb::Reason::SignatureMismatch;
        outcome
            .inspect_err(|error| assert!(is_fair(error), "{} refused {bindings:?}: {}", self.name, error.message))
            .ok()
    }

    /// Whether the value is given exactly. It panics if it is wrong.
    fn is_exact(&self, value: &pb::GraphValue, point: &Point, (dtype, shape): &(String, Vec<i64>)) -> bool {
        let found: Vec<_> = value.shape.iter().map(|size| evaluate(size, point).ok()).collect();
        let sizes_agree = found.len() == shape.len() && found.iter().zip(shape).all(|(a, b)| a.is_none_or(|a| a == *b));
        let is_right = sizes_agree && dtype_name(value.dtype()) == *dtype;
        assert!(is_right || !value.unknown.is_empty(), "{} at {point:?}: {dtype}{shape:?} is not {value:?}", self.name);
        is_right && found.iter().all(Option::is_some)
    }
}

async fn replay(server: &Server, path: &Path, score: &mut Score) {
    let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
    let onnx = std::fs::read(path).unwrap();
    let recorded = GzDecoder::new(File::open(path.with_extension("truth.json.gz")).unwrap());
    let truth: Truth = serde_json::from_str(&std::io::read_to_string(recorded).unwrap()).unwrap();
    let nodes = Model::decode(onnx.as_slice()).unwrap().graph.nodes;
    let reply = ask(server, pb::AnalyzeGraphRequest { onnx, include_values: true, ..Default::default() }).await;
    let reply = reply.unwrap_or_else(|error| panic!("{name}: {}", error.message));
    // Or the shapes that the file declares could stand in for a rule.
    assert!(!reply.warnings.iter().any(|warning| warning.contains("not inferred")), "{name}: {:?}", reply.warnings);
    let put = pb::PutSignatureRequest { name: name.clone(), signature: reply.signature.clone() };
    server.signatures().put_signature(put).await.unwrap();
    let replay = Replay { server, name, signature: reply.signature.unwrap(), ordinary: RefCell::default() };

    for Sweep { bindings, ok } in &truth.sweeps {
        let answers = join_all(bindings.iter().zip(ok).map(|(bindings, &runs)| replay.check(bindings, runs))).await;
        answers
            .iter()
            .zip(ok)
            .filter(|(_, runs)| !**runs)
            .for_each(|(answer, _)| score.failures.count(answer.is_none()));
    }
    let values: BTreeMap<_, _> = reply.values.iter().map(|value| (&value.name, value)).collect();
    let has_subgraphs = nodes.iter().any(|node| ["If", "Loop", "Scan"].contains(&node.op.as_str()));
    // Each value's shapes, and whether all were exact.
    let mut seen = BTreeMap::new();
    for run in &truth.runs {
        let answer = replay.check(&run.bindings, run.values.is_some()).await;
        let (Some(recorded), Some(answer)) = (&run.values, &answer) else {
            score.failures.count(answer.is_none());
            continue;
        };
        let holds = replay.signature.findings.iter().all(|found| evaluate(&found.condition, &answer.bindings) != Ok(0));
        for (name, tensor) in recorded {
            let (shapes, all_exact) = seen.entry(name).or_insert((BTreeSet::new(), true));
            shapes.insert(&tensor.1);
            *all_exact &= holds && replay.is_exact(values[name], &answer.bindings, tensor);
        }
        if truth.on_data.is_empty() && !has_subgraphs {
            let least = peak(&nodes, &replay.signature, run);
            let stated = number(answer.peak_nbytes.as_ref());
            let is_close = |stated| (least..=least + least / 20).contains(&stated);
            assert!(
                stated.is_none_or(is_close),
                "{} at {:?}: the peak is {least}, not {stated:?}",
                replay.name,
                run.bindings
            );
            score.peaks.count(stated.is_some());
        }
    }
    let varying = seen.iter().filter(|(name, (shapes, _))| shapes.len() > 1 && !truth.on_data.contains(**name));
    varying.for_each(|(_, (_, all_exact))| score.varying.count(*all_exact));
    let Share(proved, all) = replay.ordinary.take();
    score.ordinary = Share(score.ordinary.0 + proved, score.ordinary.1 + all);
    score.models.count(proved == all);
}

#[tokio::test]
async fn recorded_runs_are_predicted() {
    let corpus = || Path::new(env!("CARGO_MANIFEST_DIR")).join("conformance/graphs/models");
    let folder = std::env::var_os("TENSORMETA_GRAPHS").map_or_else(corpus, PathBuf::from);
    let server = Server::start();
    let mut score = Score::default();
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    for path in files.filter(|path| path.extension().is_some_and(|extension| extension == "onnx")) {
        replay(&server, &path, &mut score).await;
    }
    println!("ordinary requests proved: {:?}, and models with all proved: {:?}", score.ordinary, score.models);
    for (Share(right, all), percent) in [(score.varying, 99), (score.failures, 98), (score.peaks, 98)] {
        assert!(all > 0 && 100 * right >= percent * all, "{score:?}");
    }
}
