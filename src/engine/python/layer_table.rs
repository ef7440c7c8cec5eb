//! The layers of `torch.nn` that a program can make.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::engine::torch::Parameters;

const DEVICE: &str = "device=None";
const DTYPE: &str = "dtype=None";
const INPLACE: &[&str] = &["inplace=False"];
#[rustfmt::skip]
const CONV: &[&str] = &["in_channels", "out_channels", "kernel_size", "stride=1", "padding=0", "dilation=1", "groups=1", "bias=True", "padding_mode='zeros'", DEVICE, DTYPE];
#[rustfmt::skip]
const TRANSPOSED: &[&str] = &["in_channels", "out_channels", "kernel_size", "stride=1", "padding=0", "output_padding=0", "groups=1", "bias=True", "dilation=1", "padding_mode='zeros'", DEVICE, DTYPE];
#[rustfmt::skip]
const BATCH_NORM: &[&str] = &["num_features", "eps=1e-05", "momentum=0.1", "affine=True", "track_running_stats=True", DEVICE, DTYPE, "*, bias=True"];
#[rustfmt::skip]
const INSTANCE_NORM: &[&str] = &["num_features", "eps=1e-05", "momentum=0.1", "affine=False", "track_running_stats=False", DEVICE, DTYPE, "*, bias=True"];
const ADAPTIVE_MAX: &[&str] = &["output_size", "return_indices=False"];
const PAD: &[&str] = &["padding"];
const MAX_POOL: &[&str] =
    &["kernel_size", "stride=None", "padding=0", "dilation=1", "return_indices=False", "ceil_mode=False"];
const AVG_POOL: &[&str] =
    &["kernel_size", "stride=None", "padding=0", "ceil_mode=False", "count_include_pad=True", "divisor_override=None"];
const DROPOUT: &[&str] = &["p=0.5", "inplace=False"];

