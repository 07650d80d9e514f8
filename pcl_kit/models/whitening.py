"""Evening out the directions of a feature space."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcl_kit.device import full_precision


class Whitening(nn.Module):
    """A fixed map (..., D) -> (..., width): centre, keep principal directions, normalise.

    Left alone, a few coarse directions such as "tall or flat" drown those that tell similar
    classes apart.
    """

    mean: Tensor
    projection: Tensor

    def __init__(self, in_width: int, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(in_width))
        self.register_buffer("projection", torch.zeros(in_width, width))

    @classmethod
    def fit(cls, features: Tensor, width: int, strength: float = 0.5, seed: int = 0) -> "Whitening":
        """Each direction of features (N, D) is divided by its spread to the power `strength`."""
        from sklearn.utils.extmath import randomized_svd

        whitening = cls(features.shape[1], width)
        whitening.mean.copy_(features.mean(0))
        centred = (features - whitening.mean).numpy()
        _, spread, directions = randomized_svd(centred, width, n_iter=3, random_state=seed)
        real = spread > 1e-4 * spread[0]  # the rest is rounding
        scaled = directions[real].T * (spread[real] / spread[0]) ** -strength
        whitening.projection[:, : real.sum()] = torch.from_numpy(scaled)
        return whitening

    @classmethod
    def none(cls, width: int) -> "Whitening":
        """It only normalises, which changes no cosine."""
        whitening = cls(width, width)
        whitening.projection.fill_diagonal_(1)
        return whitening

    @full_precision
    def forward(self, features: Tensor) -> Tensor:
        return F.normalize((features - self.mean) @ self.projection, dim=-1)
