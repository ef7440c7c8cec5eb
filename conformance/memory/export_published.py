"""Exports published models of full size to ONNX, for check_onnxruntime.py: export_published.py FOLDER"""

import sys
from pathlib import Path

import torch
from transformers import AutoModel, AutoModelForCausalLM

TEXT = {"input_ids": torch.ones(2, 9, dtype=torch.int64), "attention_mask": torch.ones(2, 9, dtype=torch.int64)}
IMAGES = {"pixel_values": torch.ones(2, 3, 224, 224)}
MODELS = [
    ("distilbert/distilgpt2", AutoModelForCausalLM, TEXT),
    ("distilbert/distilbert-base-uncased", AutoModel, TEXT),
    ("microsoft/resnet-50", AutoModel, IMAGES),
    ("facebook/dinov2-small", AutoModel, IMAGES),
]


class FirstOutput(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model = model
        self.names = names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        output: torch.Tensor = self.model(**dict(zip(self.names, inputs, strict=True)))[0]
        return output


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for repository, kind, inputs in MODELS:
        model = FirstOutput(kind.from_pretrained(repository, attn_implementation="eager"), list(inputs)).eval()
        axes = {name: {0: "batch", 1: "sequence"} if inputs is TEXT else {0: "batch"} for name in inputs}
        path = folder / f"{repository.partition('/')[2]}.onnx"
        torch.onnx.export(
            model, tuple(inputs.values()), path, dynamo=False, input_names=list(inputs), dynamic_axes=axes
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
