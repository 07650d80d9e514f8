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
    def fit(cls, features: Tensor, width: int, strength: float = 0.5, seed: int = 0) -> Whitening:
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
    def none(cls, width: int) -> Whitening:
        """It only normalises, which changes no cosine."""
        whitening = cls(width, width)
        whitening.projection.fill_diagonal_(1)
        return whitening

    @full_precision
    def forward(self, features: Tensor) -> Tensor:
        return F.normalize((features - self.mean) @ self.projection, dim=-1)


def within_groups(x: Tensor, groups: Tensor) -> Tensor:
    """(D, D) the covariance of rows (N, D) about the means of their groups (N,)."""
    member = F.one_hot(groups).to(x.dtype)
    apart = x - member @ (member.T @ x / member.sum(0).clamp_min(1)[:, None])
    return apart.T @ apart / len(x)


def discriminant(x: Tensor, within: Tensor, ridge: float) -> tuple[Tensor, Tensor]:
    """Discriminant analysis of centred rows (N, D): variances (D,), rising, and their axes (D, D).

    Along each axis the covariance `within`, plus `ridge` times its mean variance, is 1.
    """
    values, vectors = torch.linalg.eigh(within)
    even = vectors * (values + ridge * values.mean() + 1e-9).rsqrt()
    variances, directions = torch.linalg.eigh(even.T @ (x.T @ x / len(x)) @ even)
    return variances, even @ directions
