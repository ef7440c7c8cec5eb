"""Random leaf layers of torch.nn, as people construct them and as their repr shows them."""

from collections.abc import Iterator

import oracle
import torch
from compute import built, each, function, image, inputs, maybe, other, sizes, tensor
from oracle import Json
from sampling import any_shape, axis, between, chance, pick, size

PLAIN = """ReLU ReLU6 SiLU Mish Hardswish Hardsigmoid Sigmoid Tanh LogSigmoid GELU Softplus LeakyReLU ELU Hardtanh SELU
CELU PReLU Softsign Tanhshrink Hardshrink Softshrink Dropout AlphaDropout Identity Flatten"""
SETTINGS = """weight bias running_mean stride kernel_size padding dilation groups in_features out_channels padding_idx
normalized_shape output_size scale_factor eps p num_features"""


def switch(name: str) -> list[str]:
    return maybe(f"{name}={chance(0.5)}", 0.4)


def windowed(count: int) -> tuple[str, str]:
    """A layer over `count` dimensions, and its input."""
    groups, kernel = pick([1, 1, 2]), each(count, [1, 2, 3])
    channels = groups * between(1, 3)
    steps = [*maybe(f"stride={each(count, [1, 2])}", 0.5), *maybe(f"padding={each(count, [0, 1])}", 0.5)]
    filters = [channels, groups * between(1, 3), kernel, *steps, f"groups={groups}", *switch("bias")]
    mode = maybe(f"padding_mode={pick(['zeros', 'reflect', 'replicate', 'circular'])!r}")
    flat, statistics = min(count, 2), [*switch("affine"), *switch("track_running_stats")]
    layer = pick([
        function(f"Conv{count}d", *filters, *maybe("dilation=2"), *mode),
        function(f"Conv{count}d", channels, 2, kernel, f"padding={pick(['same', 'valid'])!r}"),
        function(f"ConvTranspose{count}d", *filters, *maybe("output_padding=1", 0.2)),
        function(f"MaxPool{count}d", kernel, *steps, *switch("ceil_mode")),
        function(f"AvgPool{count}d", kernel, *steps),
        function(f"AdaptiveAvgPool{count}d AdaptiveMaxPool{count}d", each(count, [1, 2, 3])),
        function(f"BatchNorm{count}d InstanceNorm{count}d", channels, *statistics),
        function("GroupNorm", groups, channels, *switch("affine")), f"SyncBatchNorm({channels})",
        function("Upsample", pick([f"scale_factor={pick([2, 1.5])}", f"size={each(count, [2, 5])}"])),
        function(f"ZeroPad{flat}d ReflectionPad{flat}d ReplicationPad{flat}d", each(2 * flat, [0, 1, 2])),
        f"ConstantPad{flat}d({each(2 * flat, [0, 1, 2])}, 0.5)", f"PReLU({channels})", f"Dropout{count}d(0.1)",
        pick(["PixelShuffle(2)", "PixelUnshuffle(2)", "Unfold(2)"]),
    ])  # fmt: skip
    return layer, other(image(count, channels), "float32")


def layer_and_input() -> tuple[str, str]:
    shape, (width, height), kind = any_shape(), sizes(2), between(0, 9)
    if kind < 6:
        return windowed(pick([1, 2, 2, 3]))
    if kind == 6:
        return function("Embedding", width + 1, height, *maybe(f"padding_idx={pick([0, -1])}")), tensor(
            shape, "int64", "i"
        )
    layer = pick([
        function("Linear", width, height, *switch("bias")), function(PLAIN), function(PLAIN),
        function("LayerNorm RMSNorm", pick([width, (width,), [*shape[-1:], width]]), *switch("elementwise_affine")),
        function("Softmax LogSoftmax GLU", f"dim={axis(len(shape) + 1)}"), f"Unflatten(-1, (1, {width}))",
        f"Sequential(nn.Linear({width}, {height}), nn.{function(PLAIN)}, nn.Sequential(nn.Linear({height}, {size()})))",
    ])  # fmt: skip
    return layer, other([*shape, width], "float32")


def layer_cases(count: int) -> Iterator[Json]:
    for _ in range(count):
        inputs.clear()
        layer, x = layer_and_input()
        try:
            made = eval(f"nn.{layer}", {"nn": torch.nn})
        except (ValueError, AssertionError):
            continue
        names = [name for name in SETTINGS.split() if hasattr(made, name) and chance(0.3)]
        last = ", ".join(
            [f"layer({x})", *(f"layer.{name}" for name in names if not isinstance(getattr(made, name), str))]
        )
        # The server counts a layer's weights as inputs.
        weights = {f"weight{place}": weight for place, weight in enumerate([*made.parameters(), *made.buffers()])}
        with torch.no_grad():
            outcome = oracle.execute(last, built() | weights, layer=made.eval())
        shown = repr(made) if chance(0.5) else f"nn.{layer}"
        yield {"inputs": dict(inputs), "program": f"layer = {shown}\n{last}"} | outcome
