"""Usage: measure.py HF_MEM BINARY [ORG/NAME...]. Times both whole commands in turns, and fails if ours is slower."""

import statistics
import subprocess
import sys
import time

ROUNDS = 9
HF_MEM, BINARY, *NAMED = sys.argv[1:]


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def ratio(model: str) -> float:
    """hf-mem is not asked for the cache, which would cost it another request."""
    commands = [[BINARY, "fit", f"hf://{model}", "--memory", "1TiB"], [HF_MEM, "--model-id", model]]
    # The first round warms the caches of the disk and the hub, and is left out.
    rounds = [[seconds(command) for command in commands] for _ in range(1 + ROUNDS)][1:]
    ours, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"{model}: tensormeta {ours:.3f} s, hf-mem {theirs:.3f} s, ratio {ours / theirs:.2f}")
    return ours / theirs


ratios = [ratio(model) for model in NAMED or ["HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"]]
sys.exit(max(ratios) > 1)
