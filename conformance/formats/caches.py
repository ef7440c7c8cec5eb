"""Compares the cache that `fit` reports with the keys, values and states that transformers keeps, for each decoder."""

import json
import re
from pathlib import Path
from typing import Any

import gguf
import torch
import transformers
from command import expect, run
from gguf_files import finish
from torch.utils._pytree import tree_leaves

TABLE = Path(__file__).parents[2] / "src/engine/checkpoint/config/families.rs"
BATCH, LENGTHS, WINDOW = 2, (3, 20), 8
SIZES = {"num_hidden_layers": 6, "hidden_size": 768, "num_attention_heads": 4}
WINDOWS = {"sliding_window": WINDOW, "use_sliding_window": True, "max_window_layers": 3, "attention_chunk_size": WINDOW}
# Settings without which a kind does not run.
NEEDED: dict[str, dict[str, Any]] = {
    "deepseek_v2": {"num_experts_per_tok": 2},
    "falcon_h1": {"mamba_d_ssm": 64, "mamba_n_heads": 4, "mamba_chunk_size": 8},
    "gemma3n_text": {"num_kv_shared_layers": 1},
    "gemma4_text": {"layer_types": ["sliding_attention", "full_attention"] * 3, "num_kv_shared_layers": 2},
    "gpt_neo": {"attention_types": [[["global", "local"], 3]]},
    "granitemoehybrid": {"layer_types": ["linear_attention", "full_attention"] * 3},
    "helium": {"hidden_size": 512},
    "hunyuan_v1_dense": {"head_dim": 32},
    "hunyuan_v1_moe": {"head_dim": 32},
    "lfm2": {"full_attn_idxs": [1, 4]},
    "ministral": {"head_dim": 32},
    "qwen2_5_vl_text": {"hidden_size": 512},
    "qwen2_vl_text": {"hidden_size": 512},
}
VARIANTS: list[tuple[str, dict[str, Any]]] = [
    ("falcon", {"multi_query": False}),
    ("falcon", {"new_decoder_architecture": True, "num_kv_heads": 2}),
    ("gpt_bigcode", {"multi_query": False}),
    ("llama", {"head_dim": 40, "num_key_value_heads": 1}),
    ("llama", {"num_key_value_heads": None}),
    ("mistral", {"sliding_window": None}),
    ("gemma3_text", {"sliding_window_pattern": 3}),
    ("qwen2", {"use_sliding_window": False}),
    ("qwen3", {"layer_types": ["full_attention", "sliding_attention", "sliding_attention"] * 2}),
]
# transformers' kind, llama.cpp's, and the keys that its converter adds to the usual ones.
GGUF_KINDS: list[tuple[str, str, dict[str, int]]] = [
    ("llama", "llama", {}),
    ("qwen3", "qwen3", {"attention.key_length": 128, "attention.value_length": 128}),
    ("gemma2", "gemma2", {"attention.key_length": 256, "attention.value_length": 256}),
    ("gemma3_text", "gemma3", {"attention.key_length": 256, "attention.value_length": 256}),
    ("gpt_oss", "gpt-oss", {"attention.key_length": 64, "attention.value_length": 64}),
    ("cohere2", "cohere2", {}),
    ("deepseek_v3", "deepseek2", {"attention.kv_lora_rank": 512, "rope.dimension_count": 64}),
]


def small(kind: str, changes: dict[str, Any]) -> dict[str, Any]:
    """A config that states little, so that defaults count, under the names that this kind uses."""
    default = transformers.AutoConfig.for_model(kind)
    settings = SIZES | {key: value for key, value in WINDOWS.items() if hasattr(default, key)}
    if hasattr(default, "num_key_value_heads") and kind not in ("falcon", "gpt_bigcode"):
        settings["num_key_value_heads"] = 4 if hasattr(default, "kv_lora_rank") else 2
    settings = {default.attribute_map.get(key, key): value for key, value in settings.items()}
    return {"model_type": kind, "dtype": "bfloat16", **settings, **NEEDED.get(kind, {}), **changes}


