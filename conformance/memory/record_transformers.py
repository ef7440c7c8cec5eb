"""Records what transformers really allocates on a CUDA device, for models of real sizes with random weights.

    python record_transformers.py transformers-models.json out.jsonl [first [last]]

Each line of the output is one model: its config, its tensors, and the allocator's figures for each request.
`check_transformers.py --replay out.jsonl` compares `fit` with them.
"""

import gc
import json
import sys
from pathlib import Path
from typing import Any

import torch
import transformers

Json = dict[str, Any]

# The class that loads each task's model.
CLASSES = {
    "decoder": "AutoModelForCausalLM",
    "multimodal": "AutoModelForImageTextToText",
    "seq2seq": "AutoModelForSeq2SeqLM",
    "speech": "AutoModelForSpeechSeq2Seq",
    "encoder": "AutoModel",
    "text_encoder": "AutoModelForTextEncoding",
    "masked": "AutoModelForMaskedLM",
    "sequence": "AutoModelForSequenceClassification",
    "tokens": "AutoModelForTokenClassification",
    "span": "AutoModelForQuestionAnswering",
    "image": "AutoModelForImageClassification",
}
# Those whose output follows their input in one sequence, and all that generate.
CONTINUING = ("decoder", "multimodal")
GENERATING = (*CONTINUING, "seq2seq", "speech")
NEW_TOKENS = 2


def build(entry: Json, device: str) -> Any:
    config = transformers.AutoConfig.for_model(entry["model_type"], **json.loads(json.dumps(entry["config"])))
    with torch.device(device):
        loader = getattr(transformers, CLASSES[entry["task"]])
        model = loader.from_config(config, dtype=getattr(torch, entry.get("dtype", "bfloat16")))
    model.config.architectures = [type(model).__name__]
    return model.eval()


def inputs_for(model: Any, task: str, batch: int, length: int, is_padded: bool) -> Json:
    """With `is_padded`, the first row is half padding, as in a real batch."""
    config, device = model.config, model.device
    if model.main_input_name == "pixel_values":
        return {"pixel_values": torch.zeros(batch, 3, config.image_size, config.image_size, device=device)}
    if model.main_input_name == "input_features":
        return {"input_features": torch.zeros(batch, config.num_mel_bins, length, dtype=model.dtype, device=device)}
    ids = torch.randint(5, min(1000, config.get_text_config().vocab_size), (batch, length), device=device)
    if task == "sequence" and config.is_encoder_decoder:
        ids[:, -1] = config.eos_token_id
    mask = torch.ones_like(ids)
    if is_padded:
        mask[0, slice(None, length // 2) if task in CONTINUING else slice(length // 2, None)] = 0
    return {"input_ids": ids, "attention_mask": mask}


def serve(model: Any, task: str, request: Json) -> None:
    """A decoder's request has `seq` tokens in all, of which `new` are generated."""
    new = request.get("new", NEW_TOKENS)
    length = request["seq"] - new if task in CONTINUING else request["seq"]
    inputs = inputs_for(model, task, request["batch"], length, request["padded"])
    with torch.inference_mode():
        if task in GENERATING:
            model.generate(**inputs, do_sample=False, pad_token_id=1, min_new_tokens=new, max_new_tokens=new)
        else:
            model(**inputs)


def requests_of(entry: Json) -> list[Json]:
    """A pair of a batch and a length stands for that request without padding, and with it."""
    requests = []
    for request in entry["requests"]:
        if isinstance(request, dict):
            requests.append(request)
        else:
            batch, seq = request
            requests += [{"batch": batch, "seq": seq, "padded": padded} for padded in [False, True][:batch]]
    return requests


def describe(entry: Json, model: Any, device: str) -> Json:
    parameters = list(model.named_parameters())
    return {
        "name": entry["name"],
        "task": entry["task"],
        "config": json.loads(model.config.to_json_string()),
        "attention": model.config._attn_implementation,
        "tensors": [[name, str(p.dtype).removeprefix("torch."), list(p.shape)] for name, p in parameters],
        "weights": sum(p.nbytes for _, p in parameters),
        "versions": {"torch": torch.__version__, "transformers": transformers.__version__, "device": device},
    }


def outside_allocator() -> int:
    free, total = torch.cuda.mem_get_info()
    return int(total - free - torch.cuda.memory_reserved())


def measure(model: Any, task: str, request: Json) -> Json:
    """The most bytes allocated and reserved during a request. They are None if it runs out of memory."""
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    try:
        serve(model, task, request)
    except torch.OutOfMemoryError:
        return {"allocated": None, "reserved": None}
    return {"allocated": torch.cuda.max_memory_allocated(), "reserved": torch.cuda.max_memory_reserved()}


def largest_batch(model: Any, task: str, seq: int, memory: int) -> Json:
    """The largest padded batch that runs on a card with this much memory, found by running out of it."""

    def runs(batch: int) -> bool:
        return measure(model, task, {"batch": batch, "seq": seq, "padded": batch > 1})["allocated"] is not None

    torch.cuda.set_per_process_memory_fraction((memory - outside_allocator()) / torch.cuda.mem_get_info()[1])
    good, bad = 0, 1
    while runs(bad):
        good, bad = bad, bad * 2
    while bad - good > max(1, good // 50):
        middle = (good + bad) // 2
        good, bad = (middle, bad) if runs(middle) else (good, middle)
    torch.cuda.set_per_process_memory_fraction(1.0)
    return {"seq": seq, "memory": memory, "runs": good, "fails": bad}


def record(entry: Json) -> Json:
    model, task = build(entry, "cuda"), entry["task"]
    requests = requests_of(entry)
    # The first request loads the kernels.
    measure(model, task, requests[0])
    return describe(entry, model, torch.cuda.get_device_name()) | {
        "outside_allocator": outside_allocator(),
        "requests": [request | measure(model, task, request) for request in requests],
        "cards": [largest_batch(model, task, seq, gib << 30) for gib, seq in entry.get("cards", [])],
    }


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    first, last = [*map(int, sys.argv[3:5]), None, None][:2]
    with open(sys.argv[2], "a") as out:
        for entry in json.loads(Path(sys.argv[1]).read_text())[first:last]:
            print(json.dumps(record(entry)), file=out, flush=True)
            gc.collect()
            torch.cuda.empty_cache()
