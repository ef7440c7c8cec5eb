//! Verdicts on convolutions, pools, products, resampling, searches, signals and losses. ONNX Runtime 1.32 runs each
//! request that is proved here, and fails on each that is refused.

use super::assert_shown;
use super::variations::Verdict::{Proved, Refused, Unchecked};
use super::variations::assert_verdicts;

#[tokio::test]
async fn convolutions_need_weights_that_fit_and_room_for_their_window() {
    let empty = [("x=f32[1,1,0,3,3,3]", Unchecked)];
    assert_verdicts(
        "weight w f32[1, 1, 1, 1, 1, 1]; y = Conv(x, w) pads=[1, 0, 0, 0, 1, 0, 0, 0];",
        "x=f32[1,1,3,3,3,3]",
        &empty,
    )
    .await;
    assert_verdicts(
        "y = Conv(x, w, b) group=2;",
        "x=f32[2,4,5] w=f32[6,2,3] b=f32[6]",
        &[
            ("x=f32[0,4,5]", Proved),
            ("x=f32[2,4,3]", Proved),
            ("x=f32[2,4,2]", Refused),
            ("x=f32[2,2,5]", Refused),
            ("w=f32[5,2,3] b=f32[5]", Refused),
            ("b=f32[1]", Refused),
        ],
    )
    .await;
    assert_verdicts(
        "y = Conv(x, w) auto_pad=SAME_UPPER kernel_shape=[3];",
        "x=f32[1,1,1] w=f32[1,1,3]",
        &[("x=f32[1,1,0]", Refused), ("w=f32[1,1,2]", Refused)],
    )
    .await;
    assert_verdicts(
        "y = ConvTranspose(x, w) strides=[2] pads=[2, 2];",
        "x=f32[1,2,2] w=f32[2,3,3]",
        &[("x=f32[1,2,1]", Refused), ("w=f32[3,3,3]", Refused)],
    )
    .await;
    assert_verdicts(
        "y = ConvTranspose(x, w) strides=[2] output_shape=[8];",
        "x=f32[1,1,3] w=f32[1,1,3]",
        &[("x=f32[1,1,2]", Refused)],
    )
    .await;
    assert_verdicts(
        "y = QLinearConv(x, s, z, w, t, z, s, z);",
        "x=u8[1,2,4] w=u8[3,2,2] s=f32[] t=f32[3] z=u8[]",
        &[("t=f32[1]", Proved), ("t=f32[2]", Refused), ("s=f32[3]", Refused)],
    )
    .await;
    assert_verdicts(
        "y = DeformConv(x, w, o);",
        "x=f32[1,2,4,4] w=f32[3,2,2,2] o=f32[1,8,3,3]",
        &[("o=f32[1,4,3,3]", Refused), ("o=f32[1,8,3,2]", Refused)],
    )
    .await;
    assert_verdicts(
        "y = Col2Im(x, [4, 4], [2, 2]);",
        "x=f32[1,8,9]",
        &[("x=f32[1,6,9]", Refused), ("x=f32[1,8,8]", Refused)],
    )
    .await;
    assert_verdicts(
        "y, n = ms.CausalConvWithState(x, w, b, p) dilation=2;",
        "x=f32[2,3,4] w=f32[3,1,3] b=f32[3] p=f32[2,3,4]",
        &[("x=f32[2,3,0]", Proved), ("p=f32[2,3,2]", Refused), ("w=f32[3,2,3]", Refused), ("b=f32[1]", Refused)],
    )
    .await;
}

#[tokio::test]
async fn pools_need_pixels_and_a_window_that_nearly_fits() {
    assert_verdicts(
        "y = MaxPool(x) kernel_shape=[4];",
        "x=f32[2,3,4]",
        &[("x=f32[2,3,3]", Proved), ("x=f32[2,3,2]", Refused), ("x=f32[2,0,4]", Refused)],
    )
    .await;
    assert_verdicts(
        "y = MaxPool(x) kernel_shape=[1] strides=[3] auto_pad=SAME_UPPER;",
        "x=f32[1,1,4]",
        &[("x=f32[1,1,5]", Refused)],
    )
    .await;
    assert_verdicts(
        "y = GlobalAveragePool(x);",
        "x=f32[2,3,4]",
        &[("x=f32[2,3,0]", Refused), ("x=f32[2,3]", Refused), ("x=f32[1,1,1,1,1,1]", Refused)],
    )
    .await;
    assert_verdicts(
        "y = MaxUnpool(x, i) kernel_shape=[2] strides=[2];",
        "x=f32[1,1,3] i=i64[1,1,3]0..5",
        &[("i=i64[1,1,3]0..6", Refused), ("i=i64[1,1,2]0..5", Refused)],
    )
    .await;
}

