"""How kernels are compiled, and when they replace plain torch."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numba
import torch
from numba.extending import intrinsic
from torch import Tensor

# Every fast-math flag except those that assume no infinities or NaNs.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def use_kernels(tensor: Tensor) -> bool:
    return tensor.device.type == "cpu" and tensor.dtype == torch.float32


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile a parallel loop that fills its output arguments, and let it take CPU tensors."""
    compiled = numba.njit(parallel=True, fastmath=_FAST_MATH, cache=True)(function)

    @wraps(function)
    def launch(*args: Any) -> None:
        threads = torch.get_num_threads()
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        compiled(*(a.detach().contiguous().numpy() if isinstance(a, Tensor) else a for a in args))
        torch.set_num_threads(threads)  # Numba's start-up resets the OpenMP pool that they share

    return launch


@intrinsic
def where(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """A choice without a branch. From `a if c else b` LLVM makes masked stores, which are slow."""
    signature = if_true(condition, if_true, if_true)
    return signature, lambda context, builder, types, values: builder.select(*values)
