//! A call of each compute op, in the letters of `programs`.

use crate::engine::torch::{Form, Op};

/// Names, the first argument and the others. An in-place twin takes its op's, and so does each overload.
#[rustfmt::skip]
const CALLS: &[(&str, &str, &[&str])] = &[
    ("abs neg sign exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal sin cos tan tanh sigmoid erf square", "x", &[""]),
    ("floor ceil trunc round isnan isinf isfinite logical_not nan_to_num detach zero cpu cuda is_floating_point ndimension", "x", &[""]),
    ("relu relu6 gelu silu mish hardswish hardsigmoid softplus leaky_relu elu celu selu hardtanh logsigmoid", "x", &[""]),
    ("hardshrink softshrink softsign tanhshrink zeros_like ones_like rand_like randn_like", "x", &[""]),
    ("bitwise_not", "(x > 0)", &[""]),
    ("glu", "x", &["D"]),
    ("prelu", "x", &["f32[1]", "f32[s]"]),
    ("dropout", "x", &["0.5", "0.5, False"]),
    ("type", "x", &["torch.float32"]),
    ("finfo", "x.dtype", &[""]),
    ("iinfo", "torch.int8", &[""]),
    ("add sub mul div floor_divide remainder pow eq ne lt le gt ge greater less clamp clip clamp_min clamp_max copy", "x", &["Y", "N", "x[:1]"]),
    ("subtract multiply divide not_equal greater_equal less_equal", "x", &["Y", "N"]),
    ("maximum minimum logical_and logical_or logical_xor polar", "x", &["Y", "x * 2"]),
    ("bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift", "torch.ones_like(x, dtype=torch.int8)", &["N", "Y > 0"]),
    ("where", "(x > 0)", &["Y > 0, x"]),
    ("masked_fill", "x", &["Y > 0, N"]),
    ("fill full_like", "x", &["N"]),
    ("lerp", "x", &["Y, 0.5"]),
    ("addcmul", "x", &["Y, Y"]),
    ("sum mean prod amax amin argmax argmin any all var std", "x", &["", "D", "D, keepdim=True"]),
    ("max min", "x", &["", "D", "Y"]),
    ("logsumexp cumsum cumprod softmax log_softmax sort argsort", "x", &["D"]),
    ("norm vector_norm normalize", "x", &["2, D", "torch.inf, D"]),
    ("topk", "x", &["N, D"]),
    ("diff", "x", &["1, D", "2, D, x"]),
    ("matmul", "x", &["Y", "x.mT"]),
    ("mm", "f32[b, s]", &["f32[Z, Z]"]),
    ("bmm", "f32[b, 2, s]", &["f32[Z, s, Z]", "f32[b, Z, Z]"]),
    ("addmm", "f32[Z, s]", &["f32[b, 2], f32[2, s]"]),
    ("baddbmm", "f32[b, Z, s]", &["f32[b, s, 2], f32[b, 2, s]"]),
    ("outer", "f32[Z]", &["f32[Z]"]),
    ("linear", "x", &["f32[Z, Z]", "f32[b, s], f32[Z]"]),
    ("einsum", "'...i,...ij->...j'", &["x, f32[Z, Z]"]),
    ("cat concat concatenate stack", "[x, x * 2]", &["D"]),
    ("cat stack", "[x, Y]", &["D"]),
    ("repeat tile", "x", &["(N, N, N, N)"]),
    ("repeat_interleave", "x", &["N", "N, D"]),
    ("flip", "x", &["[D]"]),
    ("roll", "x", &["N", "1, D"]),
    ("tril triu", "x", &["N"]),
    ("tensor_split", "x", &["2, D", "[N, N], D"]),
    ("split_with_sizes", "x", &["[1, x.size(0) - 1]", "[N, N], D"]),
    ("meshgrid", "f32[Z]", &["f32[Z], indexing='xy'"]),
    ("pad", "x", &["(N, N)", "(N, 1), 'reflect'", "(1, N), 'replicate'", "(N, N), 'circular'"]),
    ("pixel_shuffle pixel_unshuffle", "f32[4*s, 2*b, Z]", &["2", "N"]),
    ("index_select", "x", &["D, i64[Z]"]),
    ("gather", "x", &["D, Y.long()", "0, x.long()"]),
    ("scatter scatter_add", "x", &["D, Y.long(), x * 2", "0, x.long(), x * 2"]),
    ("index_add", "x", &["0, i64[Z], x * 2"]),
    ("masked_scatter", "x", &["Y > 0, Y"]),
    ("embedding", "i64[Z, Z]", &["f32[Z, Z]", "f32[Z, Z], N"]),
    ("one_hot", "i64[Z, Z]", &["b + s"]),
    ("zeros ones rand randn", "S", &[""]),
    ("full", "S", &["N"]),
    ("new_zeros new_ones new_empty new_tensor", "x", &["S"]),
    ("new_full", "x", &["S, 0.5"]),
    ("tensor", "[N, N]", &[""]),
    ("arange", "N", &["", "N", "N, N", "N, 2.0"]),
    ("linspace", "0", &["1, N"]),
    ("eye", "N", &["", "N"]),
    ("conv1d conv_transpose1d", "f32[b, 2, Z]", &["f32[2, 2, Z]", "f32[Z, Z, 2], None, N, N"]),
    ("conv2d conv_transpose2d", "f32[b, 2, Z, Z]", &["f32[2, 2, 3, 1], f32[2], 2, 1", "f32[2, 1, 1, 2], groups=2"]),
    ("conv3d conv_transpose3d", "f32[2, Z, Z, s]", &["f32[2, 2, 1, 2, 1], stride=2"]),
    ("max_pool1d avg_pool1d", "f32[b, Z]", &["N", "3, N, 1, ceil_mode=True"]),
    ("max_pool2d avg_pool2d", "f32[b, 2, Z, Z]", &["2", "3, 2, 1, ceil_mode=True"]),
    ("max_pool3d avg_pool3d", "f32[b, 2, Z, Z]", &["2, 1, 1"]),
    ("adaptive_avg_pool1d adaptive_avg_pool2d adaptive_max_pool1d adaptive_max_pool2d", "f32[b, Z, Z]", &["N"]),
    ("adaptive_avg_pool3d adaptive_max_pool3d", "f32[b, 2, Z, Z]", &["N"]),
    ("F.unfold", "f32[b, 2, Z, Z]", &["2", "(1, N), padding=1"]),
    ("interpolate", "f32[b, 2, Z]", &["N", "scale_factor=2", "scale_factor=0.5, mode='linear'", "scale_factor=0.7"]),
    ("grid_sample", "f32[b, 2, Z, Z]", &["f32[Z, s, 3, 2]"]),
    ("layer_norm rms_norm", "x", &["[N]", "x.shape[-1:], f32[Z]"]),
    ("group_norm", "x", &["N", "1, f32[Z]"]),
    ("batch_norm instance_norm", "f32[b, Z, Z]", &["f32[s], f32[s]", "None, None, None, None, True"]),
    ("scaled_dot_product_attention", "f32[b, 2, s, 4]", &["f32[b, Z, s, 4], f32[b, 2, Z, 3]", "f32[b, 2, s, 4], f32[b, 2, s, 4], f32[Z, Z]"]),
];

