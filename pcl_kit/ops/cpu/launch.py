"""How kernels are compiled, and when they replace plain torch."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numba
import torch
from torch import Tensor

from pcl_kit.ops.cpu.simd import LANES


def use_kernels(tensor: Tensor, width: int = LANES) -> bool:
    """Kernels take float32 on the CPU, in rows of `width` that are whole vectors."""
    return tensor.is_cpu and tensor.dtype == torch.float32 and width % LANES == 0


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile a parallel loop that fills its output arguments, and let it take CPU tensors."""
    compiled = numba.njit(parallel=True, cache=True)(function)

    @wraps(function)
    def launch(*args: Any) -> None:
        threads = torch.get_num_threads()
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        compiled(*(a.detach().contiguous().numpy() if isinstance(a, Tensor) else a for a in args))
        torch.set_num_threads(threads)  # Numba's start-up resets the OpenMP pool that they share

    return launch
