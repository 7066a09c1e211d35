"""The benchmark workloads, stated in PyTorch: what each suite case must compute.

`CASES` maps "suite/case" to a function returning a `Case`. Every random draw is seeded.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn


@dataclass
class Case:
    module: nn.Module
    inputs: tuple[Tensor, ...]
    train: bool = False  # time forward and backward together


class Function(nn.Module):
    def __init__(self, fn: Callable[..., object]) -> None:
        super().__init__()
        self.fn = fn

    def forward(self, *args: Tensor) -> object:
        return self.fn(*args)


def function(
    fn: Callable[..., object],
    *shapes: tuple[int, ...],
    train: bool = False,
    dtype: torch.dtype = torch.float32,
) -> Callable[[], Case]:
    def make() -> Case:
        torch.manual_seed(0)
        inputs = tuple(torch.randn(s).to(dtype).requires_grad_(train) for s in shapes)
        return Case(Function(fn), inputs, train)

    return make


def model(
    build: Callable[[], nn.Module],
    shape: tuple[int, ...],
    train: bool = False,
    dtype: torch.dtype = torch.float32,
) -> Callable[[], Case]:
    def make() -> Case:
        torch.manual_seed(0)
        net = build()
        for m in net.modules():  # default statistics would make batch norm an identity
            if isinstance(m, nn.BatchNorm2d):
                m.running_mean.normal_(0, 0.1)
                m.running_var.uniform_(0.5, 1.5)
                m.weight.data.uniform_(0.5, 1.5)
                m.bias.data.normal_(0, 0.1)
        return Case(net.train(train).to(dtype), (torch.randn(shape).to(dtype),), train)

    return make


def vision(name: str, batch: int, dtype: torch.dtype = torch.float32) -> Callable[[], Case]:
    def build() -> nn.Module:
        import torchvision  # only these cases need it

        return torchvision.models.get_model(name)

    return model(build, (batch, 3, 224, 224), dtype=dtype)


class Block(nn.Module):
    """One pre-norm transformer block."""

    def __init__(self, width: int, heads: int, causal: bool) -> None:
        super().__init__()
        self.heads, self.causal = heads, causal
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.proj = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        b, t, c = x.shape
        q, k, v = self.qkv(self.norm1(x)).view(b, t, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=self.causal)
        x = x + self.proj(mixed.transpose(1, 2).reshape(b, t, c))
        return x + self.down(F.gelu(self.up(self.norm2(x))))


def blocks(depth: int, width: int, heads: int, causal: bool = False) -> Callable[[], nn.Module]:
    return lambda: nn.Sequential(*(Block(width, heads, causal) for _ in range(depth)))


def row_sums(*xs: Tensor) -> tuple[Tensor, ...]:
    sums = [(2 * x + 1).sum(-1) for x in xs]
    return (*sums, sum(sums[1:], sums[0]))


def chain(a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
    first = a + 1
    third = first + 2 + 3
    return first, third, third + b


def softmax(x: Tensor) -> Tensor:
    return x.softmax(-1)


def cat(a: Tensor, b: Tensor) -> Tensor:
    return torch.cat([a + 1, b + 2])


def cos_cos(a: Tensor, b: Tensor) -> Tensor:
    return torch.cos(torch.cos(a + b))


def add_norm_gelu(x: Tensor, skip: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    return F.gelu(F.layer_norm(x + skip, x.shape[-1:], gain, bias))


BF16 = torch.bfloat16
NORM = ((4096, 1024), (4096, 1024), (1024,), (1024,))
CASES: dict[str, Callable[[], Case]] = {
    "resnet18/b16": vision("resnet18", 16),
    "resnet18/b1": vision("resnet18", 1),
    "resnet18/b16-bf16": vision("resnet18", 16, dtype=BF16),
    "resnet18/b16-fp16": vision("resnet18", 16, dtype=torch.float16),
    "softmax/2x8192": function(softmax, (2, 8192)),
    "softmax/4096x8192": function(softmax, (4096, 8192)),
    "softmax/32x262144": function(softmax, (32, 262144)),
    "spills/30": function(row_sums, *[(512, 2560)] * 30),
    "pointwise/cat-1k": function(cat, (1024,), (1024,)),
    "pointwise/cat-16m": function(cat, (1 << 24,), (1 << 24,)),
    "pointwise/chain-1k": function(chain, (1024,), (1024,)),
    "norm/add-norm-gelu": function(add_norm_gelu, *NORM),
    "partition/cos-cos": function(cos_cos, (2048, 2048), (2048, 2048), train=True),
    "partition/add-norm-gelu": function(add_norm_gelu, *NORM, train=True),
    "partition/block": model(blocks(1, 768, 12, causal=True), (4, 256, 768), train=True),
    "mobilenet/b1": vision("mobilenet_v2", 1),
    "transformer/b1-s128": model(blocks(12, 768, 12), (1, 128, 768)),
    "transformer/b8-s512-bf16": model(blocks(2, 768, 12, causal=True), (8, 512, 768), dtype=BF16),
}
