"""Small transformers models with random weights, and an input for each."""

from collections.abc import Iterator
from typing import Any

import torch
import transformers

SIZES = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 1, "num_attention_heads": 4}
TEXT = SIZES | {"vocab_size": 99, "pad_token_id": 0}
DECODER = TEXT | {"num_key_value_heads": 2, "head_dim": 8}
GPT = {"n_embd": 32, "n_layer": 1, "n_head": 4, "vocab_size": 99}
SEQ2SEQ = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "vocab_size": 99, "pad_token_id": 0}
SEQ2SEQ |= {"encoder_attention_heads": 4, "decoder_attention_heads": 4, "encoder_ffn_dim": 48, "decoder_ffn_dim": 48}
VISION = SIZES | {"image_size": 32, "patch_size": 8}
STAGES = {"hidden_sizes": [8, 16, 24, 32], "depths": [1, 1, 1, 1]}
WAVE = SIZES | {"conv_dim": (8, 8), "conv_stride": (5, 2), "conv_kernel": (10, 3), "num_conv_pos_embeddings": 16}

# For each kind of input, the model types and their settings.
MODELS: dict[str, dict[str, dict[str, Any]]] = {
    "tokens": {
        **dict.fromkeys(["bert", "roberta", "electra", "albert", "mpnet", "deberta-v2", "roformer", "convbert"], TEXT),
        **dict.fromkeys(
            ["llama", "mistral", "qwen2", "qwen3", "gemma2", "phi3", "olmo2", "cohere", "mixtral"], DECODER
        ),
        **dict.fromkeys(["gpt_neox", "phi", "falcon", "bloom"], TEXT),
        "stablelm": DECODER,
        "gpt2": GPT,
        "gptj": GPT | {"rotary_dim": 4},
        "distilbert": {"dim": 32, "n_layers": 1, "n_heads": 4, "hidden_dim": 48, "vocab_size": 99},
        "opt": TEXT | {"ffn_dim": 48, "word_embed_proj_dim": 32},
    },
    "token pairs": {
        "t5": {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 1, "num_heads": 4, "vocab_size": 99},
        "bart": SEQ2SEQ,
    },
    "images": {
        **dict.fromkeys(["vit", "deit", "beit", "dinov2", "clip_vision_model", "siglip_vision_model"], VISION),
        **dict.fromkeys(["resnet", "convnext", "convnextv2", "poolformer"], STAGES),
        "swin": {"image_size": 32, "embed_dim": 8, "depths": [2, 1], "num_heads": [2, 2], "window_size": 4},
        "segformer": STAGES | {"num_attention_heads": [1, 2, 2, 4]},
        "mobilenet_v2": {"depth_multiplier": 0.25},
    },
    "waves": dict.fromkeys(["wav2vec2", "hubert", "wavlm", "data2vec-audio"], WAVE),
    "speech pairs": {"whisper": SEQ2SEQ | {"num_mel_bins": 8, "max_source_positions": 15}},
    "spectrograms": {"audio-spectrogram-transformer": SIZES | {"max_length": 40, "num_mel_bins": 32}},
}


def small_models() -> Iterator[tuple[torch.nn.Module, dict[str, torch.Tensor]]]:
    transformers.logging.set_verbosity_error()
    torch.manual_seed(1)
    ids = torch.randint(3, 90, (2, 7))
    inputs = {
        "tokens": {"input_ids": ids, "attention_mask": (torch.arange(7) < torch.tensor([[7], [5]])).long()},
        "token pairs": {"input_ids": ids, "decoder_input_ids": ids[:, :5].clone()},
        "images": {"pixel_values": torch.rand(2, 3, 32, 32)},
        "waves": {"input_values": torch.rand(2, 400), "attention_mask": torch.ones(2, 400, dtype=torch.long)},
        "speech pairs": {"input_features": torch.rand(2, 8, 30), "decoder_input_ids": ids},
        "spectrograms": {"input_values": torch.rand(2, 40, 32)},
    }
    for kind, models in MODELS.items():
        for model_type, settings in models.items():
            config = transformers.AutoConfig.for_model(model_type, **settings)
            config.use_cache = False
            yield transformers.AutoModel.from_config(config, attn_implementation="eager").eval(), inputs[kind]
