"""Draws a model of each family that tensormeta lists, with random sizes and switches, and requests for it."""

import json
import random
import re
from pathlib import Path
from typing import Any

Json = dict[str, Any]

SOURCES = Path(__file__).parents[2] / "src/engine/checkpoint/config"
DEFAULTS = {row["model_type"]: row for row in map(json.loads, (SOURCES / "defaults.jsonl").read_text().splitlines())}
_ROWS = re.findall(r"^    \(&\[(.*?)\],", (SOURCES / "families.rs").read_text(), re.MULTILINE)
FAMILIES = sorted(name for row in _ROWS for name in json.loads(f"[{row}]"))
# The text part of each multimodal model.
MULTIMODAL = dict(re.findall(r'\("(\w+)", "(\w+)"\)', (SOURCES / "families.rs").read_text()))
# These text parts have no class of their own that generates.
KINDS = sorted({*FAMILIES, *MULTIMODAL} - {part for part in MULTIMODAL.values() if "vl" in part})

HEADS = ["encoder", "encoder", "masked", "sequence", "tokens", "span"]
TASKS = {
    **{kind: HEADS for kind in ["albert", "bert", "camembert", "deberta-v2", "distilbert", "electra"]},
    **{kind: HEADS for kind in ["modernbert", "mpnet", "roberta", "xlm-roberta"]},
    **{kind: ["decoder"] * 4 + ["encoder", "sequence", "tokens"] for kind in ["llama", "qwen3", "gpt2"]},
    **{kind: ["seq2seq"] * 3 + ["text_encoder"] for kind in ["mt5", "t5"]},
    **{kind: ["seq2seq"] * 3 + ["sequence"] for kind in ["bart", "mbart"]},
    **{kind: ["multimodal"] for kind in [*MULTIMODAL, "mistral4"]},
    "gemma3_text": ["decoder", "encoder"],
    "vit": ["encoder", "image"],
    "whisper": ["speech"],
}
SWITCHES = re.findall(
    r"\w+",
    """
    alibi attention_bias attention_k_eq_v attention_out_bias bias conv_bias do_layer_norm_before enable_bias
    enable_moe_block lm_head_bias mamba_conv_bias mamba_rms_norm mlp_bias multi_query new_decoder_architecture norm_bias
    parallel_attn qk_layernorm qkv_bias residual_in_fp32 tie_word_embeddings use_bias use_conv_bias use_double_wide_mlp
    use_parallel_residual use_qk_norm use_qkv_bias use_sliding_window
    """,
)
# Those whose heads need not add up to the hidden size.
FREE_HEADS = ["gemma", "gemma2", "gemma3_text", "gpt_oss", "llama", "mistral", "qwen3", "qwen3_next", "seed_oss", "t5"]
SMALL_TOWER = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "depth": 1}


