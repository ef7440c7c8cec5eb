"""More tiny random models: one for each family of `transformers` and `timm` that shapes its tensors in its own way."""

from collections.abc import Callable
from typing import Any

import timm
import torch
import torch.nn.functional as F
import transformers as hf
from architectures import (
    IMAGE,
    LAYERS,
    TEXT,
    TOKENS,
    Call,
    Case,
    Dims,
    build,
    by_keyword,
    decoder,
    resnet_config,
    t5,
    text,
    vision,
)
from torch import Tensor, nn

SOURCE: Dims = ("batch", "source", 16)
AUDIO: Dims = ("batch", "samples")
CAUSAL = TEXT | {"max_position_embeddings": 64, "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 1}
GROUPED = CAUSAL | {"num_key_value_heads": 1, "head_dim": 8}
TWO_STACKS = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
TWO_STACKS |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
WAVES = LAYERS | {"conv_dim": (8, 8, 8), "conv_stride": (5, 2, 2), "conv_kernel": (10, 3, 2)}
WAVES |= {"num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2}
PATCHES = LAYERS | {"image_size": 32, "patch_size": 8}


def cross_decoder(model: nn.Module) -> Case:
    return by_keyword(model, {"input_ids": TOKENS, "encoder_hidden_states": SOURCE})


def clip() -> Case:
    model = build(hf.CLIPConfig(text_config=CAUSAL, vision_config=PATCHES, projection_dim=8))
    inputs: dict[str, Dims] = {"input_ids": TOKENS, "pixel_values": ("images", 3, 32, 32), "attention_mask": TOKENS}
    return by_keyword(model, inputs, "logits_per_image", images=3)


def detr() -> Case:
    backbone = resnet_config(out_features=["stage4"])
    return vision(hf.DetrConfig(backbone_config=backbone, num_queries=5, **TWO_STACKS))


def segformer() -> Case:
    config = hf.SegformerConfig(
        depths=[1] * 4, hidden_sizes=[8] * 4, num_attention_heads=[1, 1, 2, 2], decoder_hidden_size=8
    )
    return by_keyword(hf.SegformerForSemanticSegmentation(config), {"pixel_values": IMAGE}, "logits")


def whisper_decoder() -> Case:
    ids = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"], 0)
    return cross_decoder(build(hf.WhisperConfig(vocab_size=64, max_target_positions=48, **ids, **TWO_STACKS)).decoder)


def from_timm(name: str, **arguments: Any) -> Case:
    return Case(timm.create_model(name, num_classes=4, **arguments), {"image": IMAGE})


class Translator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = nn.Transformer(16, 2, 1, 1, 32, batch_first=True)
        self.positions, self.gru = nn.Parameter(torch.zeros(1, 40, 16)), nn.GRU(16, 16, batch_first=True)

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        mask = torch.ones(target.size(1), target.size(1)).triu(1).bool()
        target = target + self.positions[:, : target.size(1)]
        return self.model(self.gru(source)[0], target, tgt_mask=mask, tgt_is_causal=True)


class Vocoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.up = nn.Conv1d(8, 8, 7, padding=3, padding_mode="reflect"), nn.ConvTranspose1d(8, 4, 8, 4, 2)
        self.dilated = nn.Conv1d(4, 8, 3, dilation=3, padding=3)

    def forward(self, x: Tensor) -> Tensor:
        x = F.glu(self.dilated(self.up(self.first(x))), 1)
        x = F.pad(x, (0, (3 - x.size(2) % 3) % 3)).view(x.size(0), 4, -1, 3)
        return F.avg_pool1d(x.flatten(2).repeat_interleave(2, dim=2), 4, 2, 2)


class Warper(nn.Module):
    """Grids, patches, rolls and slices that are assigned to."""

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        rows, columns = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
        grid = torch.stack([columns / width, rows / height], -1).expand(x.size(0), -1, -1, -1)
        x = F.grid_sample(x, grid, align_corners=False).roll(2, 3)
        x[:, :, 1:-1] = x[:, :, 2:] * 2
        x = torch.cat([x[..., ::2, ::2], x[..., 1::2, 1::2]], 1)
        return F.unfold(x, 3, stride=2).chunk(2, 1)[0]


def interpolated(config: hf.PretrainedConfig) -> Case:
    return Case(Call(build(config), lambda m, x: m(x, interpolate_pos_encoding=True)[0]), {"pixel_values": IMAGE})


FAMILIES: dict[str, Callable[[], Case]] = {
    "roberta": lambda: text(hf.RobertaConfig(max_position_embeddings=66, **TEXT), "sdpa"),
    "distilbert": lambda: text(hf.DistilBertConfig(vocab_size=64, dim=16, n_layers=1, n_heads=2, hidden_dim=32)),
    "deberta": lambda: text(hf.DebertaV2Config(
        relative_attention=True, position_buckets=8, pos_att_type=["p2c", "c2p"], max_position_embeddings=64, **TEXT
    )),
    "mpnet": lambda: text(hf.MPNetConfig(**TEXT)),
    "modernbert": lambda: text(hf.ModernBertConfig(
        local_attention=8, cls_token_id=0, sep_token_id=0, **CAUSAL | {"num_hidden_layers": 2}
    ), "sdpa"),
    "convbert": lambda: text(hf.ConvBertConfig(embedding_size=16, max_position_embeddings=64, **TEXT)),
    "longformer": lambda: text(hf.LongformerConfig(attention_window=4, **TEXT)),
    "bart_decoder": lambda: cross_decoder(
        build(hf.BartConfig(vocab_size=64, max_position_embeddings=64, use_cache=False, **TWO_STACKS)).decoder
    ),
    "t5_decoder": lambda: cross_decoder(t5().decoder),
    "whisper_decoder": whisper_decoder,
    "opt": lambda: decoder(hf.OPTConfig(ffn_dim=32, word_embed_proj_dim=16, **CAUSAL), 2),
    "bloom": lambda: decoder(hf.BloomConfig(vocab_size=64, hidden_size=16, n_layer=1, n_head=2), 2),
    "gptj": lambda: decoder(hf.GPTJConfig(rotary_dim=4, **CAUSAL), 2),
    "gpt_neo": lambda: decoder(hf.GPTNeoConfig(
        vocab_size=64, hidden_size=16, num_layers=1, num_heads=2, attention_types=[[["local"], 1]], window_size=8,
        max_position_embeddings=64,
    ), 2),
    "falcon": lambda: decoder(hf.FalconConfig(**CAUSAL), 1, "sdpa"),
    "phi": lambda: decoder(hf.PhiConfig(**CAUSAL), 2, "sdpa"),
    "mistral": lambda: decoder(hf.MistralConfig(sliding_window=16, **GROUPED), 1),
    "qwen3": lambda: decoder(hf.Qwen3Config(**GROUPED), 1, "sdpa", "past_values"),
    "gemma2": lambda: decoder(hf.Gemma2Config(sliding_window=16, **GROUPED), 1),
    "mixtral": lambda: decoder(
        hf.MixtralConfig(num_local_experts=2, experts_implementation="batched_mm", **GROUPED), 1
    ),
    "clip": clip,
    "vit_resized": lambda: interpolated(hf.ViTConfig(**PATCHES)),
    "beit": lambda: vision(hf.BeitConfig(use_relative_position_bias=True, **PATCHES), height=32, width=32),
    "yolos": lambda: vision(hf.YolosConfig(image_size=[32, 48], patch_size=8, num_detection_tokens=4, **LAYERS)),
    "convnext": lambda: vision(hf.ConvNextConfig(hidden_sizes=[8] * 4, depths=[1] * 4)),
    "mobilenet": lambda: vision(hf.MobileNetV2Config(depth_multiplier=0.05, finegrained_output=False)),
    "mobilevit": lambda: vision(hf.MobileViTConfig(hidden_sizes=[8] * 3, neck_hidden_sizes=[8] * 7)),
    "segformer": segformer,
    "detr": detr,
    "swin2sr": lambda: vision(hf.Swin2SRConfig(embed_dim=8, depths=[2], num_heads=[2], window_size=4), height=32),
    "efficientnet": lambda: from_timm("test_efficientnet", pad_type="same"),
    "wav2vec2": lambda: by_keyword(build(hf.Wav2Vec2Config(**WAVES)), {"input_values": AUDIO}),
    "conformer": lambda: by_keyword(
        build(hf.Wav2Vec2ConformerConfig(max_source_positions=60, conv_depthwise_kernel_size=3, **WAVES)),
        {"input_values": AUDIO},
    ),
    "translator": lambda: Case(Translator(), {"source": SOURCE, "target": (*TOKENS, 16)}),
    "vocoder": lambda: Case(Vocoder(), {"mel": ("batch", 8, "frames")}),
    "warper": lambda: Case(Warper(), {"image": IMAGE}),
}  # fmt: skip
