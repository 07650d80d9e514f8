"""Standing similar shapes up alike, in a collection that has no shared up axis.

Each shape is described in each way that it could stand. Similar descriptions are linked, so every
way of standing a class becomes a group of its own, and the group decides together.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from pcl_kit.data.prepare import UP_AXES, Prepared, standing_up, stood_again
from pcl_kit.fused.descriptors import patch_grid, six_ways
from pcl_kit.fused.graph import random_walk
from pcl_kit.fused.sharpening import WIDTH, sharpen
from pcl_kit.geometry.patches import own_axes, patches
from pcl_kit.geometry.pose import uprightness
from pcl_kit.models.whitening import Whitening
from pcl_kit.ops.similarity import NEIGHBOURS, most_similar
from pcl_kit.training.inference import in_batches

_TURNS = torch.tensor(np.stack([standing_up(up) for up in UP_AXES]), dtype=torch.float32)
_WAYS = {"upright": [0], "either end": [0, 3], "any": [0, 1, 2, 3, 4, 5]}  # among `_TURNS`
_FEW, _SAMPLE = 400, 2000  # shapes that judge the freedom, and that agree on how to stand
_UNLIKE = 0.4  # a loss of cosine similarity
_PLUMB = 0.97  # the cosine between axes that count as the same
_ROUNDS, _STEPS = 6, 30


class Standing(nn.Module):
    """Stands a shape the way in which it is most like the `known` ones."""

    known: Tensor

    def __init__(self, in_width: int, count: int) -> None:
        super().__init__()
        self.space = Whitening(in_width, WIDTH)
        self.register_buffer("known", torch.zeros(count, WIDTH))

    def forward(self, shapes: Prepared, freedom: str) -> Prepared:
        """`freedom` is "upright", "either end" or "any". The points change in place."""
        if freedom == "upright":
            return shapes
        rotations = [self._rotations(batch, freedom) for batch in shapes.points.split(1024)]
        stood = stood_again(shapes, torch.cat(rotations))
        return replace(stood, up="any") if freedom == "any" else stood

    def _rotations(self, clouds: Tensor, freedom: str) -> Tensor:
        ways = Ways.of(clouds, freedom)
        cosines = most_similar(self.space(ways.described).flatten(0, 1), self.known, 5)[0]
        best = (1 / (1.001 - cosines)).sum(1).view(len(clouds), -1).argmax(1)
        return ways.rotations[torch.arange(len(clouds)), best]


@dataclass(frozen=True)
class Ways:
    rotations: Tensor  # (N, W, 3, 3)
    described: Tensor  # (N, W, D)

    @classmethod
    def of(cls, clouds: Tensor, freedom: str) -> Ways:
        clouds, ways = clouds.float(), _WAYS[freedom]
        stored = torch.eye(3).expand(len(clouds), 3, 3)
        axes = in_batches(own_axes, clouds, 32) if freedom == "any" else stored
        described = in_batches(lambda b: six_ways(patch_grid(b, *patches(b))), clouds @ axes, 32)
        return cls(axes[:, None] @ _TURNS[ways], described[:, ways])


def learn_standing(shapes: Prepared, up: str) -> tuple[Standing, str]:
    """From the first shapes: how they stand, and with what freedom. `up` is the user's setting."""
    freedom = "any" if up == "any" else "upright"
    if up == "auto":
        freedom = judge_freedom(shapes.points[:_FEW].float())
    clouds = shapes.points[: _FEW if freedom == "upright" else _SAMPLE].float()
    ways = Ways.of(clouds, freedom)
    rows, standing = ways.described.flatten(0, 1), Standing(ways.described.shape[2], len(clouds))
    main = Whitening.fit(rows, 96)
    standing.space.mean = main.mean
    standing.space.projection = main.projection @ sharpen(main(rows))
    features, best = standing.space(ways.described), torch.zeros(len(clouds), dtype=torch.int64)
    if freedom != "upright":
        turned = (clouds @ rotation for rotation in ways.rotations.unbind(1))
        upright = [torch.cat([uprightness(batch) for batch in way.split(64)]) for way in turned]
        as_stored = ways.rotations[..., 2, 2] > _PLUMB
        best = agree(features, torch.stack(upright, dim=1) + 2 * as_stored)
    standing.known = features[torch.arange(len(clouds)), best]
    return standing, freedom


def judge_freedom(clouds: Tensor) -> str:
    """Whether z-up clouds (N, n, 3) stand "upright", on "either end", or in "any" way.

    Each is paired with those most like it however they stand. Do the pairs match as they are?
    """
    free, stored = Ways.of(clouds, "any"), Ways.of(clouds, "either end")
    space = Whitening.fit(free.described.flatten(0, 1), 96)
    own, ends = space(free.described), space(stored.described)
    likeness = torch.einsum("iwd,jvd->ijwv", own, own).amax(3).mean(2)
    best, partner = likeness.fill_diagonal_(-1).topk(min(3, len(clouds) - 1))
    same, flipped = torch.einsum("id,ipwd->wip", ends[:, 0], ends[partner])
    chance = 2 / len(clouds)  # a few odd pairs decide nothing

    def share(condition: Tensor) -> float:
        return float(condition.float().mean())

    plumb = share(free.rotations[:, 0, 2].abs().amax(1) > _PLUMB)  # z is one of its own axes
    if plumb + chance < 0.3 or share(best - same.maximum(flipped) > _UNLIKE) > 0.18 + chance:
        return "any"
    return "either end" if share(flipped - same > _UNLIKE) > 0.06 + chance else "upright"


def agree(features: Tensor, preference: Tensor) -> Tensor:
    """Features (N, W, D) and each shape's own preference (N, W) -> (N,) the way that it takes."""
    n, ways = preference.shape
    rows = features.flatten(0, 1)
    nearest = most_similar(rows, rows, NEIGHBOURS + ways)[1]
    own = nearest // ways == torch.arange(len(rows))[:, None] // ways
    others = nearest.gather(1, own.byte().argsort(stable=True)[:, :-ways])
    walk, score = random_walk(others), preference.numpy()
    for _ in range(_ROUNDS):
        for _ in range(_STEPS):
            score = (walk @ score.ravel()).reshape(n, ways)
        score = np.eye(ways)[score.argmax(1)]
    return torch.from_numpy(score.argmax(1))
