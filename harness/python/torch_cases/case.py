"""What a case is. Exporting is slow, so one case returns many results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor, nn

Inputs = tuple[Tensor, ...]
INF, NAN = float("inf"), float("nan")


class Function(nn.Module):
    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *args: Tensor) -> object:
        return self.function(*args)


@dataclass
class Case:
    model: Callable[..., object]
    example: Inputs
    dynamic: tuple[object, ...] | None = None  # torch.export's dynamic_shapes, one entry per input
    also: Sequence[Inputs] = ()  # further inputs that must give eager's result
    refuses: Sequence[tuple[Inputs, str]] = ()  # inputs, and words of the message
    unsupported: str | None = None  # words of the message that refuses the model itself
    decomposes: bool = True  # False where PyTorch's decomposition changes the result or needs a scatter
    tolerance: float = 0.0  # relative, where that of the result's type is too tight

    @property
    def module(self) -> nn.Module:
        return self.model if isinstance(self.model, nn.Module) else Function(self.model)

    @property
    def dynamic_shapes(self) -> object:
        return self.dynamic if isinstance(self.model, nn.Module) else self.dynamic and {"args": self.dynamic}


Cases = dict[str, Callable[[], Case]]
