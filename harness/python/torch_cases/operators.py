"""Elementwise ops, type promotion, views, indexing, factories and reductions."""

import torch
import torch.nn.functional as F
from torch import Tensor, randint, randn, tensor
from torch.export import Dim

from torch_cases.case import INF, NAN, Case, Cases

FUNCTIONS = """neg abs floor ceil trunc round sqrt rsqrt exp exp2 expm1 log log1p log2 log10 sin cos tan asin
    acos atan sinh cosh tanh asinh acosh atanh erf erfc reciprocal square sign sigmoid isnan isinf isfinite
    logical_not nan_to_num"""
ACTIVATIONS = "relu relu6 hardtanh leaky_relu elu selu celu softplus logsigmoid hardsigmoid silu mish"
BINARY = "add sub mul div minimum maximum eq ne lt le gt ge logical_and logical_or logical_xor"


def edges(dtype: torch.dtype = torch.float32) -> Tensor:
    return tensor(
        [0.0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 0.3, -7.25, 25, -30, INF, -INF, NAN], dtype=dtype
    )


def functions(x: Tensor) -> object:
    return [getattr(torch, name)(x) for name in FUNCTIONS.split()]


def activations(x: Tensor) -> object:
    finite = x[:13]
    return (
        [getattr(F, name)(x) for name in ACTIVATIONS.split()],
        [F.hardswish(finite), F.gelu(finite), F.gelu(finite, approximate="tanh"), F.glu(x[:12])],
        [F.softplus(x, 2.5, 3), F.elu(x, 0.3), F.celu(x, 2), F.hardtanh(x, -2, 0.4), F.leaky_relu(x, 0.2)],
        [F.prelu(x.view(2, 4, 2), x[2:6]), F.prelu(x, x[2:3]), F.threshold(x, 0.5, 7)],
    )


def binary(a: Tensor, b: Tensor) -> object:
    return [getattr(torch, name)(a, b) for name in BINARY.split()]


def division(a: Tensor, b: Tensor) -> object:
    return a // b, a % b, a.fmod(b), a.div(b, rounding_mode="trunc"), a // 3, a % -3, a / b


def powers(x: Tensor) -> object:
    return [x**e for e in (0, 1, 2, 3, 0.5, -0.5, -1, -2, 2.5, 5)], 2**x, x ** x[:, None], x.atan2(x[:, None])


def promotion(
    flag: Tensor, u8: Tensor, i8: Tensor, i64: Tensor, f16: Tensor, bf16: Tensor, f64: Tensor
) -> object:
    return (
        [
            flag + flag,
            flag * flag,
            flag + 1,
            flag * 2.5,
            flag / flag,
            u8 + i8,
            u8 + 200,
            u8 * i64[0],
            u8 < 300,
        ],
        [i8 * 1.5, i64 + f16, f16 + bf16, f16 * f64[0], i8 + f64[0], flag + i8[0], i64[0] + 0.5, f16 + f64],
        [f16 * 1e5 * 1e-5, bf16 / 3, f16 == 0.1, 1 - f16, i64**2, i8.sum(), flag.sum(), u8.any(), i8.sin()],
        [torch.where(flag, i8, 2.5), torch.where(flag, 1, 0), torch.cat([i8, f16]), i8.clamp(-1.5, 2)],
        [f64.to(torch.int32), f64.bool(), i64.to(torch.uint8), f64.type_as(bf16), i8.floor(), i8.sign()],
    )


def bits(a: Tensor, b: Tensor) -> object:
    c = a.clone()
    c |= b
    return a & b, a | 5, a ^ b, ~a, a << 3, a >> 1, a << b, ~(a > 0) & (b > 1), c


def selection(x: Tensor, y: Tensor) -> object:
    return (
        [x.clamp(-0.5, 0.5), x.clamp(min=0), x.clamp(1, -1), x.clamp(y, y + 1), x.clamp_max(0.1)],
        [x.masked_fill(y > 0, -INF), x.masked_fill(y > 0, y[0]), x.lerp(y, 0.7), x.lerp(y, x), x.copysign(y)],
        [
            x.add(y, alpha=3),
            torch.rsub(x, y, alpha=0.5),
            x.addcmul(x, y, value=2),
            x.addcdiv(x, y, value=0.1),
        ],
        [x.tril(), x.triu(1), x.tril(-2), x.triu(-9), x.multiply(y).absolute().clip(0, 1).greater(0.5)],
    )


