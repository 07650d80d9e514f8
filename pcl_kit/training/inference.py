"""Running a trained network over a collection."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from pcl_kit.data.augment import unaugmented
from pcl_kit.device import device

_SUBSETS = 4


@torch.no_grad()
def in_batches(function: Callable[[Tensor], Tensor], rows: Tensor, size: int = 128) -> Tensor:
    """Apply `function` on the device to a few rows at a time; the result is on the CPU."""
    return torch.cat([function(batch.to(device())).cpu() for batch in rows.split(size)])


def encode(network: nn.Module, clouds: Tensor, n_points: int) -> Tensor:
    """The network's output for unaugmented clouds: (N, n, 3) -> (N, D).

    If it takes fewer points than a cloud has, its mean over a few disjoint subsets.
    """
    network.eval()
    subsets = clouds.split(n_points, dim=1)[: min(_SUBSETS, max(1, clouds.shape[1] // n_points))]
    outputs = [
        in_batches(lambda b: network(unaugmented(b, n_points)), subset) for subset in subsets
    ]
    return torch.stack(outputs).mean(0)
