"""Trains a small convolutional net with docs/examples/train.c and with PyTorch, and compares the losses."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor, nn

STEPS, RATE, TOLERANCE = 50, 0.02, 1e-3


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(3, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(8, 16, 3, 2, 1), nn.ReLU(), nn.Flatten(), nn.Linear(16 * 4 * 4, 10)),
        )

    def forward(self, images: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(self.layers(images), labels)


def torch_losses(model: nn.Module, batch: dict[str, Tensor]) -> list[float]:
    optimizer = torch.optim.SGD(model.parameters(), RATE)
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = model(**batch)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def hone_losses(program: str, model: nn.Module, batch: dict[str, Tensor]) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        archive, inputs = Path(folder, "model.pt2"), Path(folder, "batch.safetensors")
        torch.export.save(torch.export.export(model, tuple(batch.values())), archive)
        save_file(batch, inputs)
        command = [program, str(archive), str(inputs), str(STEPS), str(RATE)]
        return [float(line) for line in subprocess.check_output(command, text=True).split()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--example", default="build/examples/train")
    torch.manual_seed(0)
    model, batch = Classifier(), {"images": torch.randn(32, 3, 16, 16), "labels": torch.randint(10, (32,))}
    got = torch.tensor(hone_losses(parser.parse_args().example, model, batch))
    wanted = torch.tensor(torch_losses(model, batch))
    worst = float((got / wanted - 1).abs().max())
    print(f"the loss fell from {got[0]:.4f} to {got[-1]:.4f}, and stayed within {worst:.1e} of PyTorch's")
    return int(not worst <= TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
