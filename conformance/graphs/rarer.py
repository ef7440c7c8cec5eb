"""Tiny random models of further families, and of layers that people write by hand."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
import torchvision
import transformers as hf
from architectures import IMAGE, LAYERS, TEXT, TOKENS, Call, Case, build, by_keyword, decoder, text, vision
from families import AUDIO, CAUSAL, GROUPED, PATCHES, SOURCE, TWO_STACKS, WAVES, cross_decoder, from_timm
from torch import Tensor, nn

SHORT = TEXT | {"max_position_embeddings": 64}
FOUR = {"hidden_sizes": [8] * 4, "depths": [1] * 4}
T5 = {"vocab_size": 64, "d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2, "use_cache": False}
SPECIAL_IDS = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"], 1)
SEQ2SEQ = TWO_STACKS | SPECIAL_IDS | {"vocab_size": 64, "max_position_embeddings": 64, "use_cache": False}


def ids_only(config: hf.PretrainedConfig) -> Case:
    return by_keyword(build(config), {"input_ids": TOKENS})


def waves(config: hf.PretrainedConfig) -> Case:
    return by_keyword(build(config), {"input_values": AUDIO})


def head(model: nn.Module, output: str, **sizes: int) -> Case:
    return by_keyword(model, {"pixel_values": IMAGE}, output, **sizes)


def depth_anything() -> Case:
    backbone = hf.Dinov2Config(
        image_size=28, patch_size=14, out_indices=[1, 2, 3, 4], reshape_hidden_states=False,
        **LAYERS | {"num_hidden_layers": 4},
    )  # fmt: skip
    sizes = {"reassemble_hidden_size": 16, "neck_hidden_sizes": [4] * 4, "fusion_hidden_size": 4, "head_hidden_size": 4}
    return head(
        hf.DepthAnythingForDepthEstimation(hf.DepthAnythingConfig(backbone_config=backbone, **sizes)), "predicted_depth"
    )


def encodec() -> Case:
    config = hf.EncodecConfig(hidden_size=8, num_filters=2, upsampling_ratios=[4, 2], num_lstm_layers=1)
    return Case(build(config).encoder, {"audio": ("batch", 1, "samples")})


def feature_pyramid() -> Case:
    stages = nn.ModuleList(nn.Conv2d(channels, 4, 3, 2, 1) for channels in (3, 4, 4))
    pyramid = torchvision.ops.FeaturePyramidNetwork([4] * 3, 4)

    def call(parts: Any, x: Tensor) -> Tensor:
        levels = {str(level): (x := stage(x)) for level, stage in enumerate(parts[0])}
        return torch.cat([level.flatten(2) for level in parts[1](levels).values()], 2)

    return Case(Call(nn.ModuleList([stages, pyramid]), call), {"image": IMAGE})


class Denoiser(nn.Module):
    """A diffusion UNet: group norms, attention over pixels and to a prompt, and doubling by interpolation."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.down, self.last = nn.Conv2d(3, 16, 3, 4, 1), nn.Conv2d(16, 16, 3, 2), nn.Conv2d(32, 3, 1)
        self.norm, self.attention = nn.GroupNorm(4, 16), nn.MultiheadAttention(16, 2, batch_first=True)

    def forward(self, x: Tensor, prompt: Tensor) -> Tensor:
        skip = self.first(x)
        x = self.norm(self.down(F.pad(skip, (0, 1, 0, 1))))
        pixels = x.flatten(2).transpose(1, 2)
        x = x + self.attention(pixels, prompt, prompt)[0].transpose(1, 2).reshape(x.shape)
        return self.last(torch.cat([F.interpolate(x, scale_factor=2.0), skip], 1))


