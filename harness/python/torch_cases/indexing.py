"""Scatters, sorts and scans, and sizes that depend on data."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, randint, randn, randperm, tensor
from torch.export import Dim

from torch_cases.case import INF, NAN, Case, Cases

AUTO = Dim.AUTO
REDUCTIONS = ("sum", "prod", "mean", "amax", "amin")


def scatters(x: Tensor, index: Tensor, source: Tensor) -> object:
    return (
        [x.scatter(1, index, source), x.scatter(1, index, 2.5), x.scatter_add(1, index[:2, :3], source)],
        [x.scatter_reduce(1, index, source, r, include_self=s) for r in REDUCTIONS for s in (True, False)],
        [(x * 9).long().scatter_reduce(1, index, (source * 9).long(), r) for r in REDUCTIONS],
        [x.scatter_add(0, index[:, :1].expand(-1, 5) % 3, source[:, :5]), x.clone().scatter_(1, index, 0)],
        [(x > 0).scatter_add(1, index, source > 0), x.double().scatter_add(1, index, source.double())],
    )


def slices(x: Tensor, index: Tensor, source: Tensor) -> object:
    return (
        [x.index_add(1, index, source, alpha=2), x.index_copy(1, index[:2], source[:, :2])],
        [x.index_fill(2, index - 3, -1), x.index_reduce(1, index, source, "amax", include_self=False)],
        [x.masked_scatter(x > 1, source), x.bfloat16().index_copy(1, index[:2], source[:, :2].bfloat16())],
    )


def assignments(x: Tensor, rows: Tensor, columns: Tensor) -> object:
    a, b, c, d = x.clone(), x.clone(), x.clone(), x.clone()
    a[rows] = 7
    b[rows, :, columns] = x[0, :, :2].T
    c[:, rows[:, None], columns] += 1
    d[1:][:, columns] = x[0, 0]
    return a, b, c, d, x.index_put((rows * 0, columns * 0), x[0, :2], accumulate=True)


def sorts(x: Tensor) -> object:
    kinds = [
        x,
        x.double(),
        x.half(),
        x > 0,
        *(x.nan_to_num(9, 99, -99).to(t) for t in (torch.int8, torch.int64)),
    ]
    return [
        [*y.sort(dim=d, descending=down, stable=True)] for y in kinds for d, down in ((0, True), (1, False))
    ]


def with_ties(rows: int, columns: int) -> Tensor:
    x = randn(rows, columns).mul(3).round()
    x[0, :4] = tensor([NAN, INF, -INF, -NAN])
    return x


def ranks(x: Tensor) -> object:
    edges = x[0].sort()[0]
    return (
        [*x.topk(3), *x.topk(2, 0, largest=False), *x.kthvalue(2, 1), *x.median(1), x.median(), x.msort()],
        [x.argsort(descending=True), *x[0, 0].sort(), torch.bucketize(x, edges), *x.cummax(1), *x.cummin(0)],
        [torch.searchsorted(x.sort()[0], x, right=True), x.cumsum(1), x.cumprod(0), (x > 0).cumsum(1)],
    )


def masks(x: Tensor, y: Tensor) -> object:
    z = x.clone()
    z[x > 0] = y[x > 0] * 2
    picked = x[x[:, 0] > 0]
    return (
        [z, x[x > 0], x.masked_select(y[0] > 0), x.gt(0).nonzero(), torch.where(x > 0), x[:, y[0] > 0]],
        [picked @ y.T, picked.sum(0), picked.softmax(1), torch.cat([x, picked, x]), picked.shape[0] * 2],
    )


def items(x: Tensor, count: Tensor) -> object:
    n = count.item()
    torch._check(n >= 0)
    torch._check(n <= x.shape[0])
    return x[:n], x[n:] * n, x.split([n, x.shape[0] - n])[1], torch.arange(2 * n + 1), x.new_ones(n, 3).sum(0)


def rounded_items(x: Tensor, real: Tensor) -> object:
    value = real.item()
    return (
        x * value,
        x + math.trunc(value),
        x - math.trunc(value * 3) // 2 % 5,
        value / 2,
        x * (real > 0).item(),
    )


def experts(x: Tensor, gate: Tensor, weights: Tensor) -> Tensor:
    shares, chosen = (x @ gate).softmax(1).topk(2)
    y = torch.zeros_like(x)
    for expert in range(weights.shape[0]):
        token, slot = torch.where(chosen == expert)
        y.index_add_(0, token, (x[token] @ weights[expert]).relu() * shares[token, slot, None])
    return y


def counts(x: Tensor, times: Tensor) -> object:
    return x.repeat_interleave(times, 0), times.repeat_interleave(2), times.bincount(), F.one_hot(times, 5)


CASES: Cases = {
    "scatter/elements": lambda: Case(
        scatters,
        (randn(3, 5), randint(5, (3, 7)), randn(4, 8)[:3]),
        refuses=[((randn(3, 5), torch.full((3, 7), 41), randn(3, 8)), "41 bounds")],
    ),
    "scatter/slices": lambda: Case(slices, (randn(2, 4, 19), tensor([3, 0, 3]), randn(2, 3, 19))),
    "scatter/assignments": lambda: Case(assignments, (randn(4, 5, 6), tensor([2, -1]), tensor([0, -2]))),
    "scatter/dynamic": lambda: Case(
        lambda x, index, source: x.index_add(0, index, source),
        (randn(5, 40), randperm(4), randn(4, 40)),
        ({0: Dim("n")}, {0: Dim("m")}, {0: Dim("m")}),
        also=[(randn(300, 40), randint(300, (m,)), randn(m, 40)) for m in (0, 1, 3000)],
    ),
    "order/sorts": lambda: Case(sorts, (with_ties(3, 70),)),
    "order/long": lambda: Case(
        lambda x: (*x.sort(stable=True), *x.cummax(1)),
        (with_ties(2, 9),),
        ({1: AUTO},),
        also=[(with_ties(2, 5000),)],
    ),
    "order/ranks": lambda: Case(ranks, (randn(4, 9),)),
    "data/masks": lambda: Case(
        masks, (randn(6, 4), randn(6, 4)), also=[(randn(6, 4).abs() * sign, randn(6, 4)) for sign in (1, -1)]
    ),
    "data/items": lambda: Case(
        items,
        (randn(6, 2), tensor(4)),
        also=[(randn(6, 2), tensor(n)) for n in (0, 1, 6)],
        refuses=[((randn(6, 2), tensor(7)), "(7) inline constraint [0, 6]")],
    ),
    "data/position": lambda: Case(
        lambda x, i: x.select(0, i.item()),
        (randn(6, 2), tensor(4)),
        also=[(randn(6, 2), tensor(-6))],
        refuses=[((randn(6, 2), tensor(6)), "6")],
    ),
    "data/reals": lambda: Case(rounded_items, (randn(3), tensor(2.75)), also=[(randn(3), tensor(-4.5))]),
    "data/experts": lambda: Case(experts, (randn(9, 8), randn(8, 3), randn(3, 8, 8))),
    "data/counts": lambda: Case(
        counts,
        (randn(4, 2), tensor([2, 0, 3, 1])),
        also=[(randn(4, 2), tensor([0, 0, 0, 0]))],
        refuses=[((randn(4, 2), tensor([2, -1, 3, 1])), "negative")],
    ),
}
