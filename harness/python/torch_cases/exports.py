"""What an export means beyond its ops: dynamic sizes, guards, mutation, branches, state and refusals."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn, randn, tensor
from torch.export import Dim

from torch_cases.case import INF, NAN, Case, Cases

AUTO = Dim.AUTO
EDGES = [0.0, -0.0, 2.0**-127, 7e-39, 1.5, 248.0, 464.0, 465.0, 61439.0, 61440.0, 3e38, INF, -INF, NAN]
YES, NO = tensor(True), tensor(False)


def size_arithmetic(x: Tensor) -> object:
    n = x.shape[0]
    return (
        [x.reshape(-1), x.view(n, 2, -1), x[1:], x[: n // 2], x[-1], x[::2], x.flip(0), torch.cat([x, x])],
        [
            x * n,
            x / n**0.5,
            x.mean(0),
            x.softmax(0),
            torch.arange(n),
            x.new_ones(n + 1),
            x @ x.T,
            x.argmax(0),
        ],
        [n * 3 + 1, n % 3, x * (n / 2), x.T.tril(), F.pad(x, (0, 0, 1, n))],
    )


def dynamic_image(x: Tensor) -> object:
    y = F.max_pool2d(F.conv2d(x, x.new_ones(4, 3, 3, 3), stride=2, padding=1), 3, 2, 1, ceil_mode=True)
    return (
        [
            y.flatten(1),
            F.adaptive_avg_pool2d(y, 1),
            F.adaptive_avg_pool2d(x, 3),
            F.avg_pool2d(x, 3, 2, 1, True),
        ],
        [F.interpolate(y, x.shape[2:], mode="bilinear") + x[:, :1], F.interpolate(y, scale_factor=2)],
        [F.conv_transpose2d(y, x.new_ones(4, 2, 3, 2), stride=2), F.group_norm(y, 2)],
    )


def writes_to_views(x: Tensor) -> object:
    y = x * 2
    column, flat, copied = y[:, 1], y.view(-1), y.t().reshape(-1)
    before = y + 0
    y[1:, ::2] += 5
    column.mul_(-1)
    y.t()[3].clamp_(min=0)
    y.chunk(2, 1)[1].sigmoid_()
    y[0, 0] = 9
    y[y < -1] = 0.5
    copied.add_(100)
    y.contiguous().sub_(1)
    y.t().contiguous().zero_()
    y.to(torch.float32).mul_(3)
    y.to(torch.float32, copy=True).zero_()
    y.reshape(2, 6)[1].neg_()
    y.detach().unsqueeze_(0).add_(x[0].double())
    return y, column, flat, copied, before


def writes_to_inputs(a: Tensor, b: Tensor, c: Tensor) -> object:
    old = a.clone()
    a.copy_(b)
    b[1:].add_(old[:-1])
    with torch.no_grad():
        a.relu_()
    return a * c, old, None, b


def bounded(scalar: Tensor) -> Tensor:
    n = scalar.item()
    torch._check(n >= 2)
    torch._check(n <= 5)
    return scalar * n


def branches(flag: Tensor, a: Tensor, b: Tensor) -> object:
    def inner(p: Tensor, q: Tensor) -> Tensor:
        return torch.cond(p.sum() > 3, lambda r: r + 1, lambda r: r // q, (p,))

    return torch.cond(flag, lambda p, _: bounded(p), inner, (a, b))


def without_autocast(x: Tensor) -> Tensor:
    with torch.autocast("cpu", enabled=False):
        return x @ x


def with_autocast(x: Tensor, w: Tensor) -> object:
    with torch.autocast("cpu", torch.bfloat16):
        y = F.linear(x, w, w[0])
        mixed = [y + x, torch.cat([x, y]), y.softmax(1), y.prod(2), F.conv1d(x, w[:4, :6].reshape(4, 3, 2))]
        others = [F.scaled_dot_product_attention(x, y, x), without_autocast(w), x.double() @ w.double()]
    return y, mixed, others, x @ w


class Cache(nn.Module):
    rows: Tensor
    used: Tensor
    scale: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("rows", randn(3, 6).t())
        self.register_buffer("used", tensor([1]), persistent=False)
        self.register_buffer("scale", randn(3))

    def forward(self, x: Tensor) -> Tensor:
        self.rows.index_copy_(0, self.used + torch.arange(2), x * self.scale)
        self.used += 2
        return self.rows.sum(0)


class Float8(nn.Module):
    table: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("table", torch.arange(256, dtype=torch.uint8).view(torch.float8_e5m2))

    def forward(self, x: Tensor) -> object:
        kinds = [getattr(torch, f"float8_{n}") for n in ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu")]
        return [x.to(kind)[1:].double() for kind in kinds], self.table.view(16, 16).t().float()


class State(nn.Module):
    """Tied, strided and offset weights, and every kind of constant."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(4, 4), nn.Linear(4, 4)
        self.second.weight = self.first.weight
        self.strided = nn.Parameter(randn(4, 4).t())
        self.register_buffer("shifted", randn(9)[3:7])
        self.register_buffer("order", tensor([3, 0, -1]), persistent=False)
        self.register_buffer("nothing", randn(0, 4))
        self.plain = randn(4).half()

    def forward(self, x: Tensor) -> Tensor:
        y = self.second(self.first(torch.cat([x, self.nothing]))) @ self.strided + self.shifted
        return (y * self.plain)[:, self.order]