def views(x: Tensor) -> object:
    return (
        [x.view(-1, 4), x.flatten(1), x.unflatten(2, (2, -1)), x[:, None].squeeze(), x[:1].squeeze((0, 1))],
        [
            x.permute(2, 0, -2),
            x.mT,
            x[0].t(),
            x[0].T,
            x.movedim(0, 2),
            x.movedim((2, 0), (0, 1)),
            x.swapaxes(0, 1),
        ],
        [
            x[:, :1].expand(5, -1, 7, -1),
            x[0].expand_as(x),
            x.unfold(2, 3, 1),
            x.unfold(1, 2, 2),
            x[0, 0, 0].flatten(),
        ],
        [x[:, 1:], x[..., ::3], x[-1, -2:], x[:, 9:], x[:, -9:2], x[:, 2:1], x.narrow(2, -3, 2), x[1, 2, 3]],
        [x.diagonal(), x.diagonal(1, 2, 0), x.diagonal(-1, 1, 2), x.diagonal(7), x.ravel()],
        [x.split(3, 2), x.split([1, 0, 2], 1), x.chunk(2, 1), x.chunk(3, 2), x.unbind(1)],
    )


def movement(x: Tensor) -> object:
    return (
        [torch.cat([x, x[:, :1], x[:, :0]], -2), torch.cat([x.new_zeros(0), x]), torch.stack([x, -x], -1)],
        [x.flip(0, 2), x.roll(-5, 2), x.roll((1, 2), (0, 1)), x.roll(7), x.repeat(2, 1, 2, 3), x.tile(2)],
        [x.repeat_interleave(3, 1), x.repeat_interleave(2), torch.broadcast_tensors(x[0, 0], x[..., :1])],
        [torch.meshgrid(x[0, 0], x[0, :, 0], indexing=order) for order in ("ij", "xy")],
        [F.pixel_shuffle(x.reshape(1, 8, 1, 3), 2), F.pixel_unshuffle(x.reshape(3, 2, 4), 2)],
        [F.pad(x, (1, 2, 0, 1), value=1.5), F.pad(x, (-1, 2, 1, -2))],
        [F.pad(x, (3, 1, 0, 2), mode) for mode in ("reflect", "replicate", "circular")],
    )


def indexing(x: Tensor, i: Tensor, j: Tensor) -> object:
    return (
        [x[i], x[:, i], x[i, j], x[i, :, j], x[:, i, j], x[..., i[0, 0]], x[[0, 2], 1:], x[i.int()]],
        [x.index_select(1, j), F.embedding(j, x[0]), x.gather(2, j.expand(2, 3, 3)), F.one_hot(j, 4)],
        [x.slice_scatter(x[:, :2] * 2, 1, 0, 4, 2), x.select_scatter(x[..., 0] + 1, 2, -1)],
    )


def factories(x: Tensor) -> object:
    return (
        [torch.zeros(2, 0), torch.ones(3, dtype=torch.int8), torch.full((2,), 7), torch.full((), True)],
        [
            torch.full_like(x, 1.5),
            torch.zeros_like(x, dtype=torch.bool),
            x.new_ones(2, 1),
            x.new_full((3,), -INF),
        ],
        [
            torch.arange(5),
            torch.arange(9, -3, -4),
            torch.arange(0, 1, 0.3),
            torch.arange(2, 6, dtype=torch.half),
        ],
        [torch.linspace(-1, 2, 7), torch.linspace(3, 4, 1), torch.eye(2, 3), tensor([1.0, 2.0]) * x[:2]],
        [x.clone().fill_(3), x.clone().zero_(), F.dropout(x, 0.5, training=False), 5, 0.25, True],
    )


def reductions(x: Tensor) -> object:
    return (
        [
            x.sum(),
            x.sum((0, -1), keepdim=True),
            x.sum(1, dtype=torch.float64),
            x.prod(1),
            x.mean(-1),
            x.mean(),
        ],
        [x.amax((0, 2)), x.amin(1, keepdim=True), x.max(), x.min(), *x.max(1), *x.min(-1, keepdim=True)],
        [x.argmax(), x.argmin(1), x.argmax(0, keepdim=True), (x > 0).any(1), (x > -1).all((0, 2)), x.all()],
        [
            x.var(),
            x.std(1),
            x.var(2, unbiased=False),
            torch.var_mean(x.tanh(), 1, correction=2, keepdim=True),
        ],
        [x.logsumexp(1), x.softmax(1), x.log_softmax(-1), x.norm(), F.normalize(x, dim=2)],
        [torch.linalg.vector_norm(x, order, 1) for order in (0, 1, 3, INF, -INF)],
        [x[0, 0, 0].sum(0), x[0, 0, 0].softmax(0), x[0, 0, 0].argmax()],
    )


