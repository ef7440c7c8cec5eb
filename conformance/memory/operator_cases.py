"""Calls of ATen ops on operands that are large enough to show their scratch space.

`x` is a batch of images, `k` a mask and `i` indices of its shape, `v` a weight of 64 and `w` of 64 by 64, and `j` 32
indices. `ones` makes a tensor of the dtype of `x`, and `attend` is scaled dot-product attention.
"""

CASES = """
x + x; x.div(2, rounding_mode="floor"); F.gelu(x); F.logsigmoid(x); x.isfinite(); x.isinf(); x.isclose(x); x * k; k == 0
x.masked_fill(k, 1); x.where(k, 0); x.logical_and(k); i / 2; i > 0.5; (x + 1).add_(k); F.prelu(x, v[:1]); F.glu(x)
x.flip(1); x.roll((1, 1), (1, 2)); x.repeat(1, 2, 1, 1); x.repeat_interleave(2, 1); x.tril(); torch.cat([x, k], 1)
torch.stack([x, x], -1); F.pad(x, (1, 1, 1, 1), "reflect"); F.pad(x, (1, 1, 1, 1), "circular"); x.reshape(-1)
x.slice_scatter(x[:, :1], 1, 0, 1); F.pixel_shuffle(x, 2); F.dropout(x); F.alpha_dropout(x, training=True)
x.sum(1); k.sum(1); x.mean(1); x.max(); x.argmax(); x.any(1); x.var(1); x.norm(dim=1); x.logsumexp(1); k.cumsum(1)
x.count_nonzero(1); x.softmax(1); x.log_softmax(-1, torch.float64); i.flatten().sort(); x.argsort(1); x.median(1)
x.flatten().topk(1); x.kthvalue(1); x.diff(n=2); torch.isin(x, x); torch.bucketize(x, v); F.cosine_similarity(x, x)
torch.cdist(x, x); F.l1_loss(x, x); F.binary_cross_entropy_with_logits(x, x); F.cross_entropy(x, i[:, 0])
x.gather(1, i); x.index_select(1, j); x[:, j]; v[i.int()]; x.take_along_dim(i, 1); F.embedding(i, v[:, None])
x.scatter_add(1, i, x); x.scatter_reduce(1, i, x, "mean"); x.index_add(1, j, x); x.index_put((k,), v[0])
F.one_hot(i, 2); F.layer_norm(x, [64]); F.group_norm(x, 2); F.instance_norm(x); F.batch_norm(x, j + v[0], j + v[0])
F.rms_norm(x, [64], v); F.linear(x, w, v); x @ w; w @ x; x @ x.mT; x @ x[0]; x[:, :1] @ x; x @ v
torch.einsum("abcd,abed->aebc", x, x); torch.tensordot(x, w, ([2], [0])); torch.bmm(x.flatten(0, 1), x.flatten(0, 1))
F.max_pool2d(x, 1); F.avg_pool2d(x, 2); F.adaptive_max_pool2d(x, 48); F.interpolate(x, scale_factor=2, mode="bicubic")
F.interpolate(x, scale_factor=0.5, mode="bilinear", antialias=True); F.grid_sample(x, x[..., :2]); F.unfold(x, 2)
F.interpolate(x.reshape(1, 1, -1), scale_factor=2, mode="linear")
F.affine_grid(x[:, 0, :2, :3], [x.shape[0], 1, 256, 256])
F.conv2d(x, ones(32, 32, 3, 3)); F.conv2d(x[:, :5], ones(1, 5, 3, 3)); F.conv2d(x, ones(64, 1, 5, 5), groups=32)
F.conv2d(x[:, :6], ones(6, 3, 7, 7), groups=2); F.conv2d(x, ones(32, 32, 2, 2), padding="same")
F.conv1d(x[:1, :4].reshape(1, 1, -1), ones(4, 1, 400)); F.conv3d(x[None, :8], ones(8, 8, 3, 3, 3))
F.conv_transpose2d(x, ones(32, 32, 2, 2), stride=2); F.conv_transpose2d(x, ones(32, 3, 4, 4), stride=2)
attend(x, x, x); attend(x, x, x, k); attend(x, x[:, :4], x[:, :4], enable_gqa=True); attend(x, x, x[..., :32])
attend(x, x, x, k[0]); attend(x, x, x, w); attend(x, x, x, dropout_p=0.5, is_causal=True)
torch.fft.rfft(x); torch.fft.irfft2(x); torch.stft(x.flatten(1), 64, 16, return_complex=True)
lstm(x.flatten(0, 1)[:, :8])[0]; gru(x.flatten(0, 1)[:, :8])[0]
"""


def cases() -> list[str]:
    return [case for line in CASES.strip().splitlines() for case in line.split("; ")]
