"""Ten families of generated things. Each returns its parts: a list of solids per part label."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from pcl_kit.data.solids import box, lathe, mirrored, tube

Parts = list[list[np.ndarray]]


def _legs(rng: Generator, width: float, depth: float, height: float) -> list[np.ndarray]:
    """Four legs, a pedestal or two side panels."""
    style, r = rng.choice(3, p=[0.7, 0.15, 0.15]), rng.uniform(0.02, 0.04)
    if style == 1:
        return [lathe([0.4 * depth, 1.5 * r, 1.5 * r], [0, 0.05, height])]
    if style == 2:
        return [mirrored(box((r, 0.9 * depth, height), (0.45 * width, 0, 0)))]
    x, y, splay = 0.43 * width, 0.43 * depth, rng.uniform(1, 1.2)
    return [mirrored(mirrored(tube((x * splay, y * splay, 0), (x, y, height), [r, r])), 1)]


def chair(rng: Generator) -> Parts:
    w, d, h, rise = rng.uniform([0.42, 0.42, 0.38, 0.35], [0.65, 0.55, 0.55, 0.65])
    lean = (0, rng.uniform(0, 0.15))
    back = [box((w, 0.04, rise), (0, d / 2, h), lean)]
    if rng.random() < 0.35:
        back = [box((0.05, 0.03, rise), (x, d / 2, h), lean) for x in np.linspace(-w / 2, w / 2, 4)]
        back.append(box((w, 0.04, 0.1), (0, d / 2 + lean[1], h + rise - 0.05)))
    arms = [mirrored(box((0.05, d, 0.04), (w / 2, 0, h + 0.22)))] if rng.random() < 0.4 else []
    return [[box((w, d, rng.uniform(0.03, 0.1)), (0, 0, h))], back, _legs(rng, w, d, h), arms]


def table(rng: Generator) -> Parts:
    w, d, h, thick = rng.uniform([0.9, 0.6, 0.45, 0.03], [1.8, 1.0, 0.8, 0.08])
    top = box((w, d, thick), (0, 0, h))
    if rng.random() < 0.2:
        top, w = lathe([0, 0.7 * d, 0.7 * d, 0], [h, h, h + thick, h + thick]), d
    shelf = [box((0.8 * w, 0.8 * d, 0.02), (0, 0, 0.3 * h))] if rng.random() < 0.2 else []
    return [[top], _legs(rng, w, d, h), shelf]


def sofa(rng: Generator) -> Parts:
    w, d, h, rise, arm = rng.uniform([1.2, 0.7, 0.3, 0.3, 0.1], [2.4, 1.0, 0.45, 0.55, 0.25])
    seat = [box((w, d, h))]
    if rng.random() < 0.15:
        seat.append(box((0.35 * w, 0.6, h), (0.325 * w, -d / 2 - 0.3, 0)))
    arms = [mirrored(box((arm, d, 0.5 * rise), (w / 2 - arm / 2, 0, h)))]
    back = box((w, 0.2, rise), (0, d / 2 - 0.1, h), (0, rng.uniform(0, 0.1)))
    return [seat, [back], arms if rng.random() < 0.8 else []]


def bed(rng: Generator) -> Parts:
    w, d, h, lift, head = rng.uniform([1.0, 1.9, 0.2, 0, 0.15], [1.9, 2.2, 0.45, 0.2, 0.7])
    boards = [box((w, 0.06, lift + h + head), (0, d / 2, 0))]
    if rng.random() < 0.5:
        boards.append(box((w, 0.06, lift + h + 0.4 * head), (0, -d / 2, 0)))
    pillows = [mirrored(box((0.4 * w, 0.3, 0.1), (w / 4, d / 2 - 0.25, lift + h)))]
    return [[box((w, d, h), (0, 0, lift))], boards, pillows if rng.random() < 0.6 else []]


def lamp(rng: Generator) -> Parts:
    h, foot, r, drop, taper = rng.uniform([0.4, 0.1, 0.15, 0.15, 0.2], [1.2, 0.2, 0.28, 0.3, 1.0])
    reach = rng.uniform(0.1, 0.35) * (rng.random() < 0.3)
    stem = tube((0, 0, 0), (0, reach, h), [0.02, rng.uniform(0.02, 0.08), 0.02, 0.02])
    shade = lathe([r, r * taper], [h - drop / 2, h + drop / 2], (0, reach, 0))
    return [[lathe([0, foot, foot, 0], [0, 0, 0.03, 0.05])], [stem], [shade]]


def aeroplane(rng: Generator) -> Parts:
    r, span, chord, sweep, fin = rng.uniform(
        [0.06, 0.5, 0.18, 0, 0.15], [0.13, 1.2, 0.4, 0.5, 0.35]
    )
    body = tube((0, -1, 0), (0, 1, 0), [0.2 * r, r, r, r, r, 0.7 * r, 0.3 * r])
    wing = box((0.02, chord, span), (0, rng.uniform(-0.3, 0.1), 0), (0, sweep))[..., ::-1]
    tailplane = box((0.02, 0.14, 0.3), (0, 0.85, 0), (0, 0.1))[..., ::-1]
    tail = [mirrored(tailplane), box((0.02, 0.2, fin), (0, 0.82, 0), (0, 0.15))]
    engine = tube((0.35, -0.3, -0.07), (0.35, 0, -0.07), [0.05, 0.04])
    return [[body], [mirrored(wing)], tail, [mirrored(engine)] if rng.random() < 0.5 else []]


def car(rng: Generator) -> Parts:
    w, d, h, roof, r = rng.uniform([0.8, 1.8, 0.25, 0.2, 0.15], [1.0, 2.5, 0.45, 0.4, 0.24])
    cabin = box((0.85 * w, rng.uniform(0.35, 0.7) * d, roof), (0, rng.uniform(0.2, 0.4), r + h))
    wheel = tube((w / 2 - 0.1, 0.32 * d, r), (w / 2 + 0.04, 0.32 * d, r), [r, r])
    return [[box((w, d, h), (0, 0, r))], [cabin], [mirrored(mirrored(wheel), 1)]]


def bookshelf(rng: Generator) -> Parts:
    w, d, h = rng.uniform([0.6, 0.25, 1.0], [1.5, 0.45, 2.0])
    shelves = [box((w, d, 0.03), (0, 0, z)) for z in np.linspace(0, h, rng.integers(3, 7))]
    back = [box((w, 0.02, h), (0, d / 2, 0))] if rng.random() < 0.6 else []
    return [shelves, [mirrored(box((0.03, d, h), (w / 2, 0, 0)))], back]


def vase(rng: Generator) -> Parts:
    foot, belly, neck, lip, at = rng.uniform(
        [0.1, 0.2, 0.08, 1, 0.25], [0.25, 0.45, 0.25, 1.7, 0.6]
    )
    body = lathe(
        [0, foot, 0.9 * belly, belly, 0.8 * belly, neck], [0, 0, 0.6 * at, at, at + 0.17, 0.85]
    )
    handle = tube((belly, 0, at), (neck + 0.1, 0, 0.95), [0.02, 0.02])
    handles = [mirrored(handle)] if rng.random() < 0.25 else []
    return [[body], [lathe([neck, neck * lip], [0.85, 1])], handles]


def bottle(rng: Generator) -> Parts:
    r, neck, shoulder, slope = rng.uniform([0.11, 0.04, 0.45, 0.05], [0.26, 0.08, 0.75, 0.2])
    sides = int(rng.choice([4, 16, 16]))
    body = lathe([0, r, r, neck], [0, 0, shoulder, shoulder + slope], sides=sides)
    return [[body], [lathe([neck, neck, 0], [shoulder + slope, 1, 1])]]


FAMILIES: tuple[Callable[[Generator], Parts], ...] = (
    chair,
    table,
    sofa,
    aeroplane,
    lamp,
    car,
    bed,
    vase,
    bookshelf,
    bottle,
)