def running_totals(x: Tensor) -> object:
    return (
        x.cumsum(1),
        x.cumsum(0),
        (x > 0).cumsum(-1),
        (1 + x / 99).cumprod(1),
        x.diff(prepend=x[:, :1]),
        (x > 0).diff(dim=0),
    )


def with_extremes() -> Tensor:
    x = randint(-2, 3, (3, 4, 5)).float()
    x[0, 1, 2], x[1, :, 1], x[2, 0, 0] = NAN, -INF, INF
    return x


def promoted_inputs() -> tuple[Tensor, ...]:
    whole, real = tensor([3, -100, 0, 77]), tensor([0.1, -3.7, 0.0, 300.5], dtype=torch.float64)
    return whole > 0, whole.byte(), whole.char(), whole * 5, real.half(), real.bfloat16(), real


ROWS, COLUMNS = tensor([[2], [-3]]), tensor([0, 3, 1])

CASES: Cases = {
    "pointwise/functions": lambda: Case(functions, (edges(),)),
    "pointwise/functions-f16": lambda: Case(functions, (edges(torch.half),)),
    "pointwise/functions-f64": lambda: Case(functions, (edges(torch.double),)),
    "pointwise/functions-integer": lambda: Case(functions, (torch.arange(-3, 4),)),
    "pointwise/activations": lambda: Case(activations, (edges(),)),
    "pointwise/activations-bf16": lambda: Case(activations, (edges(torch.bfloat16),)),
    "pointwise/binary": lambda: Case(binary, (edges(), edges()[:, None])),
    "pointwise/binary-integer": lambda: Case(
        binary, (torch.arange(-2, 3).int(), torch.arange(-2, 3)[:, None])
    ),
    "pointwise/division": lambda: Case(
        division,
        (edges(), tensor([[0.1], [-2.0], [0.0], [INF], [-0.5]])),
        also=[(edges() * 3e6, randn(5, 1))],
    ),
    "pointwise/division-integer": lambda: Case(
        division,
        (torch.arange(-7, 8), tensor([[2], [-2], [7]])),
        refuses=[((torch.arange(-7, 8), tensor([[2], [0], [7]])), "zero")],
    ),
    "pointwise/powers": lambda: Case(powers, (edges(),)),
    "pointwise/promotion": lambda: Case(promotion, promoted_inputs()),
    "pointwise/bits": lambda: Case(bits, (torch.arange(-4, 4), torch.arange(8))),
    "pointwise/selection": lambda: Case(selection, (randn(3, 5), randn(5))),
    "shape/views": lambda: Case(views, (randn(2, 3, 4),)),
    "shape/movement": lambda: Case(movement, (randn(2, 3, 4),)),
    "shape/indexing": lambda: Case(
        indexing,
        (randn(3, 4, 5), ROWS, COLUMNS),
        refuses=[((randn(3, 4, 5), ROWS * 9, COLUMNS), "18"), ((randn(3, 4, 5), ROWS, -COLUMNS), "-3")],
    ),
    "shape/factories": lambda: Case(factories, (randn(4),)),
    "reduce/all": lambda: Case(reductions, (randn(3, 4, 5),), also=[(with_extremes(),)]),
    "reduce/f16": lambda: Case(reductions, (randn(3, 4, 5).half(),), tolerance=5e-3),
    "reduce/running": lambda: Case(running_totals, (randn(2, 70),), tolerance=1e-4),
    "reduce/running-dynamic": lambda: Case(
        running_totals,
        (randn(2, 70),),
        ({1: Dim.AUTO},),
        also=[(randn(2, 3),), (randn(2, 2100),)],
        tolerance=1e-4,
    ),
    "reduce/empty": lambda: Case(
        lambda x: (x.sum(1), x.mean(1), x.prod(), x.amax(2), x.any(1), x.softmax(1), x.var(1), x.mT @ x),
        (randn(2, 0, 3),),
    ),
}
