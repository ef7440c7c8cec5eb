//! The passes on small graphs whose live bytes are easy to count.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Block, Graph, Node, Precision, Storage, Type, Value, ValueId, peak, profile};
use crate::engine::budget::Budget;
use crate::engine::context::Context;
use crate::engine::symbolic::{Condition, Point, Range, Size};

fn size(text: &str) -> Size {
    text.parse().unwrap()
}

fn value(graph: &mut Graph, nbytes: &str, storage: Storage) -> ValueId {
    let kind = graph.types.bytes(size(nbytes));
    graph.add_value(Value::new("", kind, storage))
}

fn node(inputs: &[ValueId], output: ValueId) -> Node<'static> {
    Node { inputs: inputs.into(), outputs: [output][..].into(), ..Node::default() }
}

fn in_context<T>(work: impl FnOnce(&Context) -> T) -> T {
    work(&Context::over([("n".into(), Range::ANY)].into(), &Budget::default()))
}

fn sums(graph: &Graph, precision: Precision) -> Vec<Size> {
    in_context(|cx| peak(cx, graph, precision).unwrap().sums)
}

fn peak_at(graph: &Graph, precision: Precision, n: i64) -> i64 {
    sums(graph, precision).iter().map(|sum| sum.evaluate(&|_| Some(n)).unwrap() as i64).max().unwrap()
}

fn live_at(graph: &Graph, n: i64) -> Vec<i64> {
    in_context(|cx| profile(cx, graph, Point::from([("n".into(), n)])).unwrap().live_nbytes)
}

/// An input of 1 byte, and a chain of nodes that write these bytes.
fn chain(nbytes: &[&str]) -> Graph<'static> {
    let mut graph = Graph::default();
    let mut last = value(&mut graph, "1", Storage::Own);
    graph.main.inputs.push(last);
    for nbytes in nbytes {
        let output = value(&mut graph, nbytes, Storage::Own);
        graph.main.nodes.push(node(&[last], output));
        last = output;
    }
    graph.main.outputs.push(last);
    graph
}

#[test]
fn a_buffer_is_freed_after_its_last_reader_and_an_input_never() {
    assert_eq!(live_at(&chain(&["10", "100", "1000"]), 0), [11, 111, 1101]);
}

#[test]
fn a_view_takes_no_bytes_and_keeps_its_buffer_live() {
    let mut graph = chain(&["10", "10", "1000"]);
    let [owner, view] = [0, 1].map(|step| graph.main.nodes[step].outputs[0]);
    graph.value_mut(view).storage = graph.view_of(owner);
    assert_eq!(live_at(&graph, 0), [11, 11, 1011]);
}

#[test]
fn the_peak_keeps_each_sum_that_wins_at_some_size() {
    let graph = chain(&["100*n", "1", "1", "n*n"]);
    assert_eq!(sums(&graph, Precision::Exact), [size("n*n + 2"), size("100*n + 2"), size("3")]);
}

#[test]
fn near_ties_are_merged_only_if_that_is_allowed() {
    let graph = chain(&["1000*n + 500", "0", "1001*n"]);
    assert_eq!(sums(&graph, Precision::Exact), [size("1001*n + 1"), size("1000*n + 501")]);
    assert_eq!(sums(&graph, Precision::Close), [size("1001*n + 501")]);
}

#[test]
fn an_unknown_or_declared_type_leaves_only_a_lower_bound() {
    let changes: [fn(&mut Value); 2] =
        [|value| value.kind = Type::Unknown("no rule".into()), |value| value.is_declared = true];
    for change in changes {
        let mut graph = chain(&["10", "100"]);
        change(graph.value_mut(graph.main.outputs[0]));
        let peak = in_context(|cx| peak(cx, &graph, Precision::Exact).unwrap());
        assert_eq!((peak.sums.len(), peak.bounds.lower, peak.bounds.upper), (0, Some(11), None));
    }
}

#[test]
fn a_branch_counts_only_where_it_is_taken() {
    for (hands_over_outputs, when_taken) in [(false, 111), (true, 101)] {
        let mut graph = chain(&["10"]);
        let scratch = value(&mut graph, "100", Storage::Own);
        graph.main.nodes[0].subgraphs.push(Block {
            nodes: vec![node(&[], scratch)],
            taken_if: Some(Condition::at_least(&size("n"), &size("5")).unwrap()),
            hands_over_outputs,
            ..Block::default()
        });
        for (n, expected) in [(4, 11), (5, when_taken)] {
            assert_eq!((live_at(&graph, n)[0], peak_at(&graph, Precision::Exact, n)), (expected, expected));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(64) })]

    #[test]
    fn the_formula_is_the_greatest_count_of_the_profile(
        nodes in prop::collection::vec((0..9_i64, 0..40_i64, 0..200_i64, any::<prop::sample::Index>(), prop::bool::weighted(0.2)), 1..24),
        n in 0..60_i64,
    ) {
        let mut graph = chain(&[]);
        let mut values = graph.main.inputs.clone();
        for (square, linear, constant, input, is_view) in nodes {
            let input = *input.get(&values);
            let storage = if is_view { graph.view_of(input) } else { Storage::Own };
            let output = value(&mut graph, &format!("{square}*n*n + {linear}*n + {constant}"), storage);
            graph.main.nodes.push(node(&[input], output));
            values.push(output);
        }
        let counted = live_at(&graph, n).into_iter().max().unwrap();
        prop_assert_eq!(peak_at(&graph, Precision::Exact, n), counted);
        prop_assert!((counted..=counted + counted / 25).contains(&peak_at(&graph, Precision::Close, n)));
    }
}
