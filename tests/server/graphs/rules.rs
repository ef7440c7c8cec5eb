//! The rules that are easy to get wrong. `conformance/graphs` compares all of them with ONNX Runtime.

use super::assert_shown;

#[tokio::test]
async fn tables_limit_their_indices() {
    let length = "input x f32[b, n]; weight t f32[64, 8]; output y; s = Shape(x); n = Gather(s, 1);";
    assert_shown(&[
        (&format!("{length} r = Range(0, n, 1); y = Gather(t, r);"), "[n, 8]; n <= 64"),
        (&format!("{length} r = Range(0, n, 1); i = Add(r, 2); y = Gather(t, i);"), "[n, 8]; n <= 62"),
        (&format!("{length} r = Range(0, n, 1); i = Min(r, 63); y = Gather(t, i);"), "[n, 8]"),
        (&format!("{length} m = Add(n, 1); r = Range(0, m, 1); i = Concat([-1], r) axis=0; y = Gather(t, i);"), "[n + 2, 8]; n <= 63"),
        (&format!("{length} r = Range(0, n, 1); i = Div(r, 2); y = Gather(t, i);"), "[n, 8]; n <= 128"),
        (
            "input x f32[n, 8]; weight t f32[64, 8]; output y; s = Shape(x) end=1; p = Slice(t, [0], s); y = Add(x, p);",
            "[n, 8]; n <= 64",
        ),
    ])
    .await;
}