class Nested(nn.Module):
    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return first.sum() + (second * 2 if second.shape[0] % 4 == 0 else second)


def derived_sizes() -> Case:
    n = Dim("n", min=3, max=20)
    return Case(
        lambda a, b: a.view(-1, 2).sum(1) + b[1:],
        (randn(8), randn(5)),
        ({0: 2 * n}, {0: n + 1}),
        also=[(randn(14), randn(8))],
        refuses=[((randn(14), randn(9)), "9"), ((randn(9), randn(5)), "9"), ((randn(42), randn(22)), "42")],
    )


CASES: Cases = {
    "dynamic/arithmetic": lambda: Case(
        size_arithmetic, (randn(6, 4),), ({0: AUTO},), also=[(randn(9, 4),), (randn(34, 4),)]
    ),
    "dynamic/image": lambda: Case(
        dynamic_image, (randn(2, 3, 20, 25),), ({0: AUTO, 2: AUTO, 3: AUTO},), also=[(randn(3, 3, 29, 22),)]
    ),
    "dynamic/one-and-zero": lambda: Case(
        lambda x: F.layer_norm(F.linear(x, torch.eye(3, 4)), (3,)).flatten(1) + x.sum(),
        (randn(3, 2, 4),),
        ({0: Dim("batch")},),
        also=[(randn(1, 2, 4),), (randn(0, 2, 4),)],
    ),
    "dynamic/short-slices": lambda: Case(
        lambda x: (x[1:], x[:-1], x.flip(0), x.roll(1, 0), x.cumsum(0), x.repeat(2, 1), x[-1], x.amax(0)),
        (randn(5, 2),),
        ({0: AUTO},),
        also=[(randn(3, 2),), (randn(40, 2),)],
    ),
    "dynamic/derived": derived_sizes,
    "dynamic/guard": lambda: Case(
        Nested(),
        (randn(3), randn(8)),
        ({0: AUTO},) * 2,
        also=[(randn(5), randn(12))],
        refuses=[((randn(4), randn(9)), "9")],
    ),
    "dynamic/guard-on-args": lambda: Case(
        lambda x: x * 2 if x.shape[0] % 4 == 0 else x,
        (randn(8),),
        ({0: AUTO},),
        also=[(randn(12),)],
        refuses=[((randn(9),), "9")],
    ),
    "dynamic/unreadable-guard": lambda: Case(
        lambda x: x * 2 if x.shape[0] ** 0.5 > 2.5 else x,
        (randn(8),),
        ({0: AUTO},),
        refuses=[((randn(4),), "example")],
    ),
    "write/views": lambda: Case(writes_to_views, (randn(3, 4),)),
    "write/inputs": lambda: Case(writes_to_inputs, (randn(5), randn(5), randn(5))),
    "control/cond": lambda: Case(
        branches,
        (YES, tensor([3]), tensor([0])),
        also=[(NO, tensor([99]), tensor([0])), (NO, tensor([-7]), tensor([2]))],
        refuses=[((YES, tensor([99]), tensor([1])), "99 5"), ((NO, tensor([1]), tensor([0])), "zero")],
    ),
    "control/cond-on-size": lambda: Case(
        lambda x: torch.cond(x.shape[0] > 4, torch.sin, torch.cos, (x,)),
        (randn(6),),
        ({0: Dim("n")},),
        also=[(randn(3),)],
    ),
    "control/autocast-off": lambda: Case(without_autocast, (randn(3, 3),)),
    "control/autocast": lambda: Case(with_autocast, (randn(2, 3, 8), randn(8, 8)), tolerance=2e-2),
    "state/buffers": lambda: Case(Cache(), (randn(2, 3),)),
    "state/float8": lambda: Case(Float8(), (torch.cat([randn(500) * 30, randn(500) / 99, tensor(EDGES)]),)),
    "state/weights": lambda: Case(State(), (randn(2, 4),)),
    "state/channels-last": lambda: Case(
        nn.Sequential(nn.Conv2d(3, 4, 2), nn.AdaptiveAvgPool2d(1)).to(memory_format=torch.channels_last),
        (randn(2, 3, 4, 5),),
    ),
    "write/diagonal": lambda: Case(lambda x: x.diagonal(1).mul_(2), (randn(3, 5),), forms=["raw"]),
    "refuse/ops": lambda: Case(
        lambda x: x.det() + x.matrix_exp(), (randn(4, 4),), unsupported="det matrix_exp"
    ),
    "refuse/training": lambda: Case(
        nn.InstanceNorm1d(3, track_running_stats=True), (randn(2, 3, 4),), unsupported="eval()", forms=["raw"]
    ),
    "refuse/dropout": lambda: Case(nn.Dropout(), (randn(4),), unsupported="dropout"),
}
