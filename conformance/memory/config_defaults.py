"""Prints the defaults that transformers gives each listed family, for the keys that tensormeta reads.

python config_defaults.py > ../../src/engine/checkpoint/config/defaults.jsonl
"""

import dataclasses
import json
import re
from pathlib import Path

import transformers

SOURCES = Path(__file__).parents[2] / "src/engine/checkpoint/config"


def model_types() -> list[str]:
    """Those of the table in families.rs."""
    rows = re.findall(r"^    \(&\[(.*?)\],", (SOURCES / "families.rs").read_text(), re.MULTILINE)
    return sorted(name for row in rows for name in json.loads(f"[{row}]"))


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