class Reader(nn.Module):
    """Reads a line of text: its height must pool down to 1."""

    def __init__(self) -> None:
        super().__init__()
        self.convs = nn.Sequential(
            nn.Conv2d(3, 4, 3, 2, 1), nn.MaxPool2d((4, 2), (4, 1), (0, 1)), nn.Conv2d(4, 4, (4, 2), 4)
        )
        self.rnn = nn.GRU(8, 4, bidirectional=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.rnn(self.convs(x).flatten(1, 2).permute(2, 0, 1))[0].log_softmax(2)


class Anchors(nn.Module):
    """A YOLO head: focus slices, a grid of offsets, and boxes that are split and joined."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(12, 18, 3, 4, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv(torch.cat([x[..., row::2, column::2] for row in (0, 1) for column in (0, 1)], 1))
        batch, _, height, width = x.shape
        x = x.view(batch, 3, 6, height, width).permute(0, 1, 3, 4, 2)
        rows, columns = (torch.arange(size, dtype=x.dtype) + 0.5 for size in (height, width))
        grid = torch.stack(torch.meshgrid(rows, columns, indexing="ij"), 2).expand(1, 3, height, width, 2)
        centre, size, rest = x.sigmoid().split((2, 2, 2), 4)
        return torch.cat((centre + grid, size**2, rest), 4).view(batch, -1, 6)


class Padder(nn.Module):
    """The first UNet's way to join: pad by the difference, and halve by a float."""

    def forward(self, x: Tensor) -> Tensor:
        small = F.interpolate(F.avg_pool2d(x, 2), scale_factor=2.0, mode="bilinear", align_corners=True)
        rows, columns = x.size(2) - small.size(2), x.size(3) - small.size(3)
        x = x + F.pad(small, [columns // 2, columns - columns // 2, rows // 2, rows - rows // 2])
        x = F.interpolate(x, scale_factor=0.5, recompute_scale_factor=True)
        return F.pad(x, (1, 1, 1, 1), mode="circular").flip(2).repeat(1, 1, 2, 1)[:, :, -8:]


class Chunker(nn.Module):
    """Attention within chunks, with Transformer-XL's shift of relative positions."""

    def forward(self, x: Tensor) -> Tensor:
        batch, length, width = x.shape
        chunks = F.pad(x, (0, 0, 0, -length % 4)).view(batch, -1, 4, width)
        x = (chunks @ chunks.transpose(2, 3) @ chunks).flatten(1, 2)[:, :length]
        scores = F.pad(torch.einsum("bic,bjc->bij", x, x), (1, 0)).view(batch, length + 1, length)[:, 1:]
        return (scores.tril() @ x)[torch.arange(batch), -1]


RARER: dict[str, Callable[[], Case]] = {
    "albert": lambda: text(hf.AlbertConfig(embedding_size=8, **SHORT), "sdpa"),
    "mobilebert": lambda: text(hf.MobileBertConfig(embedding_size=8, intra_bottleneck_size=8, **SHORT)),
    "roformer": lambda: text(hf.RoFormerConfig(**SHORT)),
    "esm": lambda: text(hf.EsmConfig(position_embedding_type="rotary", pad_token_id=1, **SHORT)),
    "squeezebert": lambda: text(hf.SqueezeBertConfig(embedding_size=16, **SHORT)),
    "xlm": lambda: text(hf.XLMConfig(vocab_size=64, emb_dim=16, n_layers=1, n_heads=2, max_position_embeddings=64)),
    "xlnet": lambda: text(hf.XLNetConfig(vocab_size=64, d_model=16, n_layer=1, n_head=2, d_inner=32)),
    "funnel": lambda: text(hf.FunnelConfig(
        vocab_size=64, block_sizes=[1, 1], d_model=16, n_head=2, d_head=8, d_inner=32, architectures=["FunnelModel"]
    )),
    "longt5": lambda: by_keyword(
        build(hf.LongT5Config(local_radius=3, **T5)).encoder, {"input_ids": TOKENS, "attention_mask": TOKENS}
    ),
    "marian": lambda: cross_decoder(build(hf.MarianConfig(**SEQ2SEQ)).decoder),
    "m2m100": lambda: cross_decoder(build(hf.M2M100Config(**SEQ2SEQ)).decoder),
    "neox": lambda: decoder(hf.GPTNeoXConfig(**CAUSAL), 2, "sdpa"),
    "bigcode": lambda: decoder(hf.GPTBigCodeConfig(**CAUSAL), 1),
    "codegen": lambda: decoder(
        hf.CodeGenConfig(rotary_dim=4, **CAUSAL | {"hidden_size": 32, "num_attention_heads": 4}), 4
    ),
    "mpt": lambda: decoder(hf.MptConfig(vocab_size=64, d_model=16, n_heads=2, n_layers=1, max_seq_len=64), 2),
    "phi3": lambda: decoder(hf.Phi3Config(**GROUPED), 1),
    "xglm": lambda: decoder(hf.XGLMConfig(ffn_dim=32, **CAUSAL), 2),
    "gpt": lambda: ids_only(hf.OpenAIGPTConfig(**SHORT)),
    "hubert": lambda: waves(hf.HubertConfig(**WAVES)),
    "wavlm": lambda: waves(hf.WavLMConfig(**WAVES)),
    "sew": lambda: waves(hf.SEWConfig(**WAVES)),
    "encodec": encodec,
    "speech2text": lambda: by_keyword(
        build(hf.Speech2TextConfig(conv_channels=8, input_feat_per_channel=16, **SEQ2SEQ)).encoder,
        {"input_features": SOURCE},
    ),
    "ast": lambda: by_keyword(
        build(hf.ASTConfig(max_length=100, num_mel_bins=16, **LAYERS)), {"input_values": ("batch", "frames", 16)}
    ),
    "siglip": lambda: vision(hf.SiglipVisionConfig(**PATCHES), height=32, width=32),
    "swinv2": lambda: vision(hf.Swinv2Config(embed_dim=8, depths=[2, 1], num_heads=[1, 2], window_size=4), height=60),
    "poolformer": lambda: vision(hf.PoolFormerConfig(**FOUR)),
    "pvt": lambda: vision(hf.PvtV2Config(num_attention_heads=[1] * 4, **FOUR)),
    "focalnet": lambda: vision(hf.FocalNetConfig(embed_dim=4, hidden_sizes=[4, 8], depths=[1, 1]), height=62),
    "bit": lambda: vision(hf.BitConfig(embedding_size=8, num_groups=2, global_padding="SAME", **FOUR)),
    "vitdet": lambda: vision(hf.VitDetConfig(
        pretrain_image_size=32, window_size=3, window_block_indices=[0], use_relative_position_embeddings=True,
        **PATCHES,
    )),
    "glpn": lambda: head(
        hf.GLPNForDepthEstimation(hf.GLPNConfig(num_attention_heads=[1] * 4, decoder_hidden_size=8, **FOUR)),
        "predicted_depth",
    ),
    "depth_anything": depth_anything,
    "shufflenet": lambda: Case(torchvision.models.ShuffleNetV2([1, 2, 1], [4, 8, 8, 8, 8], 4), {"image": IMAGE}),
    "densenet": lambda: Case(torchvision.models.DenseNet(2, (1, 1, 1), 4, num_classes=4), {"image": IMAGE}),
    "nfnet": lambda: from_timm("test_nfnet"),
    "pyramid": feature_pyramid,
    "denoiser": lambda: Case(Denoiser(), {"image": IMAGE, "prompt": SOURCE}),
    "reader": lambda: Case(Reader(), {"image": IMAGE}),
    "anchors": lambda: Case(Anchors(), {"image": IMAGE}),
    "padder": lambda: Case(Padder(), {"image": IMAGE}, {"height": 61, "width": 91}),
    "chunker": lambda: Case(Chunker(), {"x": (*TOKENS, 8)}),
}  # fmt: skip