#[tokio::test]
async fn products_need_sizes_that_meet() {
    assert_verdicts(
        "y = MatMul(a, b);",
        "a=f32[2,3,4] b=f32[4,5]",
        &[
            ("a=f32[2,3,0] b=f32[0,5]", Proved),
            ("b=f32[4]", Proved),
            ("b=f32[1,5]", Refused),
            ("b=f32[3,4,5]", Refused),
        ],
    )
    .await;
    assert_verdicts(
        "y = Gemm(a, b, c) transB=1;",
        "a=f32[2,4] b=f32[5,4] c=f32[5]",
        &[("c=f32[2,1]", Proved), ("c=f32[2]", Refused), ("c=f32[1,2,5]", Refused), ("b=f32[4,5]", Refused)],
    )
    .await;
    assert_verdicts(
        "y = MatMulInteger(a, b, z, w);",
        "a=u8[2,4] b=u8[4,5] z=u8[] w=u8[5]",
        &[("w=u8[]", Proved), ("w=u8[4]", Refused), ("z=u8[2]", Refused)],
    )
    .await;
    assert_verdicts("y = ms.MatMulInteger16(a, b);", "a=i16[2,4] b=i16[4,5]", &[("b=i16[3,5]", Refused)]).await;
    assert_verdicts(
        "y = ms.MatMulNBits(a, b, s) K=32 N=3 bits=4 block_size=16;",
        "a=f32[2,32] b=u8[3,2,8] s=f32[6]",
        &[("a=f32[2,16]", Refused), ("s=f32[3]", Unchecked)],
    )
    .await;
    assert_verdicts(
        "y = Einsum(a, b) equation=iij+j->i;",
        "a=f32[2,2,3] b=f32[3]",
        &[("b=f32[1]", Proved), ("b=f32[2]", Refused), ("a=f32[2,1,3]", Refused)],
    )
    .await;
    assert_verdicts("y = ms.Inverse(x);", "x=f32[2,3,3]", &[("x=f32[2,0,0]", Proved), ("x=f32[2,3,4]", Unchecked)])
        .await;
}

#[tokio::test]
async fn resizing_interpolates_only_within_images() {
    assert_verdicts(
        "y = Resize(x, _, _, [1, 2, 4, 4]) mode=linear;",
        "x=f32[1,2,3,3]",
        &[
            ("x=f32[1,3,3,4]", Proved),
            ("x=f32[1,3,3,3]", Refused),
            ("x=f32[2,2,3,3]", Refused),
            ("x=f32[1,2,0,3]", Refused),
        ],
    )
    .await;
    assert_verdicts(
        "y = Resize(x, _, [1.0, 0.5]);",
        "x=f32[2,4]",
        &[("x=f32[2,1]", Proved), ("x=f32[2,4,1]", Refused)],
    )
    .await;
}

#[tokio::test]
async fn samples_come_from_images_that_are_there() {
    assert_verdicts(
        "y = GridSample(x, g);",
        "x=f32[2,3,4,4] g=f32[2,5,5,2]",
        &[
            ("g=f32[2,0,5,2]", Proved),
            ("g=f32[1,5,5,2]", Refused),
            ("g=f32[2,5,5,3]", Refused),
            ("x=f32[2,3,0,4]", Refused),
        ],
    )
    .await;
    assert_verdicts(
        "y = AffineGrid(t, [2, 1, 4, 4]);",
        "t=f32[2,2,3]",
        &[("t=f32[1,2,3]", Refused), ("t=f32[2,3,4]", Refused)],
    )
    .await;
    assert_verdicts(
        "r = Reshape([0.0, 0.0, 1.0, 1.0], [1, 4]); y = RoiAlign(x, r, i);",
        "x=f32[2,3,4,4] i=i64[1]1..1",
        &[("i=i64[1]2..2", Refused), ("i=i64[2]0..1", Refused)],
    )
    .await;
}

