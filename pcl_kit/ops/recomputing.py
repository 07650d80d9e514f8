"""Trading time for memory: large tensors are computed again for the backward pass, not kept.

The result and its gradient stay the same. Small inputs are simply computed.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

LARGE = 2**26  # values in one tensor
_BLOCKS = 16


def recomputed(module: nn.Module, *inputs: Tensor, size: int) -> Any:
    """`module(*inputs)`. Nothing inside is kept if `size`, of its largest tensor, is large."""
    if size < LARGE or not torch.is_grad_enabled():
        return module(*inputs)
    return checkpoint(
        module,
        *inputs,
        use_reentrant=False,
        preserve_rng_state=False,
        context_fn=lambda: (nullcontext(), _same_statistics(module)),
    )


def blockwise(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """`function(x)`, which treats rows alone. A large x goes through a block at a time."""
    if x.numel() < LARGE:
        return function(x)
    blocks = x.chunk(_BLOCKS)
    return torch.cat(
        [checkpoint(function, b, use_reentrant=False, preserve_rng_state=False) for b in blocks]
    )


@contextmanager
def _same_statistics(module: nn.Module) -> Iterator[None]:
    """BatchNorm must not count a batch twice."""
    before = [buffer.clone() for buffer in module.buffers()]
    try:
        yield
    finally:
        for buffer, value in zip(module.buffers(), before, strict=True):
            buffer.copy_(value)
