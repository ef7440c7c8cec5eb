"""Small programs that fail, or change their shapes, at some sizes or values. Each line is one."""

from typing import Any

import torch
from torch import Tensor, nn

TRACED = {"a": 4, "b": 6, "c": 5, "d": 3, "h": 8, "w": 10}
INPUTS: dict[str, tuple[torch.dtype, tuple[str | int, ...]]] = {
    "x": (torch.float32, ("a", "b")),
    "y": (torch.float32, ("c", "b")),
    "v": (torch.float32, ("c",)),
    "seq": (torch.float32, ("a", 4, "w")),
    "image": (torch.float32, ("a", 4, "h", "w")),
    "volume": (torch.float32, ("a", 4, "c", "h", "w")),
    "ids": (torch.int64, ("a", "b")),
    "mask": (torch.int64, ("a", "b")),
    "at": (torch.int64, ("d",)),
}

# `row(i)` looks up a table of 16 rows, and `pos(x)` counts along the last dimension.
INDICES = """
row(ids)
row(ids.int())
row(ids + 2)
row(15 - ids)
row(ids * 2 + 1)
row(ids.abs())
row(ids.abs() - 1)
row(15 - ids.abs() * 2)
row(ids.abs().int())
row(ids.abs() % 16)
row(ids % 17)
row(ids.fmod(16))
row(ids // 2)
row(ids & 15)
row(ids.clamp(0, 15))
row(ids.clamp(max=15))
row(ids.clamp(min=0))
row(ids[:, 1:])
row(ids[:, -1])
row(ids[:, :0])
row(ids.to(torch.uint8).long())
row(ids.float().long())
row(ids * (mask > 0))
row(ids + mask)
row(ids - ids)
row(torch.where(mask > 0, ids, 0))
row(torch.where(ids < 16, ids, 0))
row(ids.masked_fill(ids > 15, 0))
row(torch.cat([ids, mask + 1], 1))
row(F.pad(ids, (1, -1)))
row(ids[:, None].expand(-1, v.shape[0], -1))
row(ids.repeat(v.shape[0], 1))
row(ids.amax(1))
row(mask.cumsum(1))
row(mask.cumsum(1) * mask + 1)
row((mask.cumsum(1) - 1).clamp(min=0))
row((ids != 1).int().cumsum(1) * (ids != 1) + 1)
row(mask.sum(1))
row(torch.ones_like(ids).cumsum(1) - 1)
row(pos(x))
row(pos(x) + x.shape[0])
row(pos(x)[1:] - 1)
row(pos(x)[::2] * 2)
row(pos(x)[-1:])
row(pos(x).flip(0) - 1)
row((pos(x)[:, None] - pos(x)).abs())
row((pos(x)[:, None] - pos(v)).abs())
row(pos(x)[:, None] - pos(v) + 7)
row(pos(x) - pos(x))
row(pos(x) + pos(x).flip(0))
row((pos(x)[:, None] - pos(x)).clamp(-8, 7) + 8)
row(pos(x)[:, None] * pos(v))
row(pos(x) * pos(x))
row(pos(x) % 17)
row(pos(x) // 2 + 8)
row(pos(x) // v.shape[0])
row((pos(x) - 3).div(2, rounding_mode="trunc") + 1)
row((pos(x) * 20).to(torch.int8).long())
row((pos(x).float() * 0.9).long())
row(((pos(x) + 1).log() * 5.5).long())
row(torch.minimum(pos(x), pos(v)[:, None]))
row(pos(x).expand(x.shape[0], -1).tril())
row(torch.arange(x.shape[1], 0, -1))
row(torch.arange(2, x.shape[1], 3))
row(torch.full((2,), x.shape[1]))
row(x.argmax(1))
row(x.argsort(1))
row(x.topk(2, 0)[1])
row((x > 0).nonzero())
row(torch.bucketize(x, v))
row(steps[: x.shape[1]])
row(steps[ids])
row(steps[pos(x)] - 2)
weights[ids]
x[at]
x[:, at]
x[at, at]
x[at[:, None], pos(v)]
x[pos(v)]
x[-pos(v)]
x.index_select(1, at)
x.index_select(0, pos(v))
x.gather(1, ids)
y.gather(1, ids)
x.take(at)
x.take_along_dim(ids, 1)
x.scatter(1, ids, 1.0)
x.scatter_add(0, ids, x)
x.scatter_reduce(1, ids, x, "amax")
x.index_fill(1, at, 0.0)
x.index_add(0, at, x.new_ones(at.shape[0], x.shape[1]))
x.index_copy(0, at, x.new_ones(at.shape[0], x.shape[1]))
x.index_put((at,), x.new_ones(()))
F.one_hot(ids, 16)
F.cross_entropy(x, ids[:, 0])
F.embedding(at, x)
F.embedding_bag(ids, weights)
x.repeat_interleave(ids[:, 0].clamp(max=3), 0)
ids // mask
ids % (mask + 1)
ids // (x.shape[1] - 1)
7 // pos(x)
ids ** (x.shape[1] - 2)
(mask.mul_(2), row(ids))
row(ids.add_(2))
(ids.clamp_(0, 15), row(ids))
(ids[:, 0].add_(2), row(ids))
(ids[:1].zero_(), row(ids))
(ids.t().fill_(3), row(ids))
(i := pos(x), j := i[1:], i.mul_(2), row(j))
(i := pos(x), i.view(1, -1).sub_(3), row(i))
(i := pos(x), j := i.clone(), i.mul_(9), row(j))
(i := pos(x), i.long().add_(5), row(i))
(i := pos(x), i.int().add_(5), row(i))
(i := ids.t(), i.reshape(-1).zero_(), row(i))
(i := ids.t(), i.contiguous().add_(9), row(i))
(i := ids.t(), j := i.contiguous(), j.zero_(), row(ids))
(i := torch.zeros_like(ids), i[:, 1:].copy_(ids[:, :-1]), row(i))
(i := pos(x), torch.einsum("i->i", i).add_(7), row(i))
(i := pos(x), torch.atleast_2d(i, pos(v))[0].add_(7), row(i))
(i := pos(x), i.unsqueeze_(0), row(i[0] + 1))
"""

