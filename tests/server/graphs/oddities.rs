//! Nodes that ONNX Runtime loads, and then fails on or reads in its own way: odd dtypes, opsets, ranks and flags.

use super::assert_shown;
use super::variations::Verdict::{Proved, Refused, Unchecked};
use super::variations::assert_verdicts;

#[tokio::test]
async fn a_scatter_is_unchecked_where_the_runtime_lacks_its_reduction() {
    for (reduction, text, truth) in [
        ("add", Proved, Proved),
        ("mul", Unchecked, Proved),
        ("min", Unchecked, Unchecked),
        ("max", Unchecked, Unchecked),
    ] {
        for (op, shape) in [("ScatterElements", ""), ("ScatterND", ",1")] {
            let half = if op == "ScatterElements" && truth == Unchecked { Proved } else { Unchecked };
            let valid = format!("x=f32[3] i=i64[2{shape}]0..2 u=f32[2]");
            let no_updates = "x=f16[3] u=f16[0]";
            let indices = if shape.is_empty() { "j = Identity(i);" } else { "j = Reshape(i, [-1, 1]);" };
            assert_verdicts(
                &format!("{indices} y = {op}(x, j, u) reduction={reduction};"),
                &valid,
                &[
                    ("x=i8[3] u=i8[2]", Proved),
                    ("x=f16[3] u=f16[2]", half),
                    ("x=string[3] u=string[2]", text),
                    ("x=bool[3] u=bool[2]", truth),
                    (&format!("{no_updates} i=i64[0{shape}]"), Proved),
                ],
            )
            .await;
        }
    }
}

#[tokio::test]
async fn ops_of_many_inputs_broadcast_only_since_opset_8() {
    for op in ["Sum", "Min", "Max", "Mean"] {
        for (opset, verdict) in [(7, Refused), (8, Proved)] {
            let nodes = format!("opset {opset}; y = {op}(x, x, w);");
            assert_verdicts(&nodes, "x=f32[3] w=f32[3]", &[("w=f32[1]", verdict), ("w=f32[1,3]", verdict)]).await;
        }
    }
}

#[tokio::test]
async fn lists_of_axes_and_lengths_need_their_rank() {
    // The list has the rank of `like`, which has one element.
    let ranked = |list: &str| format!("s = Shape(like); one = Div(s, s); list = Expand({list}, one);");
    let valid = "x=f32[6] like=f32[1]";
    let matrix = "like=f32[1,1]";
    let scalar = "like=f32[]";
    for (list, node, changes) in [
        ("0", "y = Unsqueeze(x, list);", &[(matrix, Refused), (scalar, Proved)][..]),
        ("[2, 4]", "y, z = Split(x, list);", &[(matrix, Refused)]),
        ("0", "y = Pad(x, [1, 1], _, list);", &[(matrix, Refused), (scalar, Refused)]),
        ("[1, 1]", "y = Pad(x, list);", &[(matrix, Proved), ("like=f32[1,1,1]", Refused)]),
        ("4", "y = CenterCropPad(x, list);", &[(matrix, Unchecked)]),
    ] {
        assert_verdicts(&format!("{} {node}", ranked(list)), valid, changes).await;
    }
}

#[tokio::test]
async fn a_split_has_as_many_outputs_as_it_says() {
    assert_shown(&[(
        "input x f32[6]; output y; y, z = Split(x) num_outputs=3;",
        "node \"y\" (Split) cannot run: it has 2 outputs, but its num_outputs is 3",
    )])
    .await;
    assert_verdicts("y, z = Split(x) num_outputs=-1;", "x=f32[6]", &[("x=f32[7]", Refused)]).await;
}

#[tokio::test]
async fn some_flags_are_on_only_at_1() {
    assert_shown(&[
        ("input x f32[3, 2]; output y; y = ReduceSum(x, [1]) keepdims=2;", "[3]"),
        ("input x f32[3, 2]; output y; y = ArgMin(x) keepdims=-1;", "[2]"),
        ("input x f32[3, 2]; output y; y = ReduceL1(x) noop_with_empty_axes=7;", "[1, 1]"),
        ("input x f32[1, 1, 4]; output y; y = MaxPool(x) kernel_shape=[3] strides=[2] ceil_mode=2;", "[1, 1, 1]"),
        ("input x f32[3, 2]; output y; y = Reshape(x, [0, 2]) allowzero=2;", "[3, 2]"),
    ])
    .await;
}

#[tokio::test]
async fn a_running_sum_that_wraps_refuses_nothing() {
    let nodes = "s = Shape(x); wide = Expand(1073741824, s); terms = Cast(wide) to=6; sums = CumSum(terms, 0);
        step = Cast(1073741824) to=6; places = Div(sums, step); y = Gather(table, places);";
    assert_verdicts(nodes, "x=f32[1] table=f32[4]", &[("x=f32[5]", Unchecked)]).await;
}

#[tokio::test]
async fn integers_that_a_reduction_rounds_are_not_followed() {
    let nodes = "output y; sum = ReduceSum([9007199254740993, -9007199254740990]); y = ConstantOfShape(sum);";
    assert_shown(&[(nodes, "[y_dim0]"), (&nodes.replace("900719925474099", "100000000"), "[3]")]).await;
}

#[tokio::test]
async fn a_quantised_pool_that_gives_no_pixels_is_unchecked() {
    let nodes = "y = ms.QLinearAveragePool(x, s, z, s, z) kernel_shape=[4, 3] channels_last=1;";
    assert_verdicts(nodes, "x=u8[2,4,3,6] s=f32[] z=u8[]", &[("x=u8[2,4,2,6]", Unchecked)]).await;
}
