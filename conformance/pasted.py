"""Python as models write it, with what CPython and PyTorch make of it. Each text ends in a line with an expression."""

from collections.abc import Iterator

import oracle
from oracle import Json

INPUTS = {"x": {"dtype": "float32", "shape": [2, 6, 8]}, "mask": {"dtype": "int64", "shape": [2, 6]}}
TEXTS = '''
7 / 2, -7 / 2, 7 // 2.0, -7.5 % 2, 2 ** -1, 2 ** 0.5, 1e3 // 7, 6 & 3, 6 | 3, 6 ^ 3, ~6, 1 << 4, -17 >> 2, True + True

int(2.9), int(-2.9), round(2.5), round(3.5), round(-0.5), float(3), abs(-3), abs(-2.5), bool(0)

divmod(-7, 2), pow(2, 5), math.prod(x.shape), math.pi

int(90 * 0.7), math.floor(-2.5), math.ceil(x.size(1) / 4), math.sqrt(x.size(-1)), math.log2(8)

int(x.size(1) * 0.5), int(x.size(1) * 1.5), int(x.size(2) / 3), math.ceil(x.size(1) * 0.75)

int((x.size(2) - 3) / 2 + 1), int(1 + x.size(1) / 7)

[(round((x.size(1) + i) / 4), round(x.size(2) * 0.75 - i), (x.size(1) + i) / 3 > 2) for i in range(-9, 9)]

min(2, 1.5), max(2, 2.0), min([3, 1, 2]), sum([1, 2, 3]), sum((0.5, 1), 2), any([]), all([]), 1 == 1.0, 1 < 1.5 <= 2

math.gcd(12, 18), math.lcm(4, 6), math.isqrt(17), round(2.567, 1), round(25, -1), sorted([3, 1, 2]), max([], default=4)

list(range(5, -3, -3)), list(reversed(range(3))), list(zip([1, 2, 3], (4, 5))), list(enumerate([7, 8], start=1))

[i * j for i in range(3) if i for j in range(i + 1)], sum(n for n in x.shape), tuple(n // 2 for n in x.shape[1:])

x.shape.index(6), [1, 2, 1].count(1), len(x), len(x.shape), x.shape[-1] in (4, 8), "a" in {"a": 1}, (1, 2) < (1, 3)

isinstance(x, torch.Tensor), isinstance(1, (float, int)), isinstance(x.shape, tuple), isinstance([], tuple)

isinstance(1.0, int), isinstance(x.dtype, torch.dtype)

isinstance(2, int | float), isinstance(None, str), hasattr(x, "shape"), hasattr(x, "weight"), getattr(x, "ndim", 0)

x[..., torch.newaxis], x[:, None, :, 1::2], x[..., [0, 2]], x[mask[:, 0], mask[:, 1]], x[torch.arange(2), -1]

total = 0
for i, n in enumerate(x.shape):
    if i == 1:
        continue
    total += n
else:
    total *= 2
total

for n in range(10):
    if n * n > 10:
        break
else:
    n = -1
n

def f(a, b=2, *rest, c=3, **others):
    return a + b + c + len(rest) + len(others)
f(1), f(1, 1, 1, 1, c=0, d=1), f(*[1, 5], **{"c": 7}), f(b=1, a=1)

def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)
factorial(6)

def scaled(factor):
    def apply(n):
        return n * factor
    return apply
double, triple = scaled(2), scaled(3)
double(5), triple(5), (lambda n, m=2: n - m)(9), [f() for f in [lambda: i for i in range(3)]]

n = 1
def f():
    n = 2
    return n
i = 7
squares = [i * i for i in range(3)]
f(), n, i

def grow(items):
    items.append(len(items))
sizes = [4]
same, copy = sizes, sizes[:]
grow(sizes)
sizes.insert(0, 9)
sizes.extend((5, 6))
same, copy, sizes.pop(), sizes

dims = list(range(x.dim()))
dims.append(dims.pop(0))
dims.insert(0, dims.pop(1))
rest = [1, 2, 3]
rest += [rest.pop(0)]
x.permute(dims), rest + [rest.pop()], rest[rest.pop() - 4]

shape = list(x.shape)
shape[1:2] = [2, 3]
shape[-1] //= 2
del shape[0]
shape

options = {"dim": -1}
options["keepdim"] = True
options.update({"dim": 1})
options.setdefault("dtype", torch.float64)
x.sum(**options), options.get("other"), options.pop("dim"), len(options)

a, *middle, (b, c) = 1, 2, 3, (4, 5)
a, b = b, a
a, b, c, middle, (n := 3) + n

def rotate_half(x):
    """Rotates half the hidden dims of the input."""
    x1 = x[..., : x.shape[-1] // 2]
    x2 = x[..., x.shape[-1] // 2 :]
    return torch.cat((-x2, x1), dim=-1)
rotate_half(x) * x.cos() + x

import torch.nn.functional as functional
from torch.nn.functional import gelu as act
from math import sqrt
@torch.no_grad()
def f(x: "torch.Tensor", scale: float | None = None, *, dims: tuple[int, ...] = (1,)) -> torch.Tensor:
    with torch.no_grad(), torch.autocast(device_type=x.device.type, enabled=False):
        if torch.jit.is_tracing() or torch.compiler.is_compiling():
            raise RuntimeError("never")
        elif scale is None:
            scale = 1 / sqrt(x.size(-1))
        else:
            pass
    return act(functional.softmax(x * scale, dim=-1)).mean(dims)
f(x), nn.functional.relu(x), torch.nn.functional.pad(x, (1, 1))

inverted = 1.0 - mask[:, None, None, :].expand(2, 1, 6, 6).to(x.dtype)
inverted.masked_fill(inverted.to(torch.bool), torch.finfo(x.dtype).min)

y = x.clone()
y[:, 0] = 1
y[..., 1:] += x[..., :-1]
y[mask == 0] = 0.0
y *= 2
values, indices = y.topk(2, dim=-1)
y, values, y.max(-1).indices, x @ x.mT, ~(mask > 0) & (mask != 2)

outputs = ()
for piece in x:
    outputs += (piece.t(),)
torch.stack(outputs), [piece.shape for piece in x.split([2, 6], -1)]

if x.dim() != 4:
    raise ValueError(f"expected 4 dimensions, got {x.dim()}")
x

1 / (x.size(0) - 2)

math.sqrt(-1)

def f(a):
    return a
f(1, 2)
'''


def pasted_cases() -> Iterator[Json]:
    for text in TEXTS.strip().split("\n\n"):
        outcome = oracle.execute(text, {name: oracle.build(spec, {}).zero_() for name, spec in INPUTS.items()})
        yield {"inputs": INPUTS, "program": text} | outcome