def sizes(rng: random.Random, kind: str, is_tiny: bool) -> Json:
    """A value for each size that any family has. Few layers leave most of the memory to the activations."""

    def pick(tiny: Any, *real: Any) -> Any:
        return tiny if is_tiny else rng.choice(real)

    heads, head_size = pick(4, 8, 12, 16, 32), pick(16, 64, 64, 128)
    heads = min(heads, 2048 // head_size)
    hidden = heads * head_size
    if kind in FREE_HEADS:
        head_size = pick(8, head_size, 128, 256)
    layers = rng.choice([4, 5] if "gemma3n" in kind or "gemma4" in kind else [2, 3, 4])
    mlp, experts = hidden * rng.choice([5, 6, 7, 8, 12]) // 2, pick(4, 8, 16, 32)
    if hidden > 1536:
        experts = min(experts, 8)
    expert_mlp, state, context = hidden * rng.choice([1, 2, 3]) // 4, pick(8, 64, 128), pick(24, 4200)
    values = {
        "num_hidden_layers n_layer n_layers num_layers encoder_layers": layers,
        "decoder_layers num_decoder_layers": rng.choice([1, layers]),
        "hidden_size n_embd d_model dim": hidden,
        "num_attention_heads n_head n_heads num_heads attention_heads": heads,
        "encoder_attention_heads decoder_attention_heads": heads,
        "num_key_value_heads num_kv_heads": heads // rng.choice([1, 2, 2 if heads < 16 else 8]),
        "head_dim d_kv": head_size,
        "intermediate_size n_inner ffn_dim dff ffn_hidden_size hidden_dim d_ff intermediate_size_mlp": mlp,
        "encoder_ffn_dim decoder_ffn_dim": mlp,
        "vocab_size vocab_size_per_layer_input": pick(96, 32000, 50304, 128256),
        "max_position_embeddings n_positions max_seq_len": context,
        "sliding_window attention_chunk_size": pick(8, 128, 512, 1024),
        "max_window_layers": 1,
        "num_local_experts num_experts n_routed_experts moe_num_experts": experts,
        "num_experts_per_tok moe_k moe_topk top_k_experts": 2 if kind == "phimoe" else pick(2, 1, 2, 4, 8),
        "moe_intermediate_size": expert_mlp,
        "shared_expert_intermediate_size shared_intermediate_size": rng.choice([expert_mlp, 2 * hidden]),
        "n_shared_experts num_shared_experts moe_num_shared_experts": rng.choice([1, 2]),
        "first_k_dense_replace num_dense_layers moe_layer_start_index": rng.choice([0, 1]),
        "decoder_sparse_step interleave_moe_layer_step": rng.choice([1, 1, 2]),
        "kv_lora_rank": pick(16, 256, 512),
        "q_lora_rank": rng.choice([None, hidden // 2]),
        "v_head_dim": pick(16, 128, 192),
        "qk_nope_head_dim": pick(16, 64, 128),
        "linear_num_key_heads": pick(2, 8, 16),
        "linear_num_value_heads": pick(4, 16, 32),
        "linear_key_head_dim linear_value_head_dim": state,
        "mamba_chunk_size chunk_size": pick(8, 64, 128, 256),
        "mamba_n_heads": 2 * heads,
        "mamba_n_groups n_groups": rng.choice([1, 2]),
        "mamba_d_ssm": hidden,
        "mamba_d_state state_size": 16 if kind in ("jamba", "mamba", "falcon_mamba") else state,
        "attn_layer_period no_rope_layer_interval": 2,
        "attn_layer_offset": rng.choice([0, 1]),
        "hidden_size_per_layer_input": pick(8, 128, 256),
        "word_embed_proj_dim embedding_size": rng.choice([hidden, hidden // 2]),
        "feed_forward_proj": rng.choice(["relu", "gated-gelu"]),
        "image_size": pick(32, 224, 384),
        "num_mel_bins": rng.choice([80, 128]),
        "max_source_positions": pick(12, 1500),
        "max_target_positions": pick(24, 448),
        "pad_token_id": 1,
    }
    return {key: value for keys, value in values.items() for key in keys.split()}


def particulars(rng: random.Random, kind: str, config: Json, drawn: Json) -> Json:
    """What a family needs beside its sizes in order to run, and patterns that give a few layers every kind."""
    layers, hidden, heads, head_size = (drawn[key] for key in ["n_layer", "dim", "n_head", "head_dim"])
    alternating = [["sliding_attention", "full_attention"][index % 2] for index in range(layers)]
    if "vl" in kind or "qwen3_5" in kind:
        turning = head_size // (8 if "qwen3_5" in kind else 2)
        sections = [turning - 2 * (turning // 4), turning // 4, turning // 4]
        config["rope_parameters"] = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": sections}
    if "kv_lora_rank" in config:
        return {"num_key_value_heads": heads, "n_group": 1, "topk_group": 1}
    if "linear_num_key_heads" in config:
        return {"full_attention_interval": rng.choice([2, layers])}
    if kind in ("gemma3n_text", "gemma4_text"):
        kinds = [*alternating[:-1], "full_attention"]
        return {"layer_types": kinds, "num_kv_shared_layers": rng.choice([0, 2]), "global_head_dim": 2 * head_size}
    if kind in ("afmoe", "cohere2", "exaone4", "gemma3_text", "ministral", "olmo3"):
        return {"layer_types": alternating}
    if kind == "deberta-v2":
        relative = {"relative_attention": True, "position_buckets": rng.choice([-1, 8, 256]), "pos_att_type": "p2c|c2p"}
        return relative | {"position_biased_input": False, "share_att_key": True, "norm_rel_ebd": "layer_norm"}
    if kind == "falcon" and config["new_decoder_architecture"]:
        return {"parallel_attn": True}
    return {
        "albert": {"num_hidden_groups": min(layers - 1, 2)},
        "codegen": {"rotary_dim": head_size // 2},
        "falcon": {"num_kv_heads": heads},
        "gpt_neo": {"attention_types": [[["global"], layers]]},
        "gptj": {"rotary_dim": head_size // 2},
        "granitemoehybrid": {"layer_types": [kind.replace("sliding", "linear") for kind in alternating]},
        "lfm2": {"full_attn_idxs": [rng.randrange(layers)]},
        "llama4_text": {"intermediate_size": hidden, "num_local_experts": 8, "num_experts_per_tok": 1},
        "mamba2": {"num_heads": 2 * heads, "head_dim": hidden // heads},
        "mpt": {"use_cache": True},
    }.get(kind, {})


def text_config(rng: random.Random, kind: str, is_tiny: bool) -> Json:
    declared, drawn = DEFAULTS[kind], sizes(rng, kind, is_tiny)
    config = {key: value for key, value in drawn.items() if key in declared}
    if "kv_lora_rank" in config:
        config.pop("head_dim", None)
    if declared.get("sliding_window", 0) is None and rng.random() < 0.5:
        del config["sliding_window"]
    if "moe_intermediate_size" not in config and "num_experts_per_tok" in config:
        config["intermediate_size"] //= 2
    config |= {key: declared[key] != (rng.random() < 0.3) for key in SWITCHES if key in declared}
    config |= {"bos_token_id": 3, "eos_token_id": 2, "decoder_start_token_id": 3}
    return config | particulars(rng, kind, config, drawn)


def requests_for(rng: random.Random, kind: str, task: str, config: Json) -> list[Json]:
    # Mamba takes a step of Python for each token.
    longest = 48 if kind in ("falcon_mamba", "jamba", "mamba") else 1024 if task != "decoder" else 4096
    shapes = [(1, rng.randint(longest // 8, longest)), (rng.randint(2, 6), rng.randint(longest // 8, longest // 2))]
    shapes.append((rng.choice([16, 32, 64]), rng.randint(16, min(longest, 256))))
    requests = [{"batch": batch, "seq": seq, "padded": batch > 1} for batch, seq in rng.sample(shapes, 2)]
    if task in ("decoder", "seq2seq") and rng.random() < 0.2:
        requests.append({"batch": rng.choice([8, 128]), "seq": 14, "new": 10, "padded": True})
    if "mamba_chunk_size" in config or "chunk_size" in config:
        # Each sequence takes a whole chunk, which is gigabytes for a large batch.
        return [request | {"batch": min(request["batch"], 16)} for request in requests]
    if task == "speech":
        frames = 2 * config["max_source_positions"]
        return [request | {"batch": min(request["batch"], 8), "seq": frames} for request in requests]
    return requests


def draw(seed: int, kind: str, is_tiny: bool = False) -> Json:
    """An entry for the tracer or the recorder. A tiny one is small enough to really run."""
    rng = random.Random(f"{seed} {kind}")
    task = rng.choice(TASKS.get(kind, ["decoder"]))
    config = text_config(rng, MULTIMODAL.get(kind, kind), is_tiny)
    requests = requests_for(rng, MULTIMODAL.get(kind, kind), task, config)
    if kind in MULTIMODAL:
        tower = {} if kind == "gemma3n" else {"vision_config": SMALL_TOWER | {"num_heads": 2}}
        config = {"text_config": config | {"model_type": MULTIMODAL[kind]}, **tower}
    if kind == "gemma3_text" and task == "encoder":
        config["use_bidirectional_attention"] = True
    if task in ("sequence", "tokens", "image"):
        config["num_labels"] = rng.randint(1, 20)
    dtype = "float32" if is_tiny else rng.choice(["bfloat16", "bfloat16", "float16", "float32"])
    return {
        "name": f"{kind}-{seed}",
        "model_type": kind,
        "task": task,
        "dtype": dtype,
        "config": config,
        "requests": requests,
    }
