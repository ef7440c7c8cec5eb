//! The verdicts on requests to models that Triton serves: completed configs, batching and ensembles.

use super::files::Folder;
use super::run::{assert_rows, local};
use crate::graphs::text::model;

const LOOKUP: &str = "input ids i64[b, s]; weight table f32[10]; output y f32[b, s]; y = Gather(table, ids);";
/// It runs only if `s` is 1 or 8.
const OFFSETS: &str = "input x f32[b, s]; weight w f32[8]; output y f32[b, 8]; y = Add(x, w);";

struct Repository(Folder);

impl Repository {
    fn new() -> Self {
        Self(Folder::new())
    }

    /// An empty config or graph is no file.
    fn add(&self, name: &str, config: &str, graph: &str) -> &Self {
        if !config.is_empty() {
            self.0.write(&format!("{name}/config.pbtxt"), config);
        }
        if !graph.is_empty() {
            self.0.write(&format!("{name}/1/model.onnx"), model(graph));
        }
        self
    }

    /// Each case is the arguments of `check`, and how its verdict starts, or after `: ` words in its causes.
    #[track_caller]
    fn assert(&self, cases: &[(&str, &str)]) {
        for (arguments, expected) in cases {
            let (name, inputs) = arguments.split_once(' ').unwrap();
            let ran = local(&["check", &self.0.path(name)].into_iter().chain(inputs.split(' ')).collect::<Vec<_>>());
            let verdict = match ran.code {
                Some(0) if ran.out.contains("unchecked:") => "unchecked",
                Some(0) => "proved",
                _ if ran.err.contains("refused:") => "refused",
                _ => "error",
            };
            let (wanted, words) = expected.split_once(": ").unwrap_or((expected, ""));
            let is_right = verdict == wanted && (ran.out.contains(words) || ran.err.contains(words));
            assert!(is_right, "{arguments}: wanted {expected}: {ran:?}");
        }
    }
}

fn port(side: &str, name: &str, dtype: &str, dims: &str) -> String {
    format!("{side} {{ name: '{name}' data_type: TYPE_{dtype} dims: {dims} }}\n")
}

#[test]
fn a_config_is_completed_as_triton_does() {
    let lengths = "input x f32[b, t]; input n i64[b]; output y i64[b]; y = Identity(n);";
    let partial = port("input", "x", "FP32", "5") + &port("input", "n", "INT64", "1 reshape {}");
    Repository::new()
        .add("bare", "", lengths)
        .add("larger", "max_batch_size: 8", lengths)
        .add("partial", &partial, lengths)
        .add("scalar", "", "input x f32[b]; input k f32[]; output y f32[]; y = Identity(k);")
        .add("stale", "", "input x f32[b, 2]; output y f32[1, 2]; y = Identity(x);")
        .add("default", "", "input x f32[b, 2]; input w f32[2]; weight w f32[2]; output y f32[b, 2]; y = Add(x, w);")
        .assert(&[
            ("bare x=[4,5] n=[4,1]", "proved: i64[4, 1]"),
            ("bare x=[5,5] n=[5,1]", "refused: 1<=batch<=4"),
            ("bare x=[2,5] n=[2]", "refused"),
            ("larger x=[8,5] n=[8,1]", "proved"),
            ("partial x=[4,5] n=[4,1]", "proved"),
            ("partial x=[4,6] n=[4,1]", "refused"),
            ("scalar x=[64] k=[1]", "proved: f32[1]"),
            ("scalar x=[64] k=[]", "refused"),
            ("stale x=[64,2]", "proved"),
            ("default x=[4,2]", "proved"),
            ("default x=[5,2]", "refused"),
            ("default x=[4,2] w=[2]", "refused: no input"),
        ]);
}

#[test]
fn what_was_not_analysed_is_unchecked() {
    let ports = port("input", "x", "FP32", "-1") + &port("output", "y", "FP32", "-1");
    let repository = Repository::new();
    let identity = "input x f32[n]; output y f32[n]; y = Identity(x);";
    repository.0.write("script/1/model.py", "");
    repository.0.write("engine/1/model.plan", "");
    repository
        .add("stated", &ports, "")
        .add("script", &ports, "")
        .add("engine", &ports, identity)
        .add("python", &format!("backend: 'python' {ports}"), "")
        .add("missing", &format!("platform: 'onnxruntime_onnx' {ports}"), "")
        .add("custom", &ports, "input x f32[n]; output y f32[n]; y = ms.Mystery(x);")
        .add("broken", &ports, "input x f32[n]; weight a f32[2]; weight b f32[3]; output y f32[n]; y = Add(a, b);")
        .add("stateful", &format!("sequence_batching {{}} {ports}"), identity)
        .add("unloadable", &ports, "input x f32[3]; output y f32[3]; y = Identity(x);")
        .add("lookup", "", LOOKUP)
        .assert(&[
            ("stated x=[3]", "proved"),
            ("script x=[3]", "unchecked: no ONNX file"),
            ("engine x=[3]", "unchecked: no ONNX file"),
            ("python x=[3]", "unchecked: `python` is not analysed"),
            ("missing x=[3]", "unchecked: file is missing"),
            ("custom x=[3]", "unchecked: Mystery"),
            ("broken x=[3]", "unchecked: cannot be analysed"),
            ("stateful x=[3]", "unchecked: sequence"),
            ("unloadable x=[3]", "unchecked: Triton does not load"),
            ("lookup ids=[1,3] --values ids=0..9", "proved"),
            ("lookup ids=[1,3] --values ids=0..10", "refused"),
        ]);
}

