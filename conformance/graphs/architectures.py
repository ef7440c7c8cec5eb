"""Tiny random models, each with the named dims of its inputs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
import transformers as hf
from torch import Tensor, nn

Dims = tuple[int | str, ...]

TOKENS: Dims = ("batch", "sequence")
IMAGE: Dims = ("batch", 3, "height", "width")
EXAMPLE = {"batch": 2, "sequence": 7, "past": 5, "past_values": 5, "total": 12, "source": 9}
EXAMPLE |= {"height": 64, "width": 96, "samples": 800, "frames": 100}
INTEGER_INPUTS = {"input_ids", "attention_mask", "token_type_ids"}
LAYERS = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
TEXT = LAYERS | {"vocab_size": 64}


@dataclass
class Case:
    model: nn.Module
    inputs: dict[str, Dims]
    sizes: dict[str, int] = field(default_factory=dict)

    def example(self) -> tuple[Tensor, ...]:
        sizes = EXAMPLE | self.sizes
        shapes = {name: [sizes[d] if isinstance(d, str) else d for d in dims] for name, dims in self.inputs.items()}
        return tuple(
            torch.ones(shape, dtype=torch.long) if name in INTEGER_INPUTS else torch.randn(shape)
            for name, shape in shapes.items()
        )


class Call(nn.Module):
    """Gives a model positional inputs and plain tensor outputs."""

    def __init__(self, model: nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.call = model, call

    def forward(self, *inputs: Tensor) -> Any:
        return self.call(self.model, *inputs)


def build(config: hf.PretrainedConfig, attention: str = "eager") -> nn.Module:
    return hf.AutoModel.from_config(config, attn_implementation=attention)


def by_keyword(model: nn.Module, inputs: dict[str, Dims], output: str = "last_hidden_state", **sizes: int) -> Case:
    return Case(Call(model, lambda m, *xs: m(**dict(zip(inputs, xs, strict=True)))[output]), inputs, sizes)


def text(config: hf.PretrainedConfig, attention: str = "eager") -> Case:
    return by_keyword(build(config, attention), {"input_ids": TOKENS, "attention_mask": TOKENS})


def vision(config: hf.PretrainedConfig, **sizes: int) -> Case:
    return by_keyword(build(config), {"pixel_values": IMAGE}, "last_hidden_state", **sizes)


def decoder(config: hf.PretrainedConfig, heads: int, attention: str = "eager", values: str = "past") -> Case:
    def call(model: nn.Module, ids: Tensor, mask: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, ...]:
        cache = hf.DynamicCache()
        for layer in range(config.num_hidden_layers):
            cache.update(key, value, layer)
        logits = model(input_ids=ids, attention_mask=mask, past_key_values=cache, use_cache=True).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    model = hf.AutoModelForCausalLM.from_config(config, attn_implementation=attention)
    inputs = {"input_ids": TOKENS, "attention_mask": ("batch", "total")}
    inputs |= {"past_key": ("batch", heads, "past", 8), "past_value": ("batch", heads, values, 8)}
    return Case(Call(model, call), inputs)


def t5() -> nn.Module:
    return build(hf.T5Config(vocab_size=64, d_model=16, d_kv=8, d_ff=32, num_layers=1, num_heads=2, use_cache=False))


def whisper_encoder() -> Case:
    config = hf.WhisperConfig(
        num_mel_bins=8, d_model=16, encoder_layers=1, encoder_attention_heads=2, encoder_ffn_dim=32,
        decoder_layers=0, max_source_positions=50,
    )  # fmt: skip
    return by_keyword(build(config).encoder, {"input_features": ("batch", 8, "frames")})


def resnet_config(**extra: Any) -> hf.PretrainedConfig:
    return hf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 8, 16, 16], depths=[1] * 4, **extra)


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(nn.Conv2d(c, 8, 3, padding=1) for c in (3, 8, 8))
        self.up = nn.ModuleList(nn.ConvTranspose2d(c, 8, 2, stride=2) for c in (8, 16, 16))

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for down in self.down:
            skips.append(down(x).relu())
            x = F.max_pool2d(skips[-1], 2)
        for up in self.up:
            x = torch.cat([up(x), skips.pop()], 1)
        return x


class Upscaler(nn.Module):
    """Pads to a multiple of 8, pools with ceil_mode, shuffles pixels, crops and resizes by 0.7."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(12, 48, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        x = F.pad(x, (0, (8 - width % 8) % 8, 0, (8 - height % 8) % 8), mode="reflect")
        x = F.pixel_shuffle(self.conv(F.pixel_unshuffle(x, 2)), 4)[:, :, : 2 * height, : 2 * width]
        return F.interpolate(F.max_pool2d(x, 3, 2, ceil_mode=True), scale_factor=0.7, mode="bilinear")


