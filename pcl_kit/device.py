"""Where networks run, and in what precision."""

import os
from collections.abc import Callable
from functools import cache, wraps

import torch

from pcl_kit.errors import InputError


def device() -> torch.device:
    """`PCL_KIT_DEVICE` if it is set; otherwise CUDA if there is any, or else the CPU."""
    launched_on_cpu = os.environ.get("ACCELERATE_USE_CPU", "").lower() in ("1", "true")
    usual = "cuda" if torch.cuda.is_available() and not launched_on_cpu else "cpu"
    return _usable(os.environ.get("PCL_KIT_DEVICE") or usual)


@cache
def _usable(name: str) -> torch.device:
    if name == "cuda":  # each process that accelerate launches has a GPU of its own
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    try:
        return torch.empty(1, device=name).device
    except (AssertionError, ImportError, RuntimeError) as error:
        raise InputError(f"torch has no device {name} here: set PCL_KIT_DEVICE=cpu") from error


def batch_size(on_cpu: int, elsewhere: int) -> int:
    """A CPU is fastest on batches that fit its cache; a GPU needs many shapes to be busy."""
    return on_cpu if device().type == "cpu" else elsewhere


def half_precision(device: torch.device) -> torch.autocast:
    """Matrix products in bfloat16, where the hardware has instructions for it."""
    native = torch.cpu._is_avx512_bf16_supported() if device.type == "cpu" else False
    native |= device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def full_precision[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Keep autocast away from geometry and distances: bfloat16 has two decimal digits."""

    @wraps(function)
    def exactly(*args: P.args, **kwargs: P.kwargs) -> T:
        with torch.autocast(device().type, enabled=False), torch.autocast("cpu", enabled=False):
            return function(*args, **kwargs)

    return exactly
