"""Shape code as models write it: (name, verdict, input shapes, symbol ranges, program).

The verdict says for which values in range the program is valid. An upper bound of None is unbounded.
"""

BS = {"b": [1, 64], "s": [1, 8192]}
OPEN = {"b": [1, None], "s": [1, None]}
CACHE = {"b": [1, 64], "s": [1, 4096], "p": [0, 4095]}
IMAGE = {"b": [1, 32], "h": [1, 128], "w": [1, 128]}
HIDDEN = {"x": ["b", "s", 768]}
HEADS = {"x": ["b", 12, "s", 64]}

IDIOMS = [
    ("split heads", "always", HIDDEN, BS, "x.view(b, s, 12, 64).transpose(1, 2)"),
    ("split heads, unbounded", "always", HIDDEN, OPEN, "x.view(b, -1, 12, 64).permute(0, 2, 1, 3)"),
    ("split heads by star", "always", HIDDEN, BS, "x.view(*x.shape[:-1], -1, 64)"),
    ("split heads by tuple sum", "always", HIDDEN, BS, "shape = x.size()[:-1] + (12, 64)\nx.view(shape)"),
    ("merge heads", "always", HEADS, BS, "x.transpose(1, 2).contiguous().view(b, s, 768)"),
    ("merge heads by reshape", "always", HEADS, OPEN, "x.transpose(1, 2).reshape(b, s, -1)"),
    ("merge heads without a copy", "sometimes", HEADS, BS, "x.transpose(1, 2).view(b, s, 768)"),
    ("merge heads without a copy, s >= 2", "never", HEADS, {"b": [1, 64], "s": [2, 8192]},
     "x.transpose(1, 2).view(b, s, 768)"),
    ("fold batch and heads", "sometimes", HIDDEN, BS, "x.view(b, s, 12, 64).transpose(1, 2).view(b * 12, s, 64)"),
    ("fused qkv", "always", {"x": ["b", "s", 2304]}, BS,
     "B, T, C = x.shape\nq, k, v = x.split(C // 3, dim=2)\nk.view(B, T, 12, 64).transpose(1, 2)"),
    ("fused qkv by unbind", "always", {"x": ["b", "s", 2304]}, OPEN,
     "x.reshape(b, s, 3, 12, 64).permute(2, 0, 3, 1, 4).unbind(0)"),
    ("tokens as rows", "always", HIDDEN, OPEN, "y = x.view(-1, 768)\ny.view(b, s, -1)"),
    ("wrong hidden size", "never", HIDDEN, BS, "x.view(b, s, 12, 60)"),
    ("repeat kv heads", "always", {"x": ["b", 2, "p + s", 16]}, CACHE,
     "x[:, :, None, :, :].expand(b, 2, 4, p + s, 16).reshape(b, 8, p + s, 16)"),
    ("new part of the cache", "always", {"x": ["b", 2, "p + s", 16]}, CACHE, "x[:, :, p:], x[:, :, -s:], x[:, :, :p]"),
    ("empty cache", "always", {"x": ["b", 2, "p", 16]}, CACHE, "x.transpose(1, 2).flatten(2)"),
    ("infer beside an empty cache", "sometimes", {"x": ["b", "p", 32]}, CACHE, "x.view(b, p, -1, 16)"),
    ("padding mask", "always", {"x": ["b", "s"]}, BS, "x[:, None, None, :].expand(b, 1, s, s)"),
    ("causal mask", "always", {"x": [1, 1, 1024, 1024]}, {"b": [1, 64], "s": [1, 1024]},
     "x[:, :, :s, :s].expand(b, 12, s, s)"),
    ("position ids", "always", {"x": [1, 512]}, {"b": [1, 64], "s": [1, 512]}, "x[:, :s].expand(b, s)"),
    ("position ids past the table", "sometimes", {"x": [1, 512]}, BS, "x[:, :s].expand(b, s)"),
    ("rotary halves", "always", HEADS, BS, "x[..., : x.shape[-1] // 2], x[..., x.shape[-1] // 2 :]"),
    ("rotary pairs", "always", HEADS, OPEN, "torch.view_as_complex(x.to(torch.float32).reshape(*x.shape[:-1], -1, 2))"),
    ("last token", "always", HIDDEN, OPEN, "x[:, -1, :], x[:, -1:, :], x[:, 0]"),
    ("second token", "sometimes", HIDDEN, BS, "x[:, 1]"),
    ("shifted labels", "always", HIDDEN, BS, "x[..., :-1, :].contiguous().view(-1, 768)"),
    ("truncate", "always", HIDDEN, OPEN, "x[:, :128], x[:, -128:], x[:, ::2]"),
    ("class token", "always", {"x": [1, 1, 768]}, BS, "x.expand(b, -1, -1)"),
    ("expand a dynamic size", "sometimes", {"x": ["b", 768]}, BS, "x.expand(8, 768)"),
    ("expand to the wrong width", "never", {"x": ["b", 768]}, BS, "x.expand(b, 512)"),
    ("broadcast mask and scores", "always", {"x": ["b", 1, 1, "s"], "y": [1, 12, "s", 1]}, BS,
     "torch.broadcast_tensors(x, y)"),
    ("broadcast unrelated sizes", "sometimes", {"x": ["b"], "y": ["s"]}, BS,
     "torch.broadcast_shapes(x.shape, y.shape)"),
    ("blocks of 4", "sometimes", HIDDEN, BS, "x.view(b, s // 4, 4, 768)"),
    ("blocks of 4, declared", "always", {"x": ["b", "4*s", 64]}, BS, "x.view(b, x.size(1) // 4, 4, 64)"),
    ("patches", "always", {"x": ["b", 64, "h", "w"]}, IMAGE, "x.flatten(2).transpose(1, 2)"),
    ("patches back to an image", "always", {"x": ["b", "h*w", 64]}, IMAGE, "x.transpose(1, 2).view(b, 64, h, w)"),
    ("window partition", "always", {"x": ["b", "7*h", "7*w", 2]}, IMAGE,
     "x.view(b, h, 7, w, 7, 2).permute(0, 1, 3, 2, 4, 5).contiguous().view(-1, 7, 7, 2)"),
    ("pixel shuffle", "always", {"x": ["b", 12, "h", "w"]}, IMAGE,
     "x.view(b, 3, 2, 2, h, w).permute(0, 1, 4, 2, 5, 3).reshape(b, 3, 2 * h, 2 * w)"),
    ("channels last", "always", {"x": ["b", 3, "h", "w"]}, IMAGE,
     "x.contiguous(memory_format=torch.channels_last).permute(0, 2, 3, 1).view(b, -1, 3)"),
    ("audio frames", "always", {"x": ["b", "s"]}, {"b": [1, 8], "s": [400, None]}, "x.unfold(1, 400, 160)"),
    ("diagonal of scores", "always", {"x": ["b", "s", "s"]}, {"b": [1, 4], "s": [1, 8192]},
     "x.diagonal(dim1=1, dim2=2)"),
]  # fmt: skip
