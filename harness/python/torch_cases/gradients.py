"""Gradients, above all at kinks, ties and overflows, where finite differences cannot say what is right."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn, randn, tensor
from torch.export import Dim

from torch_cases.case import INF, NAN, Case, Cases

Unary = Callable[[Tensor], Tensor]


def each(x: Tensor, *functions: Unary, tolerance: float = 0.0) -> Case:
    """Gives each function a copy of x, so that each has a gradient of its own.

    Only the raw form is compared, since a decomposition has other gradients at such points in PyTorch too.
    """

    def apply(*copies: Tensor) -> list[Tensor]:
        return [function(copy) for function, copy in zip(functions, copies, strict=True)]

    return Case(apply, tuple(x.clone() for _ in functions), grad=True, forms=["raw"], tolerance=tolerance)


def activations() -> Case:
    return each(
        tensor([-200.0, -3, -1, -0.5, 0, 0.5, 1, 3, 6, 30, 200]),
        *(
            F.relu,
            F.relu6,
            F.hardtanh,
            F.hardsigmoid,
            F.hardswish,
            F.leaky_relu,
            F.elu,
            F.selu,
            F.silu,
            F.mish,
        ),
        *(F.gelu, F.softplus, F.logsigmoid, torch.sigmoid, torch.tanh, torch.abs, torch.sign, torch.floor),
        lambda x: F.gelu(x, approximate="tanh"),
        lambda x: x.clamp(-1, 3),
        lambda x: torch.maximum(x, x.flip(0) * 0),
        lambda x: x**0,
        lambda x: x.abs() ** 1.5,
        tolerance=1e-4,
    )


def ties() -> Case:
    return each(
        tensor([[1.0, 3, 3, 0], [0, 0, 0, 0], [2, 0, -1, -1]]),
        torch.max,
        lambda x: x.amax(1),
        lambda x: x.amin(0),
        lambda x: x.max(1).values,
        lambda x: x.min(1, keepdim=True).values,
        lambda x: x.prod(1),
        lambda x: x.cumprod(1),
        lambda x: x.norm(dim=1),
        lambda x: x.std(1),
        lambda x: x.logsumexp(1),
        lambda x: F.normalize(x + 1),
        lambda x: F.max_pool2d(x[None], 2, 1, 1),
        lambda x: F.max_pool1d(x[None], 2, 1, dilation=2),
        lambda x: F.adaptive_max_pool2d(x[None], (2, 3)),
    )


def not_finite() -> Case:
    return each(
        tensor([[-INF, 1.0, 2], [NAN, 0, 1], [-INF, -INF, 0]]),
        F.relu,
        lambda x: x.amax(1),
        lambda x: x.max(1).values,
        lambda x: x.softmax(1),
        lambda x: x.log_softmax(1),
        lambda x: x.clamp(min=0),
        lambda x: F.max_pool1d(x[None], 2, 1, 1),
    )


def moves() -> Case:
    index = tensor([2, 0, 2])
    return each(
        randn(2, 4, 6, 5),
        lambda x: x[:, 1::2, 1:5:3].flip(3),
        lambda x: torch.cat([x, x[:, :1] * 2], 1).roll(2, 2),
        lambda x: x[:, index].cumsum(2),
        lambda x: x.diagonal(1, 2, 3).repeat(1, 2, 1),
        lambda x: F.pad(x, (2, 1, 1, 0), "reflect"),
        lambda x: F.pad(x, (1, -1)),
        lambda x: F.unfold(x, 2, dilation=2, padding=1, stride=2),
        lambda x: F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False),
        lambda x: F.adaptive_avg_pool2d(x, (4, 2)),
        lambda x: F.interpolate(x, scale_factor=1.5, mode="bilinear"),
        lambda x: F.scaled_dot_product_attention(x, x * 2, x.sin(), is_causal=True),
        tolerance=1e-4,
    )


def losses() -> Case:
    labels, weights, target = tensor([2, 0, 3, -100, 1]), torch.rand(4), torch.rand(5, 4)
    return each(
        randn(5, 4),
        lambda x: F.cross_entropy(x, labels),
        lambda x: F.cross_entropy(x, labels, weights, label_smoothing=0.2),
        lambda x: F.cross_entropy(x, target, weights, label_smoothing=0.1),
        lambda x: F.cross_entropy(x.T[None], labels[None], reduction="none"),
        lambda x: F.nll_loss(x, labels.relu(), weights, ignore_index=0, reduction="sum"),
        lambda x: F.nll_loss(x[0], labels[0]),
        lambda x: F.mse_loss(x, target),
        lambda x: F.l1_loss(x, target, reduction="sum"),
        lambda x: F.smooth_l1_loss(x, target, beta=0.7, reduction="none"),
        lambda x: F.binary_cross_entropy_with_logits(x, target, weights, pos_weight=weights * 3),
    )


def stops(x: Tensor, y: Tensor) -> tuple[Tensor, ...]:
    wave = x.sin()
    with torch.no_grad():
        frozen = wave * 5
        with torch.enable_grad():
            thawed = y.cos()
    shifted = y * 2
    with torch.no_grad():
        shifted.mul_(x)
    partly = x * 3
    partly[1:3] = y[:2]
    return wave * frozen, x.detach() * y, thawed, shifted, partly, frozen


class Layers(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Embedding(7, 8, padding_idx=2)
        self.convolutions = nn.Sequential(
            nn.Conv2d(4, 8, 3, 2, 1),
            nn.BatchNorm2d(8).eval(),
            nn.Conv2d(8, 8, (3, 2), padding=2, dilation=2, groups=2),
            nn.GroupNorm(2, 8),
            nn.ConvTranspose2d(8, 8, 3, 2, 1, 1),
            nn.BatchNorm2d(8, track_running_stats=False),
            nn.Conv2d(8, 8, 3, 3, groups=8),
        )
        self.convolutions[2].bias = self.convolutions[4].bias = (
            None  # a norm leaves them only rounding errors
        )
        self.norms = nn.Sequential(nn.LayerNorm(8), nn.Linear(8, 8), nn.RMSNorm(8))
        self.head = nn.Linear(8, 7)
        self.head.weight = self.table.weight
        self.head.bias.requires_grad_(False)

    def forward(self, images: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        return self.convolutions(images), self.head(self.norms(self.table(tokens)))


def branches(flag: Tensor, x: Tensor, y: Tensor) -> Tensor:
    result: Tensor = torch.cond(flag, lambda a, b: a.sin() * b.sum(), lambda a, b: a.exp(), (x, y))
    return result


def dynamic(x: Tensor, w: Tensor) -> tuple[Tensor, ...]:
    return F.conv1d(x, w, stride=2, padding=1).relu(), x.mean(), x[:, :, 1::2].softmax(2)


def write_detached(x: Tensor) -> Tensor:
    return (x * 1).detach().mul_(x)


CASES: Cases = {
    "grad/activations": activations,
    "grad/ties": ties,
    "grad/not-finite": not_finite,
    "grad/moves": moves,
    "grad/losses": losses,
    "grad/stops": lambda: Case(stops, (randn(4), randn(4)), grad=True, forms=["raw"]),
    "grad/layers": lambda: Case(
        Layers(), (randn(2, 4, 9, 8), tensor([[1, 2, 1], [6, 0, 1]])), grad=True, tolerance=1e-3
    ),
    "grad/batch-norm": lambda: Case(
        nn.Sequential(nn.BatchNorm2d(3, momentum=0.3), nn.ReLU()),
        (randn(4, 3, 5, 2) + 1,),
        grad=True,
        tolerance=1e-4,
    ),
    "grad/half": lambda: Case(
        lambda x, w: F.gelu(F.linear(x, w)),
        (randn(5, 8).bfloat16(), randn(3, 8).bfloat16()),
        grad=True,
        tolerance=5e-2,
    ),
    "grad/cond": lambda: Case(
        branches, (tensor(True), randn(3), randn(2)), also=[(tensor(False), randn(3), randn(2))], grad=True
    ),
    "grad/dynamic": lambda: Case(
        dynamic,
        (randn(2, 3, 12), randn(4, 3, 3)),
        dynamic=({0: Dim.AUTO, 2: Dim.AUTO}, None),
        also=[(randn(5, 3, 21), randn(4, 3, 3))],
        grad=True,
        tolerance=1e-4,
    ),
    "grad/mask": lambda: Case(
        lambda x, n: x[x > 0].sin().sum() * n.item(),
        (randn(9), tensor(3)),
        also=[(-torch.rand(9), tensor(2))],
        grad=True,
    ),
    "grad/write-detached": lambda: Case(
        write_detached, (randn(3),), grad=True, unsupported="trained detached", forms=["raw"]
    ),
}
