//! The engine in process: static ops, and the recorded idioms that are always valid, parsing included.

use std::hint::black_box;
use std::io::{BufRead, BufReader};
use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use serde_json::Value;
use tensormeta::{Descriptor, Dtype};

fn static_ops(criterion: &mut Criterion) {
    let tensor = Descriptor::new(Dtype::Float32, &[8, 1, 128, 64]).expect("the shape is valid");
    let mut group = criterion.benchmark_group("static");
    group.bench_function("expand", |bench| bench.iter(|| black_box(&tensor).expand(black_box(&[8, 12, 128, 64]))));
    group.bench_function("view", |bench| bench.iter(|| black_box(&tensor).view(black_box(&[8, -1, 16, 4]))));
    group.bench_function("permute", |bench| bench.iter(|| black_box(&tensor).permute(black_box(&[0, 2, 1, 3]))));
    group.bench_function("parse", |bench| bench.iter(|| black_box("f32[8, 1, 128, 64]").parse::<Descriptor>()));
}

/// An idiom as one text that declares its inputs, runs it, and ends in a tensor.
fn idiom_text(case: &Value) -> Option<String> {
    let ranges = case["symbols"].as_object()?.iter().map(|(name, range)| match &range[1] {
        Value::Null => format!("{name}>={},", range[0]),
        most => format!("{}<={name}<={most},", range[0]),
    });
    let ranges: String = ranges.collect();
    let inputs = case["inputs"].as_object()?.iter().map(|(name, input)| {
        format!("{name} = f16{}(symbols=({ranges}))\n", input["shape"].to_string().replace('"', ""))
    });
    Some(format!("{}{}\nx", inputs.collect::<String>(), case["program"].as_str()?))
}

fn idioms(criterion: &mut Criterion) {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/conformance/cases/idioms.jsonl.gz");
    let lines =
        BufReader::new(flate2::read::GzDecoder::new(std::fs::File::open(path).expect("the cases are in the tree")))
            .lines();
    let cases =
        lines.map(|line| serde_json::from_str::<Value>(&line.expect("the file is whole")).expect("each line is JSON"));
    let mut group = criterion.benchmark_group("idioms");
    for case in cases.filter(|case| case["verdict"] == "always") {
        let (name, text) = case["name"].as_str().zip(idiom_text(&case)).expect("each case has every field");
        group.bench_function(name, |bench| {
            bench.iter(|| black_box(&text).parse::<Descriptor>().expect("it is always valid"))
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_millis(600)).nresamples(2000);
    targets = static_ops, idioms
}
criterion_main!(benches);
