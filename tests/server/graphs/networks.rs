//! Verdicts on attention, norms, recurrent layers and quantisation. ONNX Runtime 1.32 runs each request that is proved
//! here, and fails on each that is refused.

use super::analyze;
use super::variations::Verdict::{Proved, Refused, Unchecked};
use super::variations::assert_verdicts;
use crate::support::Server;

#[tokio::test]
async fn scales_fit_their_axis_or_their_blocks() {
    let valid = "x=f32[2,5] s=f32[5] z=u8[5]";
    assert_verdicts(
        "y = QuantizeLinear(x, s, z);",
        valid,
        &[
            ("x=f32[0,5]", Proved),
            ("s=f32[1] z=u8[]", Proved),
            ("x=f32[5] s=f32[] z=u8[1]", Proved),
            ("x=f32[5]", Refused),
            ("x=f32[0,4]", Refused),
            ("z=u8[]", Refused),
        ],
    )
    .await;
    assert_verdicts(
        "y = DequantizeLinear(x, s) block_size=2;",
        "x=u8[2,5] s=f32[2,3]",
        &[("x=u8[2,6]", Proved), ("x=u8[2,7]", Refused), ("s=f32[1,3]", Refused), ("s=f32[3]", Refused)],
    )
    .await;
    assert_verdicts(
        "y = ms.QLinearAdd(x, s, z, x, s, z, s, z);",
        "x=u8[3] s=f32[] z=u8[]",
        &[("s=f32[3]", Refused), ("z=u8[1,1]", Refused)],
    )
    .await;
    assert_verdicts(
        "y = ms.GatherBlockQuantized(t, i, s, z) block_size=16;",
        "t=u8[3,24] i=i64[2]0..9 s=f32[3,3] z=u8[3,2]",
        &[("s=f32[3,2]", Refused), ("z=u8[3,3]", Refused)],
    )
    .await;
}

#[tokio::test]
async fn norms_need_factors_that_fit() {
    assert_verdicts(
        "y = LayerNormalization(x, s, b) axis=1;",
        "x=f32[2,3,4] s=f32[3,4] b=f32[1]",
        &[
            ("x=f32[0,3,4]", Proved),
            ("s=f32[2,3,4]", Proved),
            ("s=f32[12]", Refused),
            ("b=f32[3]", Refused),
            ("s=f32[1,1,3,4]", Refused),
            ("x=f32[2,0,4] s=f32[4]", Refused),
        ],
    )
    .await;
    assert_verdicts(
        "y = ms.SkipLayerNormalization(x, k, s);",
        "x=f32[2,3,4] k=f32[3,4] s=f32[4]",
        &[("k=f32[5,3,4]", Proved), ("k=f32[0,3,4]", Refused), ("k=f32[1,4]", Refused), ("s=f32[1]", Refused)],
    )
    .await;
    assert_verdicts(
        "y = BatchNormalization(x, s, s, m, s);",
        "x=f32[2,3] s=f32[3] m=f32[3]",
        &[("x=f32[7] s=f32[1] m=f32[1]", Proved), ("m=f32[1]", Refused)],
    )
    .await;
    assert_verdicts("y = InstanceNormalization(x, s, s);", "x=f32[2,3,1] s=f32[3]", &[("x=f32[2,3]", Refused)]).await;
    assert_verdicts(
        "y = GroupNormalization(x, s, s) num_groups=2;",
        "x=f32[2,4,3] s=f32[4]",
        &[("x=f32[0,4,3]", Refused), ("x=f32[2,3,3] s=f32[3]", Refused), ("x=f32[2,4,0]", Unchecked)],
    )
    .await;
    assert_verdicts("y = MeanVarianceNormalization(x) axes=[1, 5];", "x=f32[2,3]", &[("x=f32[2]", Unchecked)]).await;
}

#[tokio::test]
async fn only_half_precision_broadcasts_the_bias_of_fast_gelu() {
    let changes = [("b=f32[1]", Refused), ("x=f16[2,3] b=f16[1]", Proved), ("x=f16[2,3] b=f16[2]", Refused)];
    assert_verdicts("y = ms.FastGelu(x, b);", "x=f32[2,3] b=f32[3]", &changes).await;
}

