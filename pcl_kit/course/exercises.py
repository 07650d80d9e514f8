"""Checking a student's answer, and saying what is wrong with it."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def check(answer: Any, expected: Any, slips: Mapping[str, Any] | None = None) -> bool:
    """Print a verdict. `slips` maps a hint to the answer that a common mistake gives."""
    if answer is None or answer is ...:
        print("Not yet: there is no answer. Replace the ... above.")
        return False
    found, wanted = _numbers(answer), _numbers(expected)
    if _agree(found, wanted):
        print("Right:", _short(found))
        return True
    hints = [hint for hint, slip in (slips or {}).items() if _agree(found, _numbers(slip))]
    if hints:
        print("Not yet:", hints[0])
    elif found.shape != wanted.shape:
        print(f"Not yet: the answer has shape {found.shape}, and should have {wanted.shape}.")
    else:
        at = tuple(np.argwhere(~np.isclose(found, wanted, atol=1e-3))[0].tolist())
        place = f"entry {list(at)}" if at else "the answer"
        print(f"Not yet: {place} is {found[at]:.4g}, and should be {wanted[at]:.4g}.")
    return False


def _numbers(value: Any) -> np.ndarray:
    return np.array(value.tolist() if hasattr(value, "tolist") else value, float)


def _agree(found: np.ndarray, wanted: np.ndarray) -> bool:
    return found.shape == wanted.shape and np.allclose(found, wanted, atol=1e-3, equal_nan=True)


def _short(values: np.ndarray) -> str:
    return np.array2string(values, threshold=30, formatter={"all": lambda x: f"{x:.3g}"})