/// Each class, the function of `F` that it calls with the attributes of the same names, and its parameters.
#[rustfmt::skip]
const LAYERS: &[(&str, &str, &[&str])] = &[
    ("Linear", "linear", &["in_features", "out_features", "bias=True", DEVICE, DTYPE]),
    ("Embedding", "embedding", &["num_embeddings", "embedding_dim", "padding_idx=None", "max_norm=None", "norm_type=2.0", "scale_grad_by_freq=False", "sparse=False", "*, device=None", DTYPE]),
    ("LayerNorm", "layer_norm", &["normalized_shape", "eps=1e-05", "elementwise_affine=True", "bias=True", DEVICE, DTYPE]),
    ("RMSNorm", "rms_norm", &["normalized_shape", "eps=None", "elementwise_affine=True", DEVICE, DTYPE]),
    ("GroupNorm", "group_norm", &["num_groups", "num_channels", "eps=1e-05", "affine=True", DEVICE, DTYPE, "*, bias=True"]),
    ("BatchNorm1d", "batch_norm", BATCH_NORM), ("BatchNorm2d", "batch_norm", BATCH_NORM), ("BatchNorm3d", "batch_norm", BATCH_NORM),
    ("InstanceNorm1d", "instance_norm", INSTANCE_NORM), ("InstanceNorm2d", "instance_norm", INSTANCE_NORM), ("InstanceNorm3d", "instance_norm", INSTANCE_NORM),
    ("SyncBatchNorm", "batch_norm", &["num_features", "eps=1e-05", "momentum=0.1", "affine=True", "track_running_stats=True", "process_group=None", DEVICE, DTYPE, "*, bias=True"]),
    ("Conv1d", "conv1d", CONV), ("Conv2d", "conv2d", CONV), ("Conv3d", "conv3d", CONV),
    ("ConvTranspose1d", "conv_transpose1d", TRANSPOSED), ("ConvTranspose2d", "conv_transpose2d", TRANSPOSED), ("ConvTranspose3d", "conv_transpose3d", TRANSPOSED),
    ("MaxPool1d", "max_pool1d", MAX_POOL), ("MaxPool2d", "max_pool2d", MAX_POOL), ("MaxPool3d", "max_pool3d", MAX_POOL),
    ("AvgPool1d", "avg_pool1d", AVG_POOL), ("AvgPool2d", "avg_pool2d", AVG_POOL), ("AvgPool3d", "avg_pool3d", AVG_POOL),
    ("AdaptiveAvgPool1d", "adaptive_avg_pool1d", &["output_size"]), ("AdaptiveAvgPool2d", "adaptive_avg_pool2d", &["output_size"]),
    ("AdaptiveAvgPool3d", "adaptive_avg_pool3d", &["output_size"]), ("AdaptiveMaxPool1d", "adaptive_max_pool1d", ADAPTIVE_MAX),
    ("AdaptiveMaxPool2d", "adaptive_max_pool2d", ADAPTIVE_MAX), ("AdaptiveMaxPool3d", "adaptive_max_pool3d", ADAPTIVE_MAX),
    ("Upsample", "interpolate", &["size=None", "scale_factor=None", "mode='nearest'", "align_corners=None", "recompute_scale_factor=None"]),
    ("PixelShuffle", "pixel_shuffle", &["upscale_factor"]), ("PixelUnshuffle", "pixel_unshuffle", &["downscale_factor"]),
    ("Unfold", "unfold", &["kernel_size", "dilation=1", "padding=0", "stride=1"]),
    ("ZeroPad1d", "pad", PAD), ("ZeroPad2d", "pad", PAD), ("ConstantPad1d", "pad", &["padding", "value"]), ("ConstantPad2d", "pad", &["padding", "value"]),
    ("ReflectionPad1d", "pad", PAD), ("ReflectionPad2d", "pad", PAD), ("ReplicationPad1d", "pad", PAD), ("ReplicationPad2d", "pad", PAD),
    ("Dropout", "dropout", DROPOUT), ("Dropout1d", "dropout", DROPOUT), ("Dropout2d", "dropout", DROPOUT),
    ("Dropout3d", "dropout", DROPOUT), ("AlphaDropout", "dropout", DROPOUT),
    ("ReLU", "relu", INPLACE), ("ReLU6", "relu6", INPLACE), ("SiLU", "silu", INPLACE), ("Mish", "mish", INPLACE),
    ("Hardswish", "hardswish", INPLACE), ("Hardsigmoid", "hardsigmoid", INPLACE),
    ("Sigmoid", "sigmoid", &[]), ("Tanh", "tanh", &[]), ("LogSigmoid", "logsigmoid", &[]),
    ("GELU", "gelu", &["approximate='none'"]), ("GLU", "glu", &["dim=-1"]), ("Softplus", "softplus", &["beta=1.0", "threshold=20.0"]),
    ("LeakyReLU", "leaky_relu", &["negative_slope=0.01", "inplace=False"]), ("ELU", "elu", &["alpha=1.0", "inplace=False"]),
    ("Hardtanh", "hardtanh", &["min_val=-1.0", "max_val=1.0", "inplace=False"]),
    ("SELU", "selu", INPLACE), ("CELU", "celu", &["alpha=1.0", "inplace=False"]), ("PReLU", "prelu", &["num_parameters=1", "init=0.25", DEVICE, DTYPE]),
    ("Softsign", "softsign", &[]), ("Tanhshrink", "tanhshrink", &[]), ("Hardshrink", "hardshrink", &["lambd=0.5"]), ("Softshrink", "softshrink", &["lambd=0.5"]),
    // The activation classes that appear when a `transformers` model is printed.
    ("GELUActivation", "gelu", &[]), ("GELUTanh", "gelu", &[]), ("NewGELUActivation", "gelu", &[]), ("FastGELUActivation", "gelu", &[]),
    ("QuickGELUActivation", "gelu", &[]), ("SiLUActivation", "silu", &[]),
    ("Softmax", "softmax", &["dim=None"]), ("LogSoftmax", "log_softmax", &["dim=None"]),
    ("Flatten", "", &["start_dim=1", "end_dim=-1"]), ("Unflatten", "", &["dim", "unflattened_size"]),
    ("Identity", "", &[]), ("Sequential", "", &[]), ("ModuleList", "", &[]),
];

pub(super) static BY_CLASS: LazyLock<HashMap<&str, (&str, Parameters)>> =
    LazyLock::new(|| LAYERS.iter().map(|&(class, op, texts)| (class, (op, Parameters::new(class, texts)))).collect());

pub(super) fn is_layer(class: &str) -> bool {
    BY_CLASS.contains_key(class)
}

pub(super) fn layer_classes() -> impl Iterator<Item = &'static str> {
    LAYERS.iter().map(|&(class, ..)| class)
}