CONTROL = """
torch.cond(x.shape[1] > 4, lambda x: x.topk(5)[0].sum(1), lambda x: x.sum(1), (x,))
torch.cond(x.shape[1] > 4, lambda x: x[1].clone(), lambda x: x.amax(0), (x,))
torch.cond(x.shape[1] <= 16, lambda x: row(pos(x)), lambda x: row(pos(x) % 16), (x,))
torch.cond(x.shape[0] > 3, lambda x: row(pos(x)), lambda x: row(pos(x) // 2), (x,))
torch.cond(ids.shape[1] > 4, lambda i: row(i), lambda i: row(i % 16), (ids,))
torch.cond(x.sum() > 0, lambda x: row(pos(x)), lambda x: row(pos(x) % 16), (x,))
torch.cond(x.sum() > 0, lambda x: x.amax(1), lambda x: x.sum(1), (x,))
torch.cond(x.shape[1] > 4, lambda x: x.repeat(2, 1), lambda x: x.clone(), (x,)).amax(0)
row(torch.cond(ids.shape[1] > 4, lambda i: i + 1, lambda i: i % 16, (ids,)))
torch.cond(x.shape[1] == 1, lambda x: x[2].clone(), lambda x: x.sum(0), (x,))
torch.cond(x.shape[1] > 1, lambda x: x[:, 1].clone(), lambda x: x.sum(1), (x,))
(torch._check(x.shape[0] + x.shape[1] <= 20), x + 1)[1]
(torch._assert_async((x > -2).all()), x + 1)[1]
(n := at[0].item(), torch._check(n >= 0), torch._check(n <= 5), x.new_ones(n))[3]
x * at.sum().item()
x[x > 0]
x[x > 0].max()
x[x[:, 0] > 0].sum(0)
x.masked_select(x > 0)
torch.where(x > 0)
ids.unique()
x.index_put((x > 0,), x.new_ones(()))
x.masked_scatter(x > 0, y)
torch.multinomial(x, 1)
torch.linalg.cholesky(x @ x.T)
x / (x.shape[0] - 1)
x * (1 / (x.shape[0] - 1))
x * x.shape[1] ** -0.5
x.new_ones(12 // x.shape[0])
x.new_ones(x.shape[1] % x.shape[0])
x.new_ones(x.shape[0] * x.shape[1] // x.shape[0])
x.new_ones(max(x.shape[0], 2))
x.new_ones(x.shape[0] - 2)
x.new_full((2,), x.shape[0] * 20, dtype=torch.int8)
"""

