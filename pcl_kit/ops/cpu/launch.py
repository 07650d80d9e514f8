"""How kernels are compiled, and when they replace plain torch."""

import os
from collections.abc import Callable
from functools import cache, partial, wraps
from types import FunctionType
from typing import Any

import numba
import torch
from torch import Tensor

from pcl_kit.fingerprints import fingerprint
from pcl_kit.ops.cpu.simd import LANES


def use_kernels(tensor: Tensor, width: int = LANES) -> bool:
    """Kernels take float32 on the CPU, in rows of `width` that are whole vectors."""
    return tensor.is_cpu and tensor.dtype == torch.float32 and width % LANES == 0


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile a parallel loop that fills its output arguments, and let it take CPU tensors."""

    @wraps(function)
    def launch(*args: Any) -> None:
        arrays = (a.detach().contiguous().numpy() if isinstance(a, Tensor) else a for a in args)
        if (threads := torch.get_num_threads()) == 1:
            return _compiled(function, parallel=False)(*arrays)
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        _compiled(function, parallel=True)(*arrays)
        torch.set_num_threads(threads)  # Numba's start-up resets the OpenMP pool that they share

    return launch


@cache
def _compiled(function: Any, parallel: bool) -> Callable[..., None]:
    if parallel and hasattr(os, "register_at_fork"):  # OpenMP's threads do not survive a fork
        os.register_at_fork(after_in_child=partial(torch.set_num_threads, 1))
    # Numba's cache goes by name. By itself it sees neither `parallel` nor edits to other files.
    name = f"{function.__name__}_{fingerprint(function, parallel)}"
    twin = FunctionType(function.__code__, function.__globals__)
    twin.__qualname__ = name
    try:
        return numba.njit(parallel=parallel, cache=True)(twin)
    except RuntimeError:  # no folder can be written
        return numba.njit(parallel=parallel)(twin)