/// The programs that call this op, or none if it is no compute op.
pub(super) fn calls(op: &Op) -> Vec<String> {
    let name = op.name;
    let plain = op.name.trim_end_matches('_');
    match name {
        "getitem" => {
            return ["x[i64[Z]]", "x[..., i64[Z, Z]]", "x[i64[Z], i64[Z]]", "x[[0, N]]"].map(String::from).into();
        }
        "setitem" => return ["x[N:] = Y; x", "x[i64[Z]] = Y; x", "x[..., N] = 1; x"].map(String::from).into(),
        _ => {}
    }
    let is_named = |names: &str| names.split(' ').any(|own| own.strip_prefix(op.form.prefix()).unwrap_or(own) == plain);
    let rows = CALLS.iter().filter(|(names, ..)| is_named(names));
    let pairs = rows.flat_map(|(_, first, others)| others.iter().map(move |rest| (first, rest)));
    let call = |(first, rest)| match op.form {
        Form::Method | Form::Both => format!("{first}.{name}({rest})"),
        Form::Functional => format!("nn.functional.{name}({first}, {rest})"),
        Form::Linalg => format!("torch.linalg.{name}({first}, {rest})"),
        _ if matches!(name, "finfo" | "iinfo") => format!("torch.{name}({first}).max"),
        _ => format!("torch.{name}({first}, {rest})"),
    };
    pairs.map(call).collect()
}