#[test]
fn batching_is_followed() {
    let ragged = format!("max_batch_size: 8 {}", port("input", "x", "FP32", "-1 allow_ragged_batch: true"));
    let counts = "batch_input { kind: BATCH_ELEMENT_COUNT target_name: 'n' data_type: TYPE_FP32 source_input: 'x' }";
    let counted = ragged.clone() + counts + &port("output", "y", "FP32", "1 reshape {}");
    let scattered = ragged + "batch_output { target_name: 'y' source_input: 'x' }" + &port("output", "y", "FP32", "-1");
    let of_counts = "input x f32[total]; input n f32[batch]; output y f32[batch]; y = Identity(n);";
    let limited = "input x f32[total]; weight w f32[6]; output y f32[6]; y = Add(x, w);";
    // These run only if the batch is 1 or 2.
    let pairs = "input x f32[b, 3]; weight w f32[2, 3]; output y f32[b, 3]; z = Add(x, w); y = Identity(x);";
    let ports = format!("max_batch_size: 4 {}{}", port("input", "x", "FP32", "3"), port("output", "y", "FP32", "3"));
    Repository::new()
        .add("counted", &counted, of_counts)
        .add("scattered", &scattered, "input x f32[total]; output y f32[total]; y = Identity(x);")
        .add("limited", &scattered, limited)
        .add("alone", &ports, pairs)
        .add("joined", &format!("{ports} dynamic_batching {{}}"), pairs)
        .assert(&[
            ("counted x=[1,3] --max-output-bytes 4", "proved: f32[1, 1]"),
            ("counted x=[2,3]", "unchecked: fewer rows"),
            ("counted x=[9,3]", "refused"),
            ("scattered x=[2,5]", "proved: f32[2, 5]"),
            ("limited x=[2,3]", "proved"),
            ("limited x=[2,4]", "refused"),
            ("alone x=[2,3]", "proved"),
            ("alone x=[3,3]", "refused"),
            ("joined x=[2,3]", "unchecked: dynamic batcher"),
        ]);
}

/// It takes `ids`. Each step is a model, its input and that tensor, and the tensor that its `y` becomes.
fn ensemble(steps: &[[&str; 4]], outputs: &[&str]) -> String {
    let step = |[name, input, from, to]: &[&str; 4]| {
        let maps = format!("input_map {{ key: '{input}' value: '{from}' }} output_map {{ key: 'y' value: '{to}' }}");
        format!("step {{ model_name: '{name}' model_version: -1 {maps} }}")
    };
    let outputs: String = outputs.iter().map(|name| port("output", name, "FP32", "-1")).collect();
    let input = port("input", "ids", "INT64", "-1");
    let steps = steps.iter().map(step).collect::<String>();
    format!("platform: 'ensemble' max_batch_size: 4 {input} {outputs} ensemble_scheduling {{ {steps} }}")
}