#[tokio::test]
async fn an_embedding_has_a_row_for_each_id_and_position() {
    assert_verdicts(
        "weight w f32[5, 4]; weight p f32[6, 4]; weight t f32[2, 4]; weight q f32[4, 12];
         e, n = ms.EmbedLayerNormalization(i, g, w, p, t, s, s, m); y = ms.Attention(e, q, _, n) num_heads=2;",
        "i=i32[2,6]0..4 g=i32[2,6]0..1 m=i32[2,6] s=f32[4]",
        &[
            ("i=i32[2,6]0..5", Refused),
            ("i=i32[2,6]-1..4", Refused),
            ("g=i32[2,6]0..2", Refused),
            ("i=i32[2,7] g=i32[2,7] m=i32[2,7]", Refused),
            ("m=i32[1,6]", Refused),
            ("s=f32[5]", Refused),
        ],
    )
    .await;
}

#[tokio::test]
async fn recurrent_layers_need_a_batch_and_lengths_within_the_input() {
    assert_verdicts(
        "y = LSTM(x, w, r, b, n) hidden_size=5;",
        "x=f32[3,2,4] w=f32[1,20,4] r=f32[1,20,5] b=f32[1,40] n=i32[2]0..3",
        &[
            ("x=f32[0,2,4] n=i32[2]0..0", Proved),
            ("n=i32[2]1..4", Refused),
            ("n=i32[2]-1..3", Refused),
            ("x=f32[3,0,4] n=i32[0]", Refused),
            ("b=f32[1,20]", Refused),
            ("w=f32[2,20,4]", Refused),
        ],
    )
    .await;
    let gated = "x=f32[3,2,4] w=f32[1,15,4] r=f32[1,15,5]";
    let plain = "x=f32[0,0,4] w=f32[1,5,4] r=f32[1,5,5]";
    assert_verdicts("y = GRU(x, w, r) hidden_size=5;", gated, &[("x=f32[0,2,4]", Refused)]).await;
    assert_verdicts("y = RNN(x, w, r) hidden_size=5;", plain, &[("r=f32[1,5,4]", Refused)]).await;
}

#[tokio::test]
async fn attention_needs_tokens_and_a_mask_of_their_size() {
    assert_verdicts(
        "opset 23; y, a, b = Attention(q, k, k, m, p, p);",
        "q=f32[2,4,3,8] k=f32[2,2,5,8] m=f32[2,1,3,7] p=f32[2,2,2,8]",
        &[
            ("m=bool[3,5] p=f32[2,2,0,8]", Proved),
            ("m=f32[2,1,1,7]", Refused),
            ("m=f32[2,1,3,5]", Refused),
            ("m=f32[2,3,7]", Refused),
            ("q=f32[2,3,3,8]", Refused),
            ("k=f32[2,2,0,8] m=f32[3,2]", Refused),
            ("p=f32[2,1,2,8]", Refused),
        ],
    )
    .await;
    let valid = "q=f32[2,2,3,8] k=f32[2,2,5,8] n=i64[2]0..5";
    assert_verdicts("opset 24; y = Attention(q, k, k, _, _, _, n);", valid, &[("n=i64[2]0..6", Refused)]).await;
}

#[tokio::test]
async fn fused_attention_takes_only_some_masks_and_biases() {
    assert_verdicts(
        "y = ms.MultiHeadAttention(q, k, k, _, m, b) num_heads=2;",
        "q=f32[2,3,8] k=f32[2,5,8] m=i32[2,5] b=f32[1,2,3,5]",
        &[
            ("m=i32[2]", Proved),
            ("m=i32[2,3,5]", Proved),
            ("m=i32[4]", Refused),
            ("m=i32[1,5]", Refused),
            ("b=f32[3,2,3,5]", Refused),
            ("b=f32[2,3,5]", Refused),
            ("q=f32[2,3,9] k=f32[2,5,9]", Refused),
        ],
    )
    .await;
    assert_verdicts(
        "y = ms.Attention(x, w, b, m) num_heads=2;",
        "x=f32[2,3,5] w=f32[5,24] b=f32[24] m=i32[2]0..99",
        &[
            ("m=i32[1,1]", Proved),
            ("m=i32[2]-1..3", Refused),
            ("m=i32[4]-1..3", Unchecked),
            ("m=i32[1,3]", Refused),
            ("w=f32[5,27] b=f32[27]", Refused),
        ],
    )
    .await;
}