class Suppress(torch.autograd.Function):
    """Exports as NonMaxSuppression; the eager result is only a placeholder."""

    @staticmethod
    def forward(ctx: Any, boxes: Tensor, scores: Tensor) -> Tensor:
        return torch.zeros(4, 3, dtype=torch.long)

    @staticmethod
    def symbolic(g: Any, boxes: Any, scores: Any) -> Any:
        limits = [g.op("Constant", value_t=torch.tensor([v])) for v in (20, 0.5, 0.5)]
        return g.op("NonMaxSuppression", boxes, scores, *limits)


class Detector(nn.Module):
    """A YOLO-like head over two scales, with TopK, NonMaxSuppression and NonZero."""

    def __init__(self) -> None:
        super().__init__()
        self.fine, self.coarse = nn.Conv2d(3, 5, 9, 8, 4), nn.Conv2d(5, 5, 3, 2, 1)
        self.merge = nn.Conv2d(10, 5, 1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.fine(x)
        coarse = self.coarse(fine)
        fine = self.merge(torch.cat([fine, F.interpolate(coarse, scale_factor=2.0)], 1))
        cells = torch.cat([fine.flatten(2), coarse.flatten(2)], 2).transpose(1, 2)
        scores, best = cells[..., 4].sigmoid().topk(30)
        boxes = cells[..., :4].gather(1, best[..., None].expand(-1, -1, 4))
        kept = Suppress.apply(boxes, scores[:, None])
        return boxes[kept[:, 0], kept[:, 2]], scores[scores > 0.55]


class Tagger(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed, self.head = nn.Embedding(64, 8), nn.Linear(16, 4)
        self.lstm = nn.LSTM(8, 8, num_layers=2, bidirectional=True, batch_first=True)

    def forward(self, ids: Tensor) -> Tensor:
        return self.head(self.lstm(self.embed(ids))[0])


class Spectrogram(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        bins = torch.stft(x, 64, 16, window=torch.hann_window(64), return_complex=False)
        return bins.square().sum(-1)[..., :-1].log1p()


class Branch(nn.Module):
    """Branches on the length; both sides give the same shape."""

    def forward(self, x: Tensor) -> Tensor:
        x = torch.cond(x.size(1) > 16, lambda t: t.flip(1), lambda t: t.cumsum(1), (x,))
        return x @ x.transpose(1, 2)


class Squeezer(nn.Module):
    """squeeze() of a dynamic axis, which TorchScript exports as an If on the shape."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv1d(8, 4, 3, stride=2)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x.transpose(1, 2)).squeeze(2).relu()


CASES: dict[str, Callable[[], Case]] = {
    "bert": lambda: text(hf.BertConfig(**TEXT), "sdpa"),
    "gpt2": lambda: decoder(hf.GPT2Config(n_positions=64, bos_token_id=0, eos_token_id=0, **TEXT), 2),
    "llama": lambda: decoder(hf.LlamaConfig(num_key_value_heads=1, **TEXT), 1, "sdpa"),
    "t5_encoder": lambda: by_keyword(t5().encoder, {"input_ids": TOKENS, "attention_mask": TOKENS}),
    "whisper_encoder": whisper_encoder,
    "vit": lambda: vision(hf.ViTConfig(image_size=32, patch_size=8, **LAYERS), height=32, width=32),
    "dinov2": lambda: vision(hf.Dinov2Config(image_size=56, patch_size=14, **LAYERS)),
    "swin": lambda: vision(hf.SwinConfig(embed_dim=8, depths=[2, 1], num_heads=[1, 2], window_size=4)),
    "resnet": lambda: vision(resnet_config()),
    "unet": lambda: Case(UNet(), {"image": IMAGE}),
    "upscaler": lambda: Case(Upscaler(), {"image": IMAGE}, {"height": 61, "width": 90}),
    "detector": lambda: Case(Detector(), {"image": IMAGE}),
    "lstm": lambda: Case(Tagger(), {"input_ids": TOKENS}),
    "spectrogram": lambda: Case(Spectrogram(), {"audio": ("batch", "samples")}),
    "cond": lambda: Case(Branch(), {"x": (*TOKENS, 8)}),
    "squeeze": lambda: Case(Squeezer(), {"x": (*TOKENS, 8)}, {"sequence": 3}),
}  # fmt: skip