#[test]
fn an_ensemble_has_the_limits_of_its_steps() {
    let lookup = ["lookup", "ids", "ids", "found"];
    let offsets = ["offsets", "x", "found", "y"];
    let script = format!(
        "backend: 'python' max_batch_size: 4 {}{}",
        port("input", "ids", "INT64", "-1"),
        port("output", "y", "INT64", "-1")
    );
    let unbatched = port("input", "x", "FP32", "-1") + &port("output", "y", "FP32", "-1");
    let repository = Repository::new();
    repository
        .add("lookup", "", LOOKUP)
        .add("offsets", "", OFFSETS)
        .add("script", &script, "")
        .add("double", "", "input ids i64[b, s]; output y i64[b, t]; y = Concat(ids, ids) axis=1;")
        .add("row", &unbatched, "input x f32[n]; output y f32[n]; y = Identity(x);")
        .add("pipe", &ensemble(&[offsets, lookup], &["y"]), "")
        .add("outer", &ensemble(&[["pipe", "ids", "ids", "y"]], &["y"]), "")
        .add(
            "doubled",
            &ensemble(&[["double", "ids", "ids", "2"], ["lookup", "ids", "2", "found"], offsets], &["y"]),
            "",
        )
        .add("scripted", &ensemble(&[["script", "ids", "ids", "2"], ["lookup", "ids", "2", "y"]], &["y"]), "")
        .add("single", &ensemble(&[lookup, ["row", "x", "found", "y"]], &["y"]), "")
        .add("heads", &ensemble(&[lookup, offsets], &["found", "y"]), "")
        .add("absent", &ensemble(&[["nowhere", "ids", "ids", "y"]], &["y"]), "")
        .add("circle", &ensemble(&[["circle", "ids", "ids", "y"]], &["y"]), "")
        .assert(&[
            ("pipe ids=[4,8] --values ids=0..9 --max-output-bytes 128", "proved: f32[4, 8]"),
            ("pipe ids=[b<=4,8]", "proved"),
            ("pipe ids=[4,7]", "refused: offsets"),
            ("pipe ids=[4,8] --values ids=0..10", "refused: holds the value 10"),
            ("outer ids=[4,8]", "proved: the values of ids matter"),
            ("outer ids=[4,7]", "refused: pipe: offsets"),
            ("doubled ids=[1,4]", "unchecked: comes from another step"),
            ("doubled ids=[1,8]", "refused"),
            ("scripted ids=[1,4]", "unchecked: `python` is not analysed"),
            ("single ids=[1,5]", "proved: f32[1, 5]"),
            ("single ids=[2,5]", "refused: batch == 1"),
            // Triton leaves `offsets` out if only `found` is asked for.
            ("heads ids=[1,8]", "proved"),
            ("heads ids=[1,7] --output found", "unchecked: offsets"),
            ("heads ids=[1,8] --values ids=0..10", "refused"),
            ("absent ids=[1,4]", "unchecked: could not be read"),
            ("circle ids=[1,4]", "unchecked: could not be read"),
        ]);
    assert_rows(&local(&["inspect", &repository.0.path("")]).ok(), &["pipe", "output y f32[batch, 8]"]);
}

#[test]
fn an_ensemble_that_triton_would_not_load_is_an_error() {
    for (steps, words) in [
        (&[["offsets", "x", "ids", "y"]][..], "`ids` is int64, but the step `offsets` takes float32"),
        (&[["lookup", "idz", "ids", "y"]], "no input `idz`; did you mean"),
        (&[["lookup", "ids", "other", "y"]], "no step of the ensemble writes `other`"),
        (&[["offsets", "x", "z", "y"], ["offsets", "x", "y", "z"]], "wait for each other"),
        (&[["lookup", "ids", "ids", "y"], ["lookup", "ids", "ids", "y"]], "written twice"),
        (&[["../lookup", "ids", "ids", "y"]], "not a plain name"),
    ] {
        let repository = Repository::new();
        repository.add("lookup", "", LOOKUP).add("offsets", "", OFFSETS).add("pipe", &ensemble(steps, &["y"]), "");
        repository.assert(&[("pipe ids=[1,8]", &format!("error: {words}"))]);
    }
}

#[test]
fn the_version_is_the_newest_that_the_policy_serves() {
    let repository = Repository::new();
    for (name, policy) in [
        ("default", ""),
        ("all", "version_policy { all {} }"),
        ("two", "version_policy { latest { num_versions: 2 } }"),
        ("none", "version_policy { latest {} }"),
        ("first", "version_policy { specific { versions: [1, 7] } }"),
        ("empty", "version_policy { specific {} }"),
    ] {
        let ports = port("input", "x", "FP32", "-1") + &port("output", "y", "FP32", "-1");
        let config = format!("backend: 'onnxruntime' max_batch_size: 2 {policy} {ports}");
        repository.add(name, &config, "input x f32[b, s]; weight w f32[8]; output y f32[b, t]; y = Add(x, w);");
        for version in [2, 10] {
            let graph = model("input x f32[b, s]; output y f32[b, s]; y = Relu(x);");
            repository.0.write(&format!("{name}/{version}/model.onnx"), graph);
        }
        let ports = port("input", "x", "FP32", "-1") + &port("output", "y", "FP32", "-1");
        let maps = "input_map { key: 'x' value: 'x' } output_map { key: 'y' value: 'y' }";
        let steps = format!("ensemble_scheduling {{ step {{ model_name: '{name}' model_version: 1 {maps} }} }}");
        repository.add(&format!("via_{name}"), &format!("platform: 'ensemble' max_batch_size: 4 {ports} {steps}"), "");
    }
    repository.assert(&[
        ("all x=[1,3]", "proved: 3 versions are served, and this is about version 10 alone"),
        ("two x=[1,3]", "proved: 2 versions are served"),
        ("first x=[1,3]", "refused"),
        ("none x=[1,3]", "unchecked: serves none"),
        ("empty x=[1,3]", "unchecked: serves none"),
        ("via_all x=[1,3]", "refused"),
        ("via_all x=[3,8]", "refused: which the ensemble's step at node \"all\" needs"),
        ("via_default x=[1,8]", "unchecked: version 1 is not served"),
    ]);
    assert_eq!(local(&["check", &repository.0.path("default"), "x=[1,3]"]).err, "");
}