SHAPES = """
x + ids
x + v[:, None, None]
x[1:] + x[:-1]
x[:2] + y[:2]
x[:1] + y
x[:, -2:] * 2
x[2:, ::2] * 2
x[: v.shape[0]] * 2
x[-v.shape[0] :] * 2
x[: 1 - v.shape[0]] * 2
x[1] + x[-2]
x[v.shape[0] - 2]
x.narrow(1, 1, 1)
x.narrow(1, -2, 2)
x.squeeze()
x.squeeze(0).sum(0)
x.view(-1)
x.view(x.shape[0], -1)
x.reshape(-1, 2)
x.t().reshape(x.shape[0], -1)
x[:, 1:].reshape(-1)
x.unflatten(1, (2, -1))
x.view(torch.int16)
x[:1].expand(v.shape[0], -1) * 2
x.expand(v.shape[0] - 1, -1, -1) * 2
x.expand(v.shape[0] - 2, -1, -1) * 2
x[:, :1].expand_as(x) * 2
x.repeat(v.shape[0] - 1, 2), x.tile(2), x.repeat_interleave(2, 1)
x.chunk(2, 1)
x.split(4, 1)
x.split([1, x.shape[1] - 1], 1)
x.tensor_split(2, 1)
torch.i0(x).topk(2)
x.unbind(0)
x.unfold(1, 2, 2)
torch.cat([x, y]), torch.stack([x, x], 1), x.roll(1, 1), x.roll(1), x.flip(0), x.tril(), x.triu(1)
torch.cat([x[:2], y[:2]], 1)
torch.hstack([x, x]), torch.vstack([x, y]), x.rot90(), x.diagonal(), v.diag(), x.trace(), torch.kron(x, y)
x.diff()
x.diff(2, 0, y)
x.diff(prepend=x[:, :1] - 1)
torch.meshgrid(v, x[0], indexing="ij")
torch.broadcast_tensors(x[:, None], y)
x.slice_scatter(x[1:], 0, 1)
x.select_scatter(x[:, 0], 1, 1)
x.clone()[:2].copy_(y[:2])
x[1:].copy_(x[:-1])
x[:, :1].expand(-1, 2).clone().add_(1)
x.sum(0), x.mean(), x.prod(1), x.cumsum(1), x.cumprod(0), x.softmax(1), x.log_softmax(0), (x > 0).any(1), (x > 0).all()
x.sort(1), x.argsort(0), x.count_nonzero(1), torch.isin(x, v)
x.max()
x.min(1)
x.amax((0, 1))
x[1:].argmin(0)
x.argmax()
x.aminmax(dim=0)
x.topk(2)
x.topk(v.shape[0] - 1, 0)
x.kthvalue(2, 1)
x.median(1), x.std(1), torch.var_mean(x, 0), x.logsumexp(1), x.cummax(1), x.logcumsumexp(0)
x.norm(dim=1), torch.linalg.vector_norm(x, float("inf"), 0), F.normalize(x)
x @ y.T, x[0] @ y.T, torch.outer(v, v), v @ v, F.linear(x, y, v), torch.addmm(v, x, y.T)
seq @ seq.mT, torch.baddbmm(seq[:, :, :1], seq, seq.mT)
torch.einsum("ab,cb->ac", x, y), torch.cdist(x, y), F.cosine_similarity(x, x), torch.tensordot(x, y.T, 1)
F.layer_norm(seq.mT, (4,)), F.dropout(x, training=False)
F.layer_norm(x, x.shape[1:])
F.rms_norm(seq.mT, (4,)), F.glu(seq, 1), F.prelu(seq, weights[0]), F.mse_loss(x, x), F.l1_loss(x, x)
F.group_norm(seq, 4)
F.instance_norm(seq)
F.batch_norm(seq, steps[:4].float(), steps[:4].float())
F.batch_norm(seq, None, None, training=True)
F.scaled_dot_product_attention(x[None], y[None], y[None], is_causal=True)
F.scaled_dot_product_attention(image, image, image, image[..., :1] > 0)
F.pad(x, (1, 2, 0, v.shape[0]))
F.pad(x, (-1, -1))
F.pad(x, (0, v.shape[0] - 3))
F.pad(seq, (2, 1), mode="reflect")
F.pad(seq, (2, 1), mode="circular")
F.pad(image, (2, 1, 0, 3), mode="replicate")
F.pad(seq, (-1, 1), mode="replicate")
F.conv1d(seq, weights.view(8, 4, 2), stride=2)
F.conv1d(seq, weights.view(4, 4, 4), padding="same", dilation=2)
F.conv1d(seq, weights.view(8, 4, 2), stride=3, dilation=2)
F.conv2d(image, weights.view(4, 4, 2, 2), padding=1)
F.conv2d(image[0], weights.view(4, 4, 2, 2))
F.conv3d(volume, weights.view(2, 4, 2, 2, 2))
F.conv_transpose1d(seq, weights.view(4, 8, 2), stride=2, padding=1)
F.conv_transpose2d(image, weights.view(4, 4, 2, 2), padding=1)
F.max_pool1d(seq, 2)
F.max_pool2d(image, 3, 2, 1, ceil_mode=True)
F.max_pool2d(image, 2, 2, ceil_mode=True)
F.max_pool2d(image, 3, 2, ceil_mode=True, return_indices=True)
F.max_pool3d(volume, 2)
F.avg_pool1d(seq, 3, 2, 1)
F.avg_pool2d(image, 2, ceil_mode=True)
F.avg_pool3d(volume, 2, padding=1)
F.avg_pool3d(volume, (2, 3, 4), padding=1)
F.adaptive_avg_pool2d(image, 1), F.adaptive_avg_pool1d(seq, 3), F.adaptive_max_pool2d(image, 2)
F.interpolate(image, scale_factor=0.5)
F.interpolate(image, scale_factor=1.5, mode="bilinear")
F.interpolate(image, (v.shape[0], 3), mode="bicubic", antialias=True)
F.interpolate(seq, v.shape[0] - 1, mode="linear", align_corners=True)
F.pixel_shuffle(image, 2), F.channel_shuffle(image, 2)
F.pixel_unshuffle(image, 2)
F.unfold(image, 2)
F.grid_sample(image, image[:, :2].permute(0, 2, 3, 1), align_corners=False)
torch.fft.rfft(x), torch.fft.fft2(x)
torch.fft.irfft(torch.fft.rfft(x))
torch.stft(x, 4, 2, return_complex=True)
torch.view_as_complex(seq.mT[..., :2].contiguous())
torch.eye(x.shape[0]), torch.linspace(0, 1, x.shape[1]), torch.hann_window(x.shape[0]), torch.randperm(x.shape[1])
torch.arange(1, x.shape[1] - 1)
torch.arange(0.5, x.shape[1])
torch.lerp(x, x, 0.5), x.clamp(y[:1], None), torch.where(x > 0, x, y[:1])
"""


class Expression(nn.Module):
    """Its inputs are those of `INPUTS` that the text names."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.text, self.code = text, compile(text, "expression", "eval")
        self.inputs = [name for name in INPUTS if name in self.code.co_names]
        self.weights = nn.Parameter(torch.randn(16, 4))
        self.steps = nn.Buffer(torch.arange(2, 20))

    def forward(self, *inputs: Tensor) -> Any:
        weights = self.weights
        names = {"torch": torch, "F": nn.functional, "weights": weights, "steps": self.steps}
        names |= {"row": lambda indices: nn.functional.embedding(indices, weights)}
        names |= {"pos": lambda tensor: torch.arange(tensor.shape[-1])}
        return eval(self.code, names | dict(zip(self.inputs, inputs, strict=True)))


def expressions() -> list[Expression]:
    return [Expression(line) for line in (INDICES + CONTROL + SHAPES).splitlines() if line]
