"""Small networks on top of a feature model."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcl_kit.models.layers import Dense


def projection_head(width: int, hidden: int, out: int) -> nn.Module:
    """The projection g of PointCluster's Eq. 1: (B, width) -> (B, out)."""
    return nn.Sequential(
        nn.Linear(width, hidden, bias=False),
        nn.BatchNorm1d(hidden),
        nn.ReLU(),
        nn.Linear(hidden, out),
    )


def point_projection(width: int, out: int) -> nn.Module:
    """The same for features of any layout: (..., width) -> (..., out)."""
    return nn.Sequential(Dense(width, max(64, width // 2)), nn.Linear(max(64, width // 2), out))


class ClusterHeads(nn.Module):
    """H independent MLPs as one batched product: (B, D) or (H, B, D) -> logits (H, B, K)."""

    def __init__(self, n_heads: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.weights = nn.ParameterList(
            torch.empty(n_heads, a, b).uniform_(-(a**-0.5), a**-0.5) for a, b in pairwise(widths)
        )
        self.biases = nn.ParameterList(torch.zeros(n_heads, 1, b) for b in widths[1:])

    def forward(self, x: Tensor) -> Tensor:
        x = (
            F.normalize(x, dim=-1) * x.shape[-1] ** 0.5
        )  # entries of about 1 suit the initial weights
        x = x.expand(len(self.biases[0]), -1, -1)
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = torch.baddbmm(bias, x.relu() if layer else x, weight)
        return x

    def only(self, head: int) -> ClusterHeads:
        """A copy of one head."""
        single = ClusterHeads(0, ())
        single.weights.extend(weight[head : head + 1].detach().clone() for weight in self.weights)
        single.biases.extend(bias[head : head + 1].detach().clone() for bias in self.biases)
        return single

    @torch.no_grad()
    def softened(self, factor: float) -> ClusterHeads:
        """Scale the logits, in place."""
        self.weights[-1].mul_(factor), self.biases[-1].mul_(factor)
        return self


class ClusterNetwork(nn.Module):
    """C(F(P)): clouds (B, N, 3) -> logits (B, K)."""

    def __init__(self, encoder: nn.Module, head: ClusterHeads) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head

    def forward(self, clouds: Tensor) -> Tensor:
        return self.head(self.encoder(clouds))[0]
