//! Verdicts on branches, loops and sequences.

use super::variations::Verdict::{Proved, Refused, Unchecked};
use super::variations::assert_verdicts;
use super::{analyze, assert_shown, check, check_request, number};
use crate::support::Server;

const LENGTHS: &str = "xs = Shape(x); n = Gather(xs, 0); ts = Shape(t); m = Gather(ts, 0);";

#[tokio::test]
async fn a_branch_counts_only_where_it_is_taken() {
    assert_verdicts(
        &format!(
            "{LENGTHS} c = Greater(n, 4);
             y = If(c) then_branch={{ output a; a = Gather(t, 6); }} else_branch={{ output b; b = Gather(t, 0); }};"
        ),
        "x=f32[5] t=f32[7]",
        &[("t=f32[6]", Refused), ("x=f32[4] t=f32[1]", Proved), ("x=f32[4] t=f32[0]", Refused)],
    )
    .await;
}

#[tokio::test]
async fn the_peak_is_that_of_the_branch_that_is_taken() {
    let graph = "input x f32[n]; output y; s = Shape(x); n = Gather(s, 0); c = Less(n, 10);
        y = If(c) then_branch={ output a; wide = Tile(x, [1000]); a = Slice(wide, [0], s); }
                  else_branch={ output b; b = Neg(x); };";
    let server = Server::start();
    let signature = analyze(&server, graph).await.unwrap().signature.unwrap();
    let peak = async |n| {
        number(check(&server, check_request(&signature, &[("x", &[n])])).await.unwrap().peak_nbytes.as_ref()).unwrap()
    };
    assert!((36_000..37_000).contains(&peak(9).await));
    assert!((80..200).contains(&peak(10).await));
}

#[tokio::test]
async fn a_branch_that_the_data_decides_is_proved_if_either_side_runs() {
    assert_verdicts(
        "sum = ReduceSum(x) keepdims=0; c = Greater(sum, 0.0);
         v = If(c) then_branch={ output a; a = Identity(x); } else_branch={ output b; b = Identity(t); };
         y = Reshape(v, [-1, 2]);",
        "x=f32[4] t=f32[6]",
        &[("t=f32[5]", Unchecked), ("x=f32[3] t=f32[5]", Refused)],
    )
    .await;
}

#[tokio::test]
async fn a_branch_must_give_the_fixed_shape_that_it_declares() {
    assert_verdicts(
        "s = Shape(x); n = Gather(s, 0); c = Greater(n, 2);
         y = If(c) then_branch={ output a f32[4]; a = Neg(x); } else_branch={ output b; b = Neg(x); };",
        "x=f32[4]",
        &[("x=f32[2]", Proved), ("x=f32[5]", Unchecked)],
    )
    .await;
}

#[tokio::test]
async fn a_loop_is_checked_on_every_trip_that_it_makes() {
    let reads = "output w; r = Gather(t, i); w = Add(v, r);";
    let start = "input i i64[]; input c bool[]; input v;";
    let changes = [("x=f32[6]", Refused), ("x=f32[0] t=f32[0]", Proved)];
    for trips in ["k = Identity(n);", "k = Min(n, 7);"] {
        let nodes = format!("{LENGTHS} {trips} y = Loop(k, _, 0.0) body={{ {start} output c; {reads} }};");
        assert_verdicts(&nodes, "x=f32[5] t=f32[5]", &changes).await;
    }
    // The trip on which the condition turns false is made too.
    let stops = format!("{LENGTHS} y = Loop(_, _, 0.0) body={{ {start} output g; g = Less(i, n); {reads} }};");
    assert_verdicts(&stops, "x=f32[4] t=f32[5]", &[("x=f32[5]", Refused), ("x=f32[0] t=f32[0]", Refused)]).await;
}

#[tokio::test]
async fn a_while_loop_is_followed_through_its_counter() {
    let nodes = format!(
        "{LENGTHS} first = Less(0, n);
         last, y = Loop(9223372036854775807, first, 0, 0.0) body={{
             input i i64[]; input c bool[]; input at; input v; output g; output next; output w;
             r = Gather(t, at); w = Add(v, r); next = Add(at, 2); g = Less(next, n); }};"
    );
    let changes = [("x=f32[6]", Proved), ("x=f32[7]", Refused), ("x=f32[0] t=f32[0]", Proved)];
    assert_verdicts(&nodes, "x=f32[5] t=f32[5]", &changes).await;
}