def layer_bytes(layer: Any) -> int:
    kept = [getattr(layer, name, None) for name in ("keys", "values", "conv_states", "recurrent_states")]
    return sum(tensor.nbytes for tensor in tree_leaves(kept) if tensor is not None)


def cached_bytes(config: Any) -> list[int]:
    with torch.device("meta"), torch.no_grad():
        model = transformers.AutoModel.from_config(config.get_text_config(), dtype=torch.bfloat16).eval()
        # The default way to run experts reads the data, and the meta device has none.
        if hasattr(config, "num_experts_per_tok") or hasattr(config, "moe_topk"):
            model.set_experts_implementation("batched_mm")
        outputs = (model(torch.zeros(BATCH, length, dtype=torch.long), use_cache=True) for length in LENGTHS)
        return [sum(map(layer_bytes, output.past_key_values.layers)) for output in outputs]


def reported_bytes(path: Path) -> list[int]:
    bindings = (["--bind", f"batch={BATCH}", "--bind", f"seq={length}"] for length in LENGTHS)
    return [run("fit", path, "--runtime", "ideal", "--memory", "1PiB", *flags)[1]["cache"] for flags in bindings]


def loaded(folder: Path, settings: dict[str, Any]) -> Any:
    (folder / "config.json").write_text(json.dumps(settings))
    return transformers.AutoConfig.from_pretrained(folder)


def check_config(folder: Path, settings: dict[str, Any]) -> None:
    """As it is given, and as transformers saves it again, with all that it worked out."""
    config = loaded(folder, settings)
    expected = cached_bytes(config)
    expect(f"the cache of {settings}", reported_bytes(folder), expected)
    config.save_pretrained(folder)
    expect(f"the cache of {settings}, saved", reported_bytes(folder), expected)


def formula(folder: Path) -> str:
    text = run("fit", folder, "--runtime", "ideal", "--memory", "1PiB")[1]["formula"]
    expect(f"the cache of {(folder / 'config.json').read_text()} is known", text is not None, True)
    return str(text)


def check_defaults(folder: Path, kind: str) -> None:
    """A config that states nothing means the same as one that states every default."""
    config = loaded(folder, {"model_type": kind, "dtype": "bfloat16"})
    implied = formula(folder)
    config.save_pretrained(folder)
    expect(f"the defaults of {kind}", formula(folder), implied)


def check_gguf(folder: Path, kind: str, architecture: str, keys: dict[str, int]) -> None:
    config = loaded(folder, small(kind, {"use_sliding_window": False}))
    writer = gguf.GGUFWriter(folder / "model.gguf", architecture)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    if getattr(config, "sliding_window", None):
        writer.add_sliding_window(config.sliding_window)
    for key, value in keys.items():
        writer.add_uint32(f"{architecture}.{key}", value)
    finish(writer)
    expect(f"the cache of a GGUF {architecture}", reported_bytes(folder / "model.gguf"), cached_bytes(config))


def check(scratch: Path) -> str:
    transformers.logging.set_verbosity_error()
    # Mamba has no heads to size. `.ci/transformers` checks its state.
    listed = re.findall(r"^    \(&\[(.*?)\],\s+Decoder,", TABLE.read_text(), re.MULTILINE)
    rows = [kind for row in listed for kind in json.loads(f"[{row}]") if "mamba" not in kind]
    expect("the table of kinds was found", len(rows) > 50, True)
    for kind in rows:
        check_config(scratch, small(kind, {}))
        if kind != "deepseek_v2":
            check_defaults(scratch, kind)
    for kind, changes in VARIANTS:
        check_config(scratch, small(kind, changes))
    for whole, part in [("llava", "mistral"), ("gemma3", "gemma3_text"), ("paligemma", "gemma2")]:
        check_config(scratch, {"model_type": whole, "dtype": "bfloat16", "text_config": small(part, {})})
    for kind, architecture, keys in GGUF_KINDS:
        check_gguf(scratch, kind, architecture, keys)
    return f"{len(rows)} kinds of config.json and {len(GGUF_KINDS)} of GGUF"
