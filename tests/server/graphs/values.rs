//! Verdicts that hang on values: indices, and sizes that the data decides.

use super::variations::Verdict::{Proved, Refused, Unchecked};
use super::variations::assert_verdicts;
use super::{analyze, check, check_request};
use crate::support::Server;

#[tokio::test]
async fn an_index_is_taken_back_through_arithmetic_to_its_input() {
    let cases = [
        ("i = Add(ids, 3);", "-11..4", ["-12..0", "0..5"]),
        ("i = Neg(ids);", "-7..8", ["-8..0", "0..9"]),
        ("i = Mul(3, ids);", "-2..2", ["-3..0", "0..3"]),
        ("i = Div(ids, 2);", "-17..15", ["-18..0", "0..16"]),
        ("d = Sub(ids, 2); i = Abs(d);", "-5..9", ["-6..0", "0..10"]),
    ];
    for (nodes, widest, [below, above]) in cases {
        let request = |range: &str| format!("t=f32[8] ids=i64[4]{range}");
        let changes = [(&*request(below), Refused), (&*request(above), Refused), ("ids=i64[0]", Proved)];
        assert_verdicts(&format!("{nodes} y = Gather(t, i);"), &request(widest), &changes).await;
    }
}

#[tokio::test]
async fn a_product_that_is_cut_to_32_bits_may_wrap_into_range() {
    let nodes = "wide = Mul(ids, 4); i = Cast(wide) to=6; y = Gather(t, i);";
    assert_verdicts(nodes, "t=f32[8] ids=i64[2]0..1", &[("ids=i64[2]0..1073741824", Unchecked)]).await;
}

#[tokio::test]
async fn positions_that_are_counted_from_a_mask_are_proved_up_to_their_table() {
    assert_verdicts(
        "i = CumSum(mask, 0); y = Gather(t, i);",
        "t=f32[8] mask=i64[7]0..1",
        &[("mask=i64[8]0..1", Unchecked), ("mask=i64[7]0..2", Unchecked)],
    )
    .await;
}

#[tokio::test]
async fn a_size_from_data_refuses_only_what_no_data_saves() {
    // There are from 1 to all of the elements, unless there are none.
    let unique = |index| format!("u = Unique(x); y = Gather(u, {index});");
    assert_verdicts(&unique(0), "x=f32[1]", &[("x=f32[9]", Proved), ("x=f32[0]", Refused)]).await;
    assert_verdicts(
        "places = NonZero(x); s = Shape(places); count = Gather(s, 1); y = Gather(t, count);",
        "x=f32[4] t=f32[5]",
        &[("t=f32[4]", Unchecked), ("t=f32[0]", Refused)],
    )
    .await;
}

#[tokio::test]
async fn a_float_that_may_round_either_way_gives_a_size_within_one() {
    assert_verdicts(
        "s = Shape(x); n = Gather(s, 0); f = Cast(n) to=1; a = Mul(f, 0.3); b = Div(a, 0.6); r = Floor(b);
         half = Cast(r) to=7; y = Gather(t, half);",
        "x=f32[9] t=f32[5]",
        &[("t=f32[4]", Refused), ("x=f32[10]", Unchecked), ("x=f32[10] t=f32[6]", Proved), ("x=f32[12]", Refused)],
    )
    .await;
}

#[tokio::test]
async fn concat_compares_only_tensors_that_have_elements() {
    assert_verdicts(
        "a = Slice(x, [0], [0], [1]); b = Slice(t, [0], [0], [0]); y = Concat(a, b) axis=0;",
        "x=f32[2,3] t=f32[4,5]",
        &[("x=f32[0,0]", Proved)],
    )
    .await;
    let other_ranks = [("x=f32[0,3,1]", Unchecked), ("x=f32[2,3,1]", Refused)];
    assert_verdicts("y = Concat(x, t) axis=0;", "x=f32[2,3] t=f32[4,3]", &other_ranks).await;
}

