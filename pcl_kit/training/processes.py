"""Training in several processes. Each draws the same batch and encodes only its own share."""

import os
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, distributed, nn

from pcl_kit.device import device


def make_accelerator() -> Any:
    """accelerate brings the processes and the precision. The device is ours to choose."""
    from accelerate import Accelerator, DistributedDataParallelKwargs

    parallel = DistributedDataParallelKwargs(find_unused_parameters=True)
    on_cpu = device().type == "cpu"
    return Accelerator(cpu=on_cpu, device_placement=False, kwargs_handlers=[parallel])


def process_count() -> int:
    """How many processes `accelerate launch` has started. They are connected on first use."""
    return make_accelerator().num_processes if "WORLD_SIZE" in os.environ else 1


def shared(network: Callable[[Tensor], Tensor], batch: Tensor) -> Tensor:
    """`network(batch)`, with the rows divided among the processes and the results gathered.

    Every process then has the whole batch's loss, contrastive negatives included.
    """
    if not distributed.is_initialized():
        return network(batch)
    size = -(-len(batch) // distributed.get_world_size())
    rows = torch.arange(size, device=batch.device) + size * distributed.get_rank()
    return _Gather.apply(network(batch[rows % len(batch)]))[: len(batch)]


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, share: Tensor) -> Tensor:
        shares = share.new_empty(distributed.get_world_size(), *share.shape)
        distributed.all_gather(list(shares), share.contiguous())
        return shares.flatten(0, 1)

    @staticmethod
    def backward(ctx: Any, d_all: Tensor) -> Tensor:
        count = distributed.get_world_size()  # gradients are averaged later, and must add up
        return count * d_all.chunk(count)[distributed.get_rank()]


def agree_on_buffers(module: nn.Module) -> None:
    """Give every process the first one's BatchNorm statistics."""
    if distributed.is_initialized():
        for buffer in module.buffers():
            if buffer.is_floating_point():
                distributed.broadcast(buffer, 0)