#[tokio::test]
async fn grouped_attention_keeps_to_its_cache_and_its_tables() {
    // The total length is that of `t`.
    assert_verdicts(
        "weight c f32[8, 8]; s = Shape(t); total = Cast(s) to=6;
         y, a, b = ms.GroupQueryAttention(q, _, _, p, p, n, total, c, c, i) num_heads=2 kv_num_heads=1 do_rotary=1;",
        "q=f32[1,1,64] p=f32[1,1,3,16] n=i32[1]3..3 t=f32[4] i=i64[1,1]7..7",
        &[
            ("p=f32[1,1,6,16] n=i32[1]5..5", Proved),
            ("n=i32[1]4..4", Refused),
            ("n=i32[1]-1..-1", Refused),
            ("i=i64[1,1]8..8", Refused),
            ("t=f32[5]", Refused),
            ("p=f32[1,1,8,16] t=f32[9]", Refused),
            ("p=f32[1,2,3,16]", Refused),
            ("q=f32[0,1,64] p=f32[0,1,3,16] n=i32[0] i=i64[0,1]", Refused),
            // Only a prompt may be padded.
            ("q=f32[1,3,64] p=f32[1,1,0,16] n=i32[1]0..0 t=f32[3] i=i64[1,3]0..2", Proved),
            ("q=f32[1,3,64] p=f32[1,1,1,16] n=i32[1]1..1 i=i64[1,3]1..3", Refused),
            // A prompt reads only its first position, which may be any of these.
            ("q=f32[1,3,64] p=f32[1,1,0,16] n=i32[1]2..2 t=f32[3] i=i64[1,3]0..9", Unchecked),
            // A prompt neither fills this cache nor fits in it.
            ("q=f32[1,3,64] p=f32[1,1,2,16] n=i32[1]2..2 t=f32[3] i=i64[1,3]0..2", Refused),
        ],
    )
    .await;
}

#[tokio::test]
async fn positions_stay_within_rotary_tables_and_caches() {
    let valid = "x=f32[2,4,3,8] c=f32[6,4] i=i64[2,3]0..5";
    let either = [("i=i64[2,3]0..6", Refused), ("i=i64[1,3]0..5", Refused), ("c=f32[6,2]", Refused)];
    assert_verdicts("opset 23; y = RotaryEmbedding(x, c, c, i);", valid, &either).await;
    let first_only = [("i=i64[1]3..3", Proved), ("i=i64[1]4..4", Refused), ("i=i64[3]0..2", Refused)];
    assert_verdicts("y = ms.RotaryEmbedding(x, i, c, c);", valid, &[either, first_only].concat()).await;

    let valid = "c=f32[2,2,8,4] u=f32[2,2,3,4] w=i64[2]0..5";
    let either = [("u=f32[2,2,9,4]", Refused), ("u=f32[2,1,3,4]", Refused), ("w=i64[2]-1..0", Refused)];
    for (mode, past_the_end) in [("linear", Refused), ("circular", Proved)] {
        let changes = [&either[..], &[("w=i64[2]0..6", past_the_end)]].concat();
        assert_verdicts(&format!("opset 24; y = TensorScatter(c, u, w) mode={mode};"), valid, &changes).await;
    }
}

#[tokio::test]
async fn a_router_has_a_row_for_each_token() {
    assert_verdicts(
        "weight a f32[5, 6, 4]; weight b f32[5, 4, 6]; y = ms.MoE(x, r, a, _, b) k=2;",
        "x=f32[2,3,4] r=f32[6,5]",
        &[("r=f32[5,5]", Refused), ("r=f32[6,4]", Refused), ("x=f32[2,3,5]", Unchecked)],
    )
    .await;
}

#[tokio::test]
async fn modes_that_only_other_devices_run_are_unchecked() {
    let server = Server::start();
    for (ports, node) in [
        ("input x f32[b, s, 2, 3, 4];", "ms.MultiHeadAttention(x) num_heads=2"),
        ("input x f32[b, s, 4]; weight w f32[4, 12];", "ms.Attention(x, w) num_heads=2 do_rotary=1"),
        ("input x f32[b, s, 4]; weight w f32[1, 4, 4];", "RNN(x, w, w) hidden_size=4 layout=1"),
        ("opset 23; input x f32[1, 1, 3, 4]; input m f32[1, 3];", "Attention(x, x, x, m)"),
    ] {
        let analysis = analyze(&server, &format!("{ports} output y; y = {node};")).await.unwrap();
        assert_eq!(analysis.signature.unwrap().unchecked.len(), 1, "{node}");
    }
}
