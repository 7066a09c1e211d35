"""What a case is. Exporting is slow, so one case returns many results."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass

from torch import Tensor, nn
from torch.export import ExportedProgram, export

Inputs = tuple[Tensor, ...]
FORMS = ("raw", "decomposed")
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
    forms: Sequence[str] = FORMS
    tolerance: float = 0.0  # relative, where that of the result's type is too tight
    grad: bool = False  # also compare the gradients of the inputs and parameters

    @property
    def module(self) -> nn.Module:
        return self.model if isinstance(self.model, nn.Module) else Function(self.model)

    def export(self) -> ExportedProgram:
        """Works on copies, since tracing may write to the inputs."""
        shapes = (
            self.dynamic if isinstance(self.model, nn.Module) else self.dynamic and {"args": self.dynamic}
        )
        return export(deepcopy(self.module), deepcopy(self.example), dynamic_shapes=shapes)


Cases = dict[str, Callable[[], Case]]
