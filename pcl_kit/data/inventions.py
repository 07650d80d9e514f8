"""Invented kinds of thing: each is a random arrangement of solids, and its members vary it."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pcl_kit.data.families import Parts
from pcl_kit.data.solids import box, lathe, mirrored


@dataclass(frozen=True)
class Piece:
    size: np.ndarray  # (3,)
    profile: np.ndarray  # radii along `axis`, if it is round
    axis: int
    round: bool
    closed: bool
    parent: int  # the earlier piece that it is fixed to
    side: np.ndarray  # (3,) of -1, 0 or 1: where on that piece
    outside: np.ndarray  # (3,) 1 if it juts out there, and -1 if it ends flush
    doubled: bool  # front and back; left and right are always alike
    optional: bool


def invent(rng: Generator) -> list[Piece]:
    """A kind: two to seven blocks, plates, rods and round bodies."""
    pieces = []
    for i in range(rng.integers(2, 8)):
        form = str(rng.choice(["block", "plate", "rod", "round"], p=[0.25, 0.35, 0.2, 0.2]))
        size = 0.25 ** rng.random(3) * (1 if i < 2 else rng.uniform(0.4, 1))
        size[rng.permutation(3)[: {"plate": 1, "rod": 2}.get(form, 0)]] = 0.045
        piece = Piece(
            size=size,
            profile=rng.uniform(0.2, 1, 5),
            axis=rng.choice(3, p=[0.1, 0.2, 0.7]),
            round=form == "round",
            closed=rng.random() < 0.6,
            parent=int(rng.integers(max(i, 1))),
            side=rng.choice([-1, 0, 0, 1, 1], 3) * [rng.integers(2), 1, 1],
            outside=rng.choice([-1, 1], 3),
            doubled=i > 0 and rng.random() < 0.35,
            optional=i > 1 and rng.random() < 0.5,
        )
        pieces.append(piece)
    return pieces


def member_of(kind: list[Piece], rng: Generator) -> Parts:
    """One member, with other proportions, and with some pieces changed or left out."""
    sizes = [piece.size * rng.lognormal(0, 0.25, 3) for piece in kind]
    centres, solids, stretch = [np.zeros(3)], [], rng.lognormal(0, 0.12, 3)
    for piece, size in zip(kind[1:], sizes[1:], strict=True):
        reach = piece.side * (sizes[piece.parent] + piece.outside * size) / 2
        centres.append(centres[piece.parent] + reach + rng.normal(0, [0, 0.03, 0.03]))
    for piece, size, centre in zip(kind, sizes, centres, strict=True):
        if not piece.optional or rng.random() > 0.4:
            solid = _solid(piece, size, rng) + centre
            solid = mirrored(solid) if centre[0] else solid
            solids.append(stretch * (mirrored(solid, 1) if piece.doubled else solid))
    return [solids]


def _solid(piece: Piece, size: np.ndarray, rng: Generator) -> np.ndarray:
    if piece.round == (rng.random() < 0.1):
        return size * box((1, 1, 1), (0, 0, -0.5), (0, rng.normal(0, 0.08)))
    radii = piece.profile * rng.lognormal(0, 0.15, 5)
    radii *= np.delete(size, piece.axis).mean() / 2 / radii.max()
    heights = size[piece.axis] * np.array([-2, -2, -1, 0, 1, 2, 2]) / 4
    body = lathe([0, *radii, 0 if piece.closed else radii[-1]], heights.tolist())
    return np.roll(body, piece.axis + 1, axis=2)
