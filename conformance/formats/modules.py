"""Small modules to export, each with the inputs to trace and the sizes that may vary."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional

AUTO = Dim.AUTO


@dataclass
class Case:
    module: nn.Module
    args: tuple[Any, ...]
    dynamic: Any
    kwargs: dict[str, Any] = field(default_factory=dict)
    # Whether the outputs' sizes depend on the data, so that only bounds can be compared.
    depends_on_data: bool = False
    is_decomposed: bool = False
    # Whether a size of 1 gives other shapes than were traced, so that `check` must leave them out there.
    has_assumptions: bool = False


class Function(nn.Module):
    def __init__(self, function: Callable[..., Any], *parts: nn.Module) -> None:
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x: Any) -> Any:
        return self.function(x, *self.parts)


class Keywords(nn.Module):
    def forward(self, x: Tensor, scale: int, *, extra: dict[str, Tensor]) -> Tensor:
        return torch.cat([x, extra["Left Pad"]], 1).view(x.shape[0], -1, 3) * scale


def unet(x: Tensor, down: nn.Module, up: nn.Module) -> Tensor:
    return torch.cat([x, up(down(x).relu_())], 1)


def attend(x: Tensor, project: nn.Module) -> Tensor:
    batch, length, _ = x.shape
    query, key, value = (part.view(batch, length, 2, 4).transpose(1, 2) for part in project(x).chunk(3, -1))
    mixed = (query @ key.transpose(2, 3)).softmax(-1) @ value
    return functional.dropout(mixed.transpose(1, 2).reshape(batch, length, 8), training=False).contiguous().float()


def branch(x: Tensor) -> Tensor:
    return torch.cond(x.shape[1] > 8, lambda x: x.repeat(1, 4).sum(1), lambda x: x.sum(1), (x,))


def without_gradients(x: Tensor, layer: nn.Module) -> Tensor:
    with torch.no_grad():
        scale = x.repeat(1, 8).sum(1, keepdim=True)
    return layer(x) * scale


def checked(x: Tensor) -> Tensor:
    torch._check(x.shape[0] + x.shape[1] <= 20)
    return x[1:].sin()


def tied() -> nn.Module:
    table, head = nn.Embedding(50, 8), nn.Linear(8, 50, bias=False)
    head.weight = table.weight
    return Function(lambda x, table, head: head(table(x.long().flatten())), table, head)


def language_model(kind: str) -> nn.Module:
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 2}
    config = transformers.AutoConfig.for_model(kind, vocab_size=50, max_position_embeddings=24, **sizes)
    return Function(lambda x, model: model(x, use_cache=False)[0], transformers.AutoModel.from_config(config))


def cases() -> dict[str, Case]:
    image, matrix, ids = torch.ones(2, 3, 16, 24), torch.ones(4, 6), torch.ones(2, 7, dtype=torch.long)
    both, plane, half = ({0: AUTO, 1: AUTO},), ({0: AUTO, 2: AUTO, 3: AUTO},), Dim("half", min=3, max=12)
    halves = Function(lambda x: x[0] + x[1][::2] + x[2][1:])
    attention = Function(attend, nn.Linear(8, 24))
    resize = functional.interpolate
    return {
        "unet": Case(Function(unet, nn.Conv2d(3, 4, 4, 4), nn.ConvTranspose2d(4, 2, 4, 4)), (image,), plane),
        "pool": Case(Function(lambda x: functional.max_pool2d(x, 3, 2, ceil_mode=True)), (image,), plane),
        "resize": Case(Function(lambda x: (resize(x, scale_factor=2.0), resize(x, scale_factor=0.5))), (image,), plane),
        "second": Case(Function(lambda x: x[:, 1] + x[-2].sum()), (matrix,), both),
        "pad": Case(Function(lambda x: functional.pad(x, (0, -x.shape[1] % 8))), (matrix,), both),
        "attention": Case(attention, (torch.ones(2, 5, 8),), ({0: Dim("batch", max=9), 1: Dim("n", min=3, max=20)},)),
        "decomposed": Case(attention, (torch.ones(2, 5, 8),), both, is_decomposed=True),
        "derived": Case(
            halves, ([torch.ones(4), torch.ones(8), torch.ones(5)],), ([{0: half}, {0: 2 * half}, {0: half + 1}],)
        ),
        "keywords": Case(
            Keywords(),
            (matrix, 3),
            {"x": both[0], "scale": None, "extra": {"Left Pad": both[0]}},
            {"extra": {"Left Pad": torch.ones(4, 3)}},
        ),
        "branch": Case(Function(branch), (matrix,), both),
        "subgraph": Case(Function(without_gradients, nn.Linear(6, 2)), (matrix,), ({0: AUTO},)),
        "top": Case(Function(lambda x: (x.topk(2)[0], x[1:].amax(0))), (matrix,), both),
        "reflect": Case(Function(lambda x: functional.pad(x, (1, 1), mode="reflect").narrow(0, 0, 2)), (matrix,), both),
        "ends": Case(Function(lambda x: (x[:, -2:] + 1, x[:2, ::2] + 1)), (matrix,), both, has_assumptions=True),
        "squeeze": Case(Function(lambda x: x.squeeze(0) + 1), (matrix,), both, has_assumptions=True),
        "checked": Case(Function(checked), (matrix,), both),
        "nonzero": Case(Function(lambda x: (x.nonzero(), x[x > 0])), (matrix,), both, depends_on_data=True),
        "tied": Case(tied(), (ids,), both),
        "static": Case(Function(lambda x, norm: norm(x), nn.BatchNorm2d(3)), (image,), None),
        "bert": Case(language_model("bert"), (ids,), both),
        "gpt2": Case(language_model("gpt2"), (ids,), both),
        "llama": Case(language_model("llama"), (ids,), both),
    }
