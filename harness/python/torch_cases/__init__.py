"""The programs that check_torch.py compares with PyTorch, by name."""

from torch_cases import exports, gradients, indexing, layers, models, operators
from torch_cases.case import FORMS, Case

CASES = operators.CASES | layers.CASES | indexing.CASES | exports.CASES | gradients.CASES | models.CASES

__all__ = ["CASES", "FORMS", "Case"]
