"""Whole models with seeded weights, at sizes small enough for the interpreter."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn, randint, randn
from torch.export import Dim

from torch_cases.case import Case, Cases

TOLERANCE = 1e-3
VISION = """resnet50 resnext50_32x4d mobilenet_v2 mobilenet_v3_small efficientnet_b0 convnext_tiny densenet121
    shufflenet_v2_x0_5 squeezenet1_1 regnet_y_400mf swin_t"""


def prepared(model: nn.Module) -> nn.Module:
    """Gives values to what starts as zeros or ones, which would hide faults."""
    for name, value in model.state_dict().items():
        if value.is_floating_point() and value.min() == value.max():
            value.add_(
                torch.rand_like(value) * 0.5 if "running_var" in name else torch.randn_like(value) * 0.1
            )
    return model.eval()


def vision(name: str, **options: object) -> Case:
    import torchvision

    model = prepared(torchvision.models.get_model(name, **options))
    return Case(model, (randn(2, 3, 64, 64),), tolerance=TOLERANCE)


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(inplace=True))
        self.middle = nn.Sequential(
            nn.MaxPool2d(2), nn.Conv2d(8, 16, 3, padding=1), nn.GroupNorm(4, 16), nn.SiLU()
        )
        self.learned = nn.ConvTranspose2d(16, 8, 2, 2)
        self.out = nn.Conv2d(32, 2, 3, padding=1, padding_mode="reflect")

    def forward(self, x: Tensor) -> Tensor:
        skip = self.down(x)
        low = self.middle(skip)
        smooth = F.interpolate(low, scale_factor=2, mode="bilinear", align_corners=True)
        return self.out(torch.cat([skip, self.learned(low), smooth], 1))


class Decoder(nn.Module):
    """One block in Llama's manner: rotary positions, shared key heads, RMS norm, a gate and a tied head."""

    def __init__(self) -> None:
        super().__init__()
        self.embed, self.norm = nn.Embedding(50, 32), nn.RMSNorm(32)
        self.qkv, self.up, self.down = nn.Linear(32, 64), nn.Linear(32, 96), nn.Linear(48, 32)

    @staticmethod
    def rotate(x: Tensor) -> Tensor:
        angles = torch.outer(
            torch.arange(x.shape[2]).float(), 1.0 / 1e4 ** (torch.arange(0, 8, 2) / 8)
        ).repeat(1, 2)
        return x * angles.cos() + torch.cat([-x[..., 4:], x[..., :4]], -1) * angles.sin()

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.embed(tokens)
        q, k, v = self.qkv(self.norm(x)).unflatten(2, (8, 8)).transpose(1, 2).split([4, 2, 2], 1)
        mixed = F.scaled_dot_product_attention(
            self.rotate(q), self.rotate(k), v, is_causal=True, enable_gqa=True
        )
        x = x + mixed.transpose(1, 2).flatten(2)
        gate, value = self.up(self.norm(x)).chunk(2, -1)
        return F.linear(x + self.down(F.silu(gate) * value), self.embed.weight)


def encoder() -> Case:
    layer = nn.TransformerEncoderLayer(32, 4, 64, activation="gelu", batch_first=True)
    return Case(prepared(nn.TransformerEncoder(layer, 2)), (randn(2, 9, 32),), tolerance=TOLERANCE)


CASES: Cases = {
    **{f"model/{name}": partial(vision, name) for name in VISION.split()},
    "model/vit_b_16": partial(vision, "vit_b_16", image_size=64),
    "model/unet": lambda: Case(prepared(UNet()), (randn(1, 3, 12, 20),), tolerance=TOLERANCE),
    "model/encoder": encoder,
    "model/decoder": lambda: Case(
        prepared(Decoder()),
        (randint(50, (2, 7)),),
        ({0: Dim("batch"), 1: Dim("length", max=512)},),
        also=[(randint(50, (1, 1)),), (randint(50, (3, 20)),)],
        tolerance=TOLERANCE,
    ),
}
