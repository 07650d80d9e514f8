"""DGCNN as it is usually written: the reference for the tests and the benchmark."""

import copy

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcl_kit.models import DGCNN, EdgeConv


class TextbookDGCNN(nn.Module):
    """Builds every (B, 2C, N, k) edge tensor. It starts as a copy of `model`'s weights."""

    def __init__(self, model: DGCNN) -> None:
        super().__init__()
        self.weights = copy.deepcopy(model)

    def forward(self, clouds: Tensor) -> Tensor:
        x, levels = clouds.mT, []
        for layer in self.weights.layers:
            assert isinstance(layer, EdgeConv)
            edges = _edges(x, min(layer.k, x.shape[2]))
            edges = F.conv2d(edges, layer.linear.weight[..., None, None])
            x = self._activate(edges, layer.norm).max(dim=3).values
            levels.append(x)
        x = F.conv1d(torch.cat(levels, dim=1), self.weights.lift.weight[..., None])
        x = self._activate(x, self.weights.norm)
        return torch.cat([x.max(dim=2).values, x.mean(dim=2)], dim=1)

    def _activate(self, x: Tensor, norm: nn.BatchNorm1d) -> Tensor:
        statistics = norm.running_mean, norm.running_var
        return F.leaky_relu(
            F.batch_norm(x, *statistics, norm.weight, norm.bias, self.training), 0.2
        )


def _edges(x: Tensor, k: int) -> Tensor:
    """(B, C, N) -> (B, 2C, N, k), holding [x_j - x_i ; x_i]."""
    batch, width, n = x.shape
    with torch.no_grad():
        norms = x.square().sum(dim=1, keepdim=True)
        nearest = (2 * x.mT @ x - norms - norms.mT).topk(k).indices
    rows = nearest + n * torch.arange(batch, device=x.device)[:, None, None]
    points = x.mT.contiguous()
    neighbours = points.view(-1, width)[rows.view(-1)].view(batch, n, k, width)
    centres = points[:, :, None].expand_as(neighbours)
    return torch.cat([neighbours - centres, centres], dim=3).permute(0, 3, 1, 2).contiguous()