#[tokio::test]
async fn a_division_that_rests_on_an_assumption_refuses_nothing() {
    // A 0 in the new shape keeps the old size, so the model runs where the outputs' formulas divide by it.
    let changes = [("t=f32[0]", Unchecked), ("t=f32[5]", Refused)];
    let shape = "n = Shape(t); shape = Concat(n, [-1]) axis=0;";
    assert_verdicts(&format!("{shape} y = Reshape(x, shape);"), "x=f32[6,2] t=f32[3]", &changes).await;
    let on_data = format!("{shape} u = Unique(x); y = Reshape(u, shape);");
    let server = Server::start();
    let graph = format!("input x f32[a]; input t f32[b]; output y; {on_data}");
    let signature = analyze(&server, &graph).await.unwrap().signature.unwrap();
    let answer = check(&server, check_request(&signature, &[("x", &[6]), ("t", &[0])])).await.unwrap();
    assert!(!answer.unchecked.is_empty());
}

#[tokio::test]
async fn einsum_is_not_known_to_run_on_empty_operands() {
    assert_verdicts("y = Einsum(a, a) equation=ij+kj;", "a=f32[4,2]", &[("a=f32[4,0]", Unchecked)]).await;
}

#[tokio::test]
async fn kernels_that_read_an_empty_tensor_are_not_proved() {
    let norm = "y = InstanceNormalization(x, scale, scale);";
    assert_verdicts(norm, "x=f32[2,3,4] scale=f32[3]", &[("x=f32[2,3,0]", Unchecked), ("x=f32[0,3,4]", Proved)]).await;
    let attention = "y = ms.MultiHeadAttention(q, k, k, bias) num_heads=2;";
    assert_verdicts(attention, "q=f32[1,3,8] k=f32[1,2,8] bias=f32[24]", &[("k=f32[1,0,8]", Unchecked)]).await;
    let cached = "y = ms.MultiHeadAttention(q, k, k, _, _, _, past, past) num_heads=2;";
    assert_verdicts(cached, "q=f32[1,3,8] k=f32[1,2,8] past=f32[1,2,2,4]", &[("k=f32[1,0,8]", Unchecked)]).await;
    let norm = "y = LayerNormalization(x, [1.0], bias);";
    assert_verdicts(norm, "x=f32[2,3] bias=f32[3]", &[("bias=f32[0]", Unchecked), ("bias=f32[2]", Refused)]).await;
    assert_verdicts("y = ReduceMax(x, [1]);", "x=bool[2,3]", &[("x=bool[2,0]", Refused), ("x=bool[0,3]", Proved)])
        .await;
}

#[tokio::test]
async fn a_range_of_values_that_rests_on_an_assumption_refuses_only_where_that_holds() {
    // The rank of the squeezed tensor is known only if its size is assumed not to be 1, which settles the branch.
    assert_verdicts(
        "weight table f32[8]; squeezed = Squeeze(x); n = Size(x); one = Equal(n, 1);
         y = If(one) then_branch={ output a; a = Cast(ids) to=1; } else_branch={ output b; b = Gather(table, ids); };",
        "x=f32[2] ids=i64[3]0..7",
        &[("ids=i64[3]0..8", Refused), ("x=f32[1] ids=i64[3]0..8", Unchecked)],
    )
    .await;
}

#[tokio::test]
async fn a_group_norm_states_no_shape_for_an_empty_input() {
    // The runtime may give such an output as many channels as the scale has.
    let server = Server::start();
    let graph = "input x f32[b, c, n]; weight s f32[4]; output y; y = GroupNormalization(x, s, s) num_groups=1;";
    let signature = analyze(&server, graph).await.unwrap().signature.unwrap();
    let answer = check(&server, check_request(&signature, &[("x", &[2, 0, 0])])).await.unwrap();
    assert_eq!((answer.outputs, answer.unchecked.len()), (vec![], 1));
}
