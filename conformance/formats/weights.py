"""Compares the weights that `fit` reports with those that transformers and PyTorch hold once they have loaded them."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
import transformers
from command import expect, run
from modules import Function, tied
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.testing._internal.two_tensor import TwoTensor

TIES = Path(__file__).parents[2] / "src/formats/safetensors/ties.rs"
SIZES = {"vocab_size": 64, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
SIZES |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "max_position_embeddings": 16}
STACKS = {"decoder_layers": 1, "decoder_attention_heads": 2, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16}
HEADS = {"num_key_value_heads": 2, "head_dim": 8}
EXPERTS = {"n_routed_experts": 8, "moe_intermediate_size": 8, "first_k_dense_replace": 0}
# The class, and the settings that it needs beside the sizes.
MODELS: dict[str, dict[str, Any]] = {
    "LlamaForCausalLM": HEADS,
    "GemmaForCausalLM": HEADS,
    "GPT2LMHeadModel": {},
    "OPTForCausalLM": {"ffn_dim": 16},
    "BertForMaskedLM": {},
    "RobertaForMaskedLM": {},
    "BartForConditionalGeneration": STACKS,
    "T5ForConditionalGeneration": {"d_ff": 16, "d_kv": 8, "num_decoder_layers": 1},
    "GptOssForCausalLM": HEADS | {"num_local_experts": 4},
    "Glm4MoeForCausalLM": HEADS | EXPERTS,
}
# What a pickle holds beside its tensors' data.
PICKLE_BYTES = 4096


def reported(path: Path, *flags: str) -> int:
    """`fit` gives the weights also where it fails for want of a known cache."""
    return int(run("fit", path, "--memory", "1TiB", *flags)[1]["weights"])


def held(tensors: Iterable[Tensor]) -> int:
    return sum({tensor.data_ptr(): tensor.nbytes for tensor in tensors}.values())


def check_model(folder: Path, name: str, settings: dict[str, Any]) -> int:
    """Stores every weight under all of its names, and loads that in several ways. Gives the number of ways."""
    model_class = getattr(transformers, name)
    config = model_class.config_class(**SIZES, **settings, tie_word_embeddings=True)
    model = model_class(config)
    equal = {key: tensor.half().contiguous().clone() for key, tensor in model.state_dict().items()}
    unequal = {key: torch.rand_like(tensor) for key, tensor in equal.items()}
    unstated = json.loads(config.to_json_string()) | {"dtype": "float16"}
    del unstated["tie_word_embeddings"]
    ways: list[tuple[dict[str, Tensor], dict[str, Any], str]] = [
        (equal, {}, "auto"),
        (equal, {"tie_word_embeddings": False}, "auto"),
        (equal, {"tie_word_embeddings": True, "dtype": "float32"}, "auto"),
        (unequal, {"tie_word_embeddings": True}, "auto"),
        (equal, {"dtype": "float32"}, "bfloat16"),
        (equal, {}, "float32"),
    ]
    for number, (tensors, changes, dtype) in enumerate(ways):
        saved = folder / f"{name}{number}"
        saved.mkdir()
        save_file(tensors, saved / "model.safetensors")
        (saved / "config.json").write_text(json.dumps(unstated | changes))
        loaded = model_class.from_pretrained(saved, dtype=dtype)
        flags = [] if dtype == "auto" else ["--dtype", dtype]
        expect(f"{name} with {changes} as {dtype}", reported(saved, *flags), held(loaded.state_dict().values()))
    return len(ways)


def check_defaults() -> int:
    """Gives the number of kinds that the lists name."""
    lists: dict[str, dict[str, Any]] = {
        "TIED_BY_DEFAULT": {},
        "ALWAYS_TIED": {"tie_word_embeddings": False},
        "TIED_BY_TEXT_PART": {"tie_word_embeddings": False, "text_config": {"tie_word_embeddings": True}},
    }
    count = 0
    for name, settings in lists.items():
        (listed,) = re.findall(rf"const {name}: [^=]+=([^;]+);", TIES.read_text())
        for kind in re.findall(r'"(.+?)"', listed):
            config = transformers.AutoConfig.for_model(kind, **json.loads(json.dumps(settings)))
            expect(f"{kind}, of {name}, ties", config.tie_word_embeddings, True)
            count += 1
    return count


def check_programs(path: Path) -> None:
    def save(module: nn.Module, example: Tensor) -> None:
        torch.export.save(torch.export.export(module, (example,)), path)

    def with_unused() -> nn.Module:
        return Function(lambda x, used, unused: used(x), nn.Linear(3, 3), nn.Linear(3, 3))

    for build in (tied, with_unused):
        with torch.device("meta"):
            save(build(), torch.ones(2, 3))
        expect(f"{build.__name__} on the meta device", reported(path), held(build().state_dict().values()))

    layer = nn.Linear(64, 64, bias=False)
    layer.weight = nn.Parameter(TwoTensor(torch.ones(64, 64), torch.ones(64, 64)))
    save(layer, torch.ones(2, 64))
    weight: Any = torch.export.load(path).state_dict["weight"]
    excess = reported(path) - held([weight.a, weight.b])
    expect(f"a tensor subclass is counted, with {excess} bytes more", 0 <= excess <= PICKLE_BYTES, True)


def check(scratch: Path) -> str:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.manual_seed(1)
    loads = sum(check_model(scratch, name, settings) for name, settings in MODELS.items())
    check_programs(scratch / "model.pt2")
    return f"{loads} loads of {len(MODELS)} kinds of checkpoint, and the ties of {check_defaults()} kinds of config"