#[tokio::test]
async fn a_loop_that_may_never_end_is_unchecked() {
    let server = Server::start();
    let graph = "input x f32[n]; output y; y = Loop(9223372036854775807, _, x) body={
        input i i64[]; input c bool[]; input v; output g; output w; w = Neg(v); s = ReduceSum(w) keepdims=0; g = Less(s, 0.0); };";
    let signature = analyze(&server, graph).await.unwrap().signature.unwrap();
    assert_eq!(signature.unchecked.iter().map(|entry| &entry.cause).collect::<Vec<_>>(), ["it is not known to end"]);
}

#[tokio::test]
async fn the_trips_of_a_loop_must_gather_tensors_of_one_size() {
    assert_verdicts(
        &format!(
            "{LENGTHS} k = Min(n, 3); last, y = Loop(k, _, t) body={{
                 input i i64[]; input c bool[]; input v; output c; output w; output g; w = Concat(v, t) axis=0; g = Neg(v); }};"
        ),
        "x=f32[1] t=f32[2]",
        &[("x=f32[2]", Refused), ("x=f32[3] t=f32[0]", Proved)],
    )
    .await;
}

#[tokio::test]
async fn a_sequence_may_end_in_a_shorter_piece() {
    let cut = "pieces = SplitToSequence(x, 2);";
    assert_verdicts(
        &format!("{cut} y = ConcatFromSequence(pieces) axis=0 new_axis=1;"),
        "x=f32[4,3]",
        &[("x=f32[5,3]", Refused), ("x=f32[1,3]", Proved), ("x=f32[0,3]", Refused), ("x=f32[5,0]", Unchecked)],
    )
    .await;
    assert_verdicts(
        "pieces = SplitToSequence(x, 2) keepdims=0; y = ConcatFromSequence(pieces) axis=0;",
        "x=f32[1,3]",
        &[("x=f32[2,3]", Refused), ("x=f32[4,0]", Proved)],
    )
    .await;
    assert_shown(&[
        (&format!("input x f32[n, 3]; output y; {cut} y = ConcatFromSequence(pieces) axis=0;"), "[n, 3]; n >= 1"),
        (&format!("input x f32[n, 3]; output y; {cut} y = SequenceAt(pieces, 0);"), "[min(n, 2), 3]; n >= 1"),
    ])
    .await;
}

#[tokio::test]
async fn a_loop_whose_body_the_runtime_misreads_is_unchecked() {
    let server = Server::start();
    for body in [
        "input i; input c bool[]; input v; output c; output v;",
        "input i i64[]; input c bool[]; input v; output g; output v; g = Less(v, 0.0);",
    ] {
        let graph = format!("input x f32[n]; output y; y = Loop(1, _, x) body={{ {body} }};");
        assert_eq!(analyze(&server, &graph).await.unwrap().signature.unwrap().unchecked.len(), 1, "{body}");
    }
}

#[tokio::test]
async fn a_scan_must_write_the_outputs_that_it_declares() {
    let scan = |attributes: &str, output: &str| {
        format!("y = Scan(x) num_scan_inputs=1 {attributes} body={{ input row; {output} negated = Neg(row); }};")
    };
    assert_verdicts(&scan("", "output negated f32[2];"), "x=f32[3,2]", &[("x=f32[3,4]", Unchecked)]).await;
    let transposed = scan("scan_output_axes=[1]", "output negated;");
    assert_verdicts(&transposed, "x=f32[3,2]", &[("x=f32[3,0]", Unchecked)]).await;
}

#[tokio::test]
async fn what_a_loop_carries_between_trips_counts_in_the_peak() {
    // The first trip leaves 4 MB, which the second negates and sums.
    let graph = "input x f32[1]; output y; y = Loop(2, _, x) body={
        input i i64[]; input c bool[]; input v; output c; output w;
        t = Neg(v); s = ReduceSum(t); left = Sub([1], i); m = Mul(left, 1000000); e = Add(m, i); w = Expand(s, e); };";
    let peak = number(analyze(&Server::start(), graph).await.unwrap().peak_nbytes.as_ref()).unwrap();
    assert!((8_000_000..8_000_100).contains(&peak), "{peak}");
}