#[tokio::test]
async fn broadcasting_means_equal_or_one() {
    assert_shown(&[
        ("input x f32[n]; weight w f32[50]; output y; y = Add(x, w);", "[50]; n == 50 or n == 1"),
        ("input x f32[n]; input z f32[m]; output y; y = Add(x, z);", "[min(m, n, 1)*max(m, n)]; m == n or n == 1 or m == 1"),
        ("input x f32[3]; input z f32[4]; output y; y = Add(x, z);", r#"node "y" (Add) cannot run: [3] and [4] do not broadcast: in dimension 0 they have 3 and 4, and neither is 1"#),
    ])
    .await;
}

#[tokio::test]
async fn windows_and_scales_follow_the_runtime() {
    assert_shown(&[
        (
            "input x f32[1, 1, n]; weight w f32[1, 1, 5]; output y; y = Conv(x, w) strides=[2];",
            "[1, 1, (n - 3) // 2]; n >= 5",
        ),
        (
            "input x f32[1, 1, n]; output y; y = MaxPool(x) kernel_shape=[5] strides=[2];",
            "[1, 1, max((n - 3) // 2, min(n // 2 - 1, 1))]; n >= 2",
        ),
        (
            "input x f32[1, 1, n]; output y; y = MaxPool(x) kernel_shape=[3] strides=[2] ceil_mode=1;",
            "[1, 1, n // 2]; n >= 1",
        ),
        ("input x f32[n]; output y; y = Resize(x, _, [0.7]);", "[7*n // 10]; ?n <= 798915"),
        ("input x f32[n]; output y; y = Resize(x, _, [1.7]);", "[17*n // 10]; ?n <= 328965"),
        ("input x f32[n]; output y; y = Pad(x, [-1, -2]);", "[n - 3]; n >= 3"),
        ("input x f32[n]; output y; y = Pad(x, [3, 0]) mode=reflect;", "[n + 3]; n >= 4"),
    ])
    .await;
}

#[tokio::test]
async fn sizes_pass_through_arithmetic() {
    let length = "input x f32[n]; output y; s = Shape(x);";
    assert_shown(&[
        (
            &format!("{length} d = Sub([1], s); q = Div(d, [2]); a = Neg(q); y = ConstantOfShape(a);"),
            "[max(n - 1, 0) // 2]",
        ),
        (
            &format!("{length} h = Div(s, [4]); t = Concat(h, [4]) axis=0; y = Reshape(x, t);"),
            "[n // 4, 4]; ?n >= 1; n % 4 == 0",
        ),
        ("output y; f = Cast([16]) to=1; r = Pow(f, 0.5); s = Cast(r) to=7; y = ConstantOfShape(s);", "[4]"),
        (&format!("{length} y = Slice(x, [-1], [-9223372036854775807], [0], [-2]);"), "[(n + 1) // 2]"),
    ])
    .await;
}

#[tokio::test]
async fn a_list_of_sizes_may_be_edited_as_data_is() {
    let sized = |nodes: &str| format!("input x f32[a, b]; output y; s = Shape(x); {nodes} y = ConstantOfShape(t);");
    assert_shown(&[
        (&sized("t = OneHot(1, 3, s);"), "[a, b, a]"),
        (&sized("t = ScatterElements(s, [-1], [7]);"), "[a, 7]"),
        (&sized("t = ScatterElements(s, [0], [7]) reduction=add;"), "[y_dim0, y_dim1]"),
        (&sized("i = Unsqueeze([0], [0]); t = ScatterND(s, i, [7]);"), "[7, b]"),
        (&sized("t = GatherElements(s, [1, 1, 0]);"), "[b, b, a]"),
        (&sized("t = Pad(s, [1, 0], 3);"), "[3, a, b]"),
        (&sized("t = CumSum(s, 0);"), "[a, a + b]"),
        (&sized("t = Sign(s);"), "[min(a, 1), min(b, 1)]"),
    ])
    .await;
}

#[tokio::test]
async fn conditions_on_rounding_read_as_divisibility() {
    assert_shown(&[
        (
            "input x f32[1, n]; output y; a = Slice(x, [1], [9223372036854775807], [1], [2]);
             b = Slice(x, [0], [9223372036854775807], [1], [2]); y = Concat(b, a) axis=0;",
            "[2, (n + 1) // 2]; ?n >= 1; n % 2 == 0 or n == 1",
        ),
        (
            "input x f32[1, 1, h, w]; weight k f32[1, 1, 2, 2]; output y; v = Conv(x, k) strides=[2, 2];
             s = Shape(v) start=2; m = Neg(s); p = Mod(m, [4]); pads = Concat([0, 0], p) axis=0;
             u = Pad(v, pads, _, [2, 3]); n = ReduceProd(s); y = Reshape(u, n);",
            "[(h // 2)*(w // 2)]; h >= 2; w >= 2; (h // 2) % 4 == 0; (w // 2) % 4 == 0",
        ),
    ])
    .await;
}

#[tokio::test]
async fn a_roll_keeps_its_size_and_levels_of_skips_leave_one_condition() {
    let halve = |at: usize| format!("d{} = Conv(d{at}, k) strides=[2];", at + 1);
    let join = |at: usize| {
        format!(
            "w{at} = ConvTranspose(u{}, k) strides=[2]; c{at} = Concat(w{at}, d{at}) axis=1; u{at} = ReduceSum(c{at}, [1]);",
            at + 1
        )
    };
    let (down, up): (String, String) = ((0..3).map(halve).collect(), (0..3).rev().map(join).collect());
    assert_shown(&[
        (
            "input x f32[n]; output y; a = Slice(x, [-2], [9223372036854775807]); b = Slice(x, [0], [-2]); y = Concat(a, b) axis=0;",
            "[n]",
        ),
        (
            &format!("input d0 f32[1, 1, n]; weight k f32[1, 1, 2]; output u0; {down} u3 = Relu(d3); {up}"),
            "[1, 1, n]; n >= 8; n % 8 == 0",
        ),
    ])
    .await;
}

#[tokio::test]
async fn a_size_that_depends_on_data_is_bounded_and_never_required() {
    assert_shown(&[
        ("input x f32[a, b]; output y; y = NonZero(x);", "[2, y_dim1]; where a*b >= y_dim1"),
        (
            "input x f32[n]; output y; u = Unique(x); y = Reshape(u, [-1, 4]);",
            "[y_dim0, 4]; where n >= _0; where y_dim0 == _0 // 4",
        ),
        ("input x f32[n]; output y; y, i = TopK(x, [30]);", "[30]; n >= 30"),
    ])
    .await;
}

#[tokio::test]
async fn a_branch_needs_its_conditions_only_where_it_is_taken() {
    let test = "input x f32[n]; output y; s = Size(x); c = Greater(s, 16);";
    let pairs = "{ output p; r = Reshape(x, [-1, 2]); p = Reshape(r, [-1]); }";
    assert_shown(&[
        (&format!("{test} y = If(c) then_branch={pairs} else_branch={{ output x; }};"), "[n]; n <= 16 or n % 2 == 0"),
        (
            &format!(
                "{test} y = If(c) then_branch={{ output p; p = Slice(x, [0], [16]); }} else_branch={{ output x; }};"
            ),
            "[min(n, 16)]",
        ),
        (
            &format!(
                "{test} y = If(c) then_branch={{ output p; p = Unsqueeze(x, [0]); }} else_branch={{ output x; }};"
            ),
            "[1, n]; ?n >= 17",
        ),
        (
            &format!(
                "input x f32[n]; input c bool[]; output y; y = If(c) then_branch={pairs} else_branch={{ output x; }};"
            ),
            "[y_dim0]; where n >= y_dim0",
        ),
    ])
    .await;
}

#[tokio::test]
async fn loops_keep_shapes_and_count_trips() {
    let start = "input x f32[n, 4]; output y; output all; s = Shape(x); n = Gather(s, 0);";
    let looped =
        |body: &str| format!("{start} y, all = Loop(n, _, x) body={{ input i; input c; input v; output c; {body} }};");
    assert_shown(&[
        (&looped("output v; output row; row = Gather(x, i);"), "[n, 4]; [n, 4]; ?n >= 1"),
        (&looped("output w; output x; w = Concat(v, x) axis=0;"), "[n**2 + n, 4]; [n, n, 4]; ?n >= 1; where max(n - 1, 0) >= _0"),
        ("input x f32[n, 4]; output y; y = Scan(x) num_scan_inputs=1 body={ input r; output d; d = Concat(r, r) axis=0; };", "[n, 8]; ?n >= 1"),
        (
            "input x f32[n, 4]; output y; s = Shape(x); n = Gather(s, 0); e = SequenceEmpty();
             rows = Loop(n, _, e) body={ input i; input c; input v; output c; output w; r = Gather(x, i); w = SequenceInsert(v, r); };
             y = ConcatFromSequence(rows) axis=1 new_axis=1;",
            "[4, n]; n >= 1",
        ),
    ])
    .await;
}

#[tokio::test]
async fn a_function_takes_its_callers_attributes() {
    let join = "function Join { input a; output b; b = Concat(a, a) axis=@along; }";
    assert_shown(&[(
        &format!("input x f32[n, 3]; output y; output z; y = local.Join(x) along=0; z = local.Join(x) along=1; {join}"),
        "[2*n, 3]; [n, 6]",
    )])
    .await;
}
