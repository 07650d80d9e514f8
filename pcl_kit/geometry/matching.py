"""Finding the clouds that a cloud can be laid onto, in any pose and at any scale."""

from itertools import permutations, product

import torch
from torch import Tensor

from pcl_kit import ops
from pcl_kit.geometry.patches import own_axes

_SIGNED = torch.stack(
    [
        torch.eye(3)[list(order)] * torch.tensor(signs)
        for order, signs in product(permutations(range(3)), product((1, -1), repeat=3))
    ]
)
_CUBE_TURNS = _SIGNED[_SIGNED.det() > 0]  # (24, 3, 3)
_SHORTLIST, _TRIES, _STEPS = 100, 3, 8


def best_matches(cloud: Tensor, others: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """cloud (n, 3), others (N, m, 3) -> the positions of the closest, and their gaps, best first.

    A gap is the root mean square distance between the two once they are aligned, in units of a
    cloud's mean radius. Points must be in random order.
    """
    cloud = _standard(cloud[None])
    outlines = torch.cat([_outline(_standard(batch)) for batch in others.split(256)])
    rows = (outlines - _outline(cloud)).norm(dim=1).argsort()[: max(_SHORTLIST, count)]
    gaps = torch.cat([_gaps(cloud[0], _standard(others[batch])) for batch in rows.split(20)])
    order = gaps.argsort()[:count]
    return rows[order], gaps[order]


def _standard(clouds: Tensor) -> Tensor:
    """Centred, of mean radius 1, and along their principal axes."""
    clouds = clouds.float() - clouds.float().mean(1, keepdim=True)
    axes = torch.linalg.eigh(clouds.mT @ clouds)[1]
    return clouds @ (axes * axes.det()[:, None, None]) / clouds.norm(dim=2).mean(1)[:, None, None]


def _outline(clouds: Tensor) -> Tensor:
    """(B, D) how far points lie from the centre, the long axis and the flat plane."""
    distances = [clouds[..., :axes].norm(dim=2) for axes in (1, 2, 3)]
    levels = torch.linspace(0.05, 0.95, 10)
    return torch.cat([distance.quantile(levels, dim=1).T for distance in distances], dim=1)


def _gaps(cloud: Tensor, others: Tensor) -> Tensor:
    """(B,) by iterative closest points, from the best ways to lay either kind of axes together."""
    by_faces = own_axes(cloud[None]) @ _CUBE_TURNS @ own_axes(others).mT[:, None]
    starts = torch.cat([by_faces, _CUBE_TURNS.expand_as(by_faces)], dim=1)

    def closest(moved: Tensor) -> Tensor:
        nearest = ops.knn(others, 1, moved.flatten(1, 2))[..., 0].long()
        return ops.take_rows(others, nearest).view_as(moved)

    def misfit(moved: Tensor) -> Tensor:
        return (closest(moved) - moved).square().sum(3).mean(2)

    best = misfit(cloud[:48] @ starts).argsort()[:, :_TRIES, None, None]
    turn, shift = starts.take_along_dim(best, 1), torch.zeros(())
    for _ in range(_STEPS):
        target = closest((few := cloud[:192]) @ turn + shift)
        u, _, v = torch.linalg.svd((few - few.mean(0)).T @ target)
        turn = u @ v
        shift = (target - few @ turn).mean(2, keepdim=True)
    moved = cloud @ turn + shift
    there, best = misfit(moved).min(1)
    moved = moved[torch.arange(len(others)), best]
    back = (ops.take_rows(moved, ops.knn(moved, 1, others)[..., 0].long()) - others).square()
    return ((there + back.sum(2).mean(1)) / 2).sqrt()
