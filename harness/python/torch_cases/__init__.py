"""The programs that check_torch.py compares with PyTorch, by name."""

from torch_cases import exports, layers, models, operators
from torch_cases.case import FORMS, Case

CASES = operators.CASES | layers.CASES | exports.CASES | models.CASES

__all__ = ["CASES", "FORMS", "Case"]
