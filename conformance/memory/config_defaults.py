"""Prints the defaults that transformers gives each listed family and tower, for the keys that tensormeta reads.

python config_defaults.py > ../../src/engine/checkpoint/config/defaults.jsonl
"""

import dataclasses
import json
import re

import transformers
from transformers_draws import FAMILIES, SOURCES

# Each multimodal model whose towers are counted, with one of them.
TOWERS = re.findall(r'\["(\w+)", "(\w+)"\]', (SOURCES / "towers.rs").read_text().split("\ntype ")[0])


def model_types() -> list[str]:
    return sorted({*FAMILIES, *(name for pair in TOWERS for name in pair)})


def lines() -> list[str]:
    keys = {key for source in SOURCES.glob("*.rs") for key in re.findall(r'"(\w+)"', source.read_text())}
    keys -= {field.name for field in dataclasses.fields(transformers.PreTrainedConfig)}
    rows = []
    for model_type in model_types():
        fields = dataclasses.fields(transformers.CONFIG_MAPPING[model_type])
        defaults = {field.name: field.default for field in fields if field.name in keys}
        rows.append(json.dumps({"model_type": model_type, **defaults}, separators=(",", ":")))
    return rows


if __name__ == "__main__":
    print("\n".join(lines()))
