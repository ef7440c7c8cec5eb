//! Runs the table of cases that stands beside each file of rules, such as `pad.cases` beside `pad.rs`.
//!
//! `cases` describes the tables, and `text` the graphs in them. `conformance/graphs/rule_cases.py` runs the same tables
//! on ONNX Runtime, so no expected value rests on our own rules.

mod cases;
mod observation;
mod text;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::table::all_ops;

/// Makes a test of each table, and lists all of them in `TABLES`.
macro_rules! tables {
    ($($name:ident)* ; $($nested:ident = $path:literal)*) => {
        tables!(@ $($name concat!("../", stringify!($name), ".cases"),)* $($nested concat!("../", $path),)*);
    };
    (@ $($name:ident $path:expr,)*) => {
        const TABLES: &[&str] = &[$(include_str!($path)),*];
        $(#[test]
        fn $name() {
            assert_cases(include_str!($path));
        })*
    };
}

tables! {
    activation arithmetic attention branch broadcast cast concat convolution count create derive einsum elementwise
    embedding experts fused_attention grouped_attention heads index linear_attention loss matmul norm operands optional
    packing pad partial_reads pool quantize quantized_matmul quantized_ops quotient recurrent reduce reshape resize
    rotary sampling search sequence signal slice split text value_range vectors window;
    gathering = "loops/gathering.cases"
    loop_operands = "loops/operands.cases"
    induction = "loops/induction.cases"
    scan = "loops/scan.cases"
    unrolling = "loops/unrolling.cases"
}

/// Reports every expectation of the table that is not met.
fn assert_cases(table: &str) {
    let mut faults = Vec::new();
    for case in cases::parse(table) {
        for expectation in &case.expectations {
            if let Err(observed) = observation::check(&case.graph, expectation) {
                faults.push(format!("line {}: {}\n  but {observed}", expectation.line, expectation.text));
            }
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn every_op_has_a_case() {
    let mut untested: BTreeSet<_> =
        all_ops().into_iter().map(|(domain, op)| (domain.to_owned(), op.to_owned())).collect();
    for case in TABLES.iter().flat_map(|table| cases::parse(table)) {
        text::model(&case.graph).visit_graphs(&mut |graph| {
            for node in &graph.nodes {
                untested.remove(&(node.domain.to_owned(), node.op.to_owned()));
            }
        });
    }
    assert!(untested.is_empty(), "no table of cases names {untested:?}");
}

#[test]
fn every_table_is_run_and_stands_beside_its_rules() {
    let rules = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/engine/onnx/rules");
    for folder in [rules.join("loops"), rules] {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            if path.extension().is_some_and(|extension| extension == "cases") {
                let table = fs::read_to_string(&path).unwrap();
                assert!(TABLES.contains(&table.as_str()), "{} is missing from `tables!`", path.display());
                assert!(path.with_extension("rs").exists(), "{} has no file of rules", path.display());
            }
        }
    }
}

#[test]
fn no_op_has_two_rules() {
    let mut seen = BTreeSet::new();
    for (domain, op) in all_ops() {
        assert!(seen.insert((domain, op)), "{op} of the domain {domain:?} is listed twice");
    }
}

#[test]
fn a_wrong_expectation_is_reported() {
    let table = "
        y = Add(x, [1.0, 2.0]);
          proved x=f32[2] -> f32[3]
          proved x=f32[3]
          refused x=f32[2]
          unchecked x=f32[2]
        input x f32[n]; output y; y = Neg(x);
          gives [n + 1]
          fails it cannot run
          leaves a cause";
    let cases = cases::parse(table);
    assert_eq!(cases.iter().map(|case| case.expectations.len()).collect::<Vec<_>>(), [4, 3]);
    for case in &cases {
        for expectation in &case.expectations {
            assert!(observation::check(&case.graph, expectation).is_err(), "{}", expectation.text);
        }
    }
}
