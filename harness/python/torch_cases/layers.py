"""Products, convolutions, attention, norms, pools and resampling."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn, randint, randn

from torch_cases.case import INF, Case, Cases


def products(a: Tensor, b: Tensor, v: Tensor) -> object:
    m, n = a[0, 0], b[0]
    return (
        [a @ b, a @ n, m @ b, a @ v, v @ b, v @ v, m @ n, m.mv(v), v.outer(v), a[0].bmm(b[:1]), a @ b[:1]],
        [
            F.linear(a, n.T, n[0]),
            F.linear(v, n.T),
            F.linear(a, v),
            torch.addmm(n[0], m, n, beta=2, alpha=0.5),
        ],
        [torch.addmm(n[0] * INF, m, n, beta=0), torch.baddbmm(n[0], a[:2, 0], b[:2]), m[:, 0].addmv(m, v)],
    )


def einsums(a: Tensor, b: Tensor) -> object:
    return (
        [torch.einsum("bij,bjk->bik", a, b), torch.einsum("...ij,...jk", a, b), torch.einsum("bij->jb", a)],
        [torch.einsum("bij,cjk->ki", a, b), torch.einsum("bij,bjk,bkl->il", a, b, b.mT)],
        [torch.einsum("bij, bij -> b", a, a[:1]), torch.einsum("i,j", a[0, 0], b[0, 0])],
    )


def convolutions(x: Tensor, w: Tensor, bias: Tensor) -> object:
    return (
        [
            F.conv2d(x, w, bias, (2, 1), (1, 2), (1, 2)),
            F.conv2d(x, w[:, :2], bias, groups=2),
            F.conv2d(x[0], w),
        ],
        [F.conv2d(x, w, None, padding="same", dilation=(1, 3)), F.conv2d(x, w, padding="valid")],
        [F.unfold(x, (3, 2), (1, 2), (2, 0), (2, 1)), F.unfold(x[0], 2)],
        [F.conv1d(x[:, :, 0], w[:, :, 0], bias, 3, 4), F.conv3d(x[:, None], w[:, None], bias, 2, 1)],
    )


def transposed(x: Tensor, w: Tensor, bias: Tensor) -> object:
    return (
        [F.conv_transpose2d(x, w, bias, 2, 1), F.conv_transpose2d(x, w, bias, (3, 2), (0, 3), (2, 1))],
        [F.conv_transpose2d(x, w, None, 2, 1, 1, groups=2), F.conv_transpose2d(x[0], w, bias, 2, dilation=2)],
        [
            F.conv_transpose1d(x[:, :, 0], w[:, :, 0], bias),
            F.conv_transpose3d(x[:, :, None], w[:, :, None], bias, 2),
        ],
    )


def attentions(q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> object:
    attend = F.scaled_dot_product_attention
    seen = (mask > 0) & (torch.arange(5)[:, None] != 2)
    return (
        [
            attend(q, k, v),
            attend(q, k, v, is_causal=True, scale=0.1),
            attend(q, k, v, mask),
            attend(q, k, v, seen),
        ],
        [attend(q, k[:, :2], v[:, :2], enable_gqa=True), attend(q[0], k[0], v[0, ..., :3])],
    )


def norms(x: Tensor, w: Tensor, b: Tensor) -> object:
    return (
        [F.batch_norm(x, b, w.abs(), w, b), F.batch_norm(x[:, :, 0, 0], b, w.abs(), eps=0.1)],
        [F.batch_norm(x, None, None, w, b, training=True), F.instance_norm(x, weight=w, bias=b)],
        [
            F.layer_norm(x, (6,), w, b),
            F.layer_norm(x, (5, 6)),
            F.rms_norm(x, (6,), w),
            F.rms_norm(x / 99, (5, 6)),
        ],
        [F.group_norm(x, 3, w, b), F.group_norm(x[:, :, 0], 1), torch._weight_norm(x, w.view(1, 1, 1, 6), 3)],
    )


def max_pools(x: Tensor) -> object:
    pool = partial(F.max_pool2d, x, return_indices=True)
    return (
        [
            pool(3, 2, 1),
            pool(2),
            pool(2, 2, 1, ceil_mode=True),
            pool((3, 2), (1, 3), (1, 0), 2, ceil_mode=True),
        ],
        [F.max_pool1d(x[0], 2, 3, ceil_mode=True), F.max_pool3d(x, 2, 2, 1), F.max_pool2d(x[0], 3)],
        [F.adaptive_max_pool2d(x, size, return_indices=True) for size in (1, (3, 4), (7, 11))],
    )


def average_pools(x: Tensor) -> object:
    return (
        [
            F.avg_pool2d(x, 3, 2, p, ceil, count)
            for p in (0, 1)
            for ceil in (False, True)
            for count in (False, True)
        ],
        [
            F.avg_pool2d(x, 2, 3, 1, True),
            F.avg_pool2d(x, 2, divisor_override=3),
            F.avg_pool1d(x[0], 3, 3, 0, True),
        ],
        [F.avg_pool3d(x, 2, 2, 1, True, False), F.adaptive_avg_pool1d(x[0], 3), F.adaptive_avg_pool3d(x, 2)],
        [F.adaptive_avg_pool2d(x, size) for size in (1, (1, 4), (3, 5), (10, 11), (None, 2))],
    )


def resizes(x: Tensor) -> object:
    modes = [("nearest", None), ("nearest-exact", None)]
    blends = [(mode, corners) for mode in ("bilinear", "bicubic") for corners in (False, True)]
    return (
        [F.interpolate(x, s, None, m, c) for m, c in [*modes, *blends] for s in ((11, 3), (1, 7))],
        [F.interpolate(x, None, f, m, c) for m, c in [*modes, *blends] for f in (2, (1.7, 0.5))],
        [F.interpolate(x[0], None, 3, "linear"), F.interpolate(x[None], None, 1.5, "trilinear")],
    )


def shaped(dtype: torch.dtype, *shapes: tuple[int, ...]) -> tuple[Tensor, ...]:
    return tuple(randn(shape).to(dtype) for shape in shapes)


def with_an_infinity() -> Tensor:
    x = randn(1, 2, 4, 4)
    x[0, 0, 1, 2] = INF
    return x


PRODUCTS = ((2, 1, 3, 4), (5, 4, 6), (4,))
CONVOLUTIONS = ((2, 4, 7, 8), (6, 4, 3, 2), (6,))
ATTENTIONS = ((2, 4, 5, 8), (2, 4, 7, 8), (2, 4, 7, 8), (5, 7))
NORMS = ((2, 6, 5, 6), (6,), (6,))

CASES: Cases = {
    "product/matmul": lambda: Case(products, shaped(torch.float32, *PRODUCTS)),
    "product/matmul-bf16": lambda: Case(products, shaped(torch.bfloat16, *PRODUCTS)),
    "product/matmul-integer": lambda: Case(
        torch.matmul, (randint(-99, 99, (3, 4)), randint(-99, 99, (4, 5)))
    ),
    "product/einsum": lambda: Case(einsums, (randn(2, 3, 4), randn(2, 4, 5))),
    "product/convolution": lambda: Case(convolutions, shaped(torch.float32, *CONVOLUTIONS)),
    "product/convolution-f16": lambda: Case(convolutions, shaped(torch.half, *CONVOLUTIONS), tolerance=1e-2),
    "product/transposed": lambda: Case(transposed, (randn(2, 4, 5, 6), randn(4, 3, 3, 4), randn(3))),
    "product/transposed-infinity": lambda: Case(nn.ConvTranspose2d(2, 2, (3, 4), 2), (with_an_infinity(),)),
    "product/attention": lambda: Case(attentions, shaped(torch.float32, *ATTENTIONS)),
    "product/attention-bf16": lambda: Case(attentions, shaped(torch.bfloat16, *ATTENTIONS), tolerance=3e-2),
    "norm/all": lambda: Case(norms, shaped(torch.float32, *NORMS)),
    "norm/bf16": lambda: Case(norms, shaped(torch.bfloat16, *NORMS)),
    "pool/max": lambda: Case(
        max_pools,
        (randn(2, 3, 7, 8),),
        also=[(randint(-2, 0, (2, 3, 7, 8)).float(),), (torch.full((2, 3, 7, 8), -INF),)],
    ),
    "pool/average": lambda: Case(average_pools, (randn(2, 3, 7, 8),)),
    "resize/all": lambda: Case(resizes, (randn(1, 2, 5, 7),)),
}