#[tokio::test]
async fn searches_need_enough_to_choose_from() {
    assert_verdicts("y, i = TopK(x, [3]);", "x=f32[2,3]", &[("x=f32[0,3]", Proved), ("x=f32[2,2]", Refused)]).await;
    assert_verdicts(
        "y, i = TopK(x, k);",
        "x=f32[2,3] k=i64[1]3..3",
        &[("k=i64[1]4..4", Refused), ("k=i64[1]-1..-1", Refused)],
    )
    .await;
    assert_verdicts(
        "y = NonMaxSuppression(b, s, [2], [0.5]);",
        "b=f32[2,3,4] s=f32[2,5,3]",
        &[("b=f32[2,3,5]", Refused), ("s=f32[2,5,4]", Refused), ("s=f32[1,5,3]", Refused)],
    )
    .await;
    assert_verdicts("y = Unique(x) axis=0;", "x=f32[2,3]", &[("x=f32[0,3]", Proved), ("x=f32[2,0]", Unchecked)]).await;
}

#[tokio::test]
async fn signals_need_samples_and_a_whole_frame() {
    assert_verdicts("y = DFT(x);", "x=f32[2,5,1]", &[("x=f32[2,5,2]", Proved), ("x=f32[2,5,3]", Refused)]).await;
    assert_verdicts(
        "y = STFT(x, 2, w);",
        "x=f32[2,8,1] w=f32[8]",
        &[("x=f32[2,7,1]", Refused), ("x=f32[2,8,3]", Refused)],
    )
    .await;
    assert_verdicts(
        "y = TfIdfVectorizer(x) mode=TF min_gram_length=1 max_gram_length=1 max_skip_count=0
             ngram_counts=[0] ngram_indexes=[0, 1] pool_int64s=[1, 2];",
        "x=i64[2,3]",
        &[("x=i64[2,0]", Proved), ("x=i64[0,3]", Refused), ("x=i64[1,2,3]", Refused)],
    )
    .await;
}

#[tokio::test]
async fn labels_name_a_class_unless_they_may_be_ignored() {
    assert_verdicts(
        "y = NegativeLogLikelihoodLoss(x, l);",
        "x=f32[2,3] l=i64[2]-3..2",
        &[("x=f32[0,3] l=i64[0]", Proved), ("l=i64[2]0..3", Refused), ("l=i64[1]0..0", Unchecked)],
    )
    .await;
    assert_verdicts(
        "y = SoftmaxCrossEntropyLoss(x, l, w) ignore_index=-100;",
        "x=f32[2,3,4] l=i64[2,4]0..2 w=f32[3]",
        &[("l=i64[2,4]-100..2", Unchecked), ("w=f32[2]", Unchecked), ("x=f32[0,3,4] l=i64[0,4]", Unchecked)],
    )
    .await;
}

#[tokio::test]
async fn the_least_integer_is_not_divided_by_minus_one() {
    assert_verdicts("y = Div(x, -1);", "x=i64[0]", &[("x=i64[2]", Unchecked)]).await;
    assert_verdicts("y = Div(x, -2);", "x=i64[2]", &[]).await;
    assert_verdicts("s = Shape(x); y = Div(s, -1);", "x=f32[2]", &[]).await;
    assert_verdicts("y = Mod(-9223372036854775808, -1);", "", &[]).await;
}

#[tokio::test]
async fn some_nodes_fail_at_every_size() {
    assert_shown(&[
        (
            "input x f32[n]; output y; y = Mod(x, x);",
            "node \"y\" (Mod) cannot run: before opset 28, it takes floats only with the attribute fmod",
        ),
        (
            "output y; y = Div([1, -9223372036854775808], -1);",
            "node \"y\" (Div) cannot run: it divides the least integer by -1",
        ),
        (
            "output y; y = MelWeightMatrix(4, 16, 8000, 0.0, 9000.0);",
            "node \"y\" (MelWeightMatrix) cannot run: an edge of 9000 Hz is outside the spectrum",
        ),
    ])
    .await;
    assert_verdicts("y = Mod(x, x) fmod=1;", "x=f32[2]", &[]).await;
    assert_verdicts("y = MelWeightMatrix(4, 16, 8000, 0.0, 4000.0);", "", &[]).await;
}
