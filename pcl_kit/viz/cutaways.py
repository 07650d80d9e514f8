"""Pictures of rooms and frames, cut open so that the furniture shows."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.figure import Figure

from pcl_kit.geometry.render import look_from
from pcl_kit.viz import shapes
from pcl_kit.viz.colours import colours
from pcl_kit.viz.live import Live


def _cut_open(xyz: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` rows from the lower two thirds."""
    low = np.flatnonzero(xyz[:, 2] <= xyz[:, 2].min() + 0.68 * np.ptp(xyz[:, 2]))
    return np.random.default_rng(0).permutation(low)[:most]


def show_scenes(
    clouds: Sequence[np.ndarray],
    titles: Sequence[str],
    labels: Sequence[np.ndarray],
    classes: Sequence[str] = (),
    columns: int = 3,
) -> Figure:
    """One panel per cloud (n, 3), seen from high up and coloured by its labels (n,)."""
    rows = -(-len(clouds) // columns)
    size = (3 * columns + 1.2 * bool(classes), 2.7 * rows)
    figure, panels = plt.subplots(rows, columns, figsize=size, squeeze=False)
    for panel in panels.flat:
        panel.set_aspect(1)
        panel.axis("off")
    for panel, xyz, title, own in zip(panels.flat, clouds, titles, labels, strict=False):
        kept = _cut_open(xyz, 12_000)
        points = torch.tensor(xyz[kept], dtype=torch.float32)[None]
        x, y, near = look_from(points, torch.tensor([20.0]), torch.tensor([62.0]))[0].T.numpy()
        order, dot = near.argsort(), min(14, 30_000 / len(kept))
        panel.scatter(x[order], y[order], s=dot, c=colours(own[kept][order]), linewidths=0)
        panel.set_title(title, fontsize=10, parse_math=False)
    for label, name in enumerate(classes):
        panels[0, 0].scatter([], [], color=colours(label), label=name.replace("$", r"\$"))
    if classes:
        figure.legend(loc="outside right center", frameon=False, fontsize=8)
    return figure


def view(clouds: Sequence[np.ndarray], labels: Sequence[np.ndarray]) -> Live:
    """The same as a rotatable k3d plot."""
    kept = [_cut_open(xyz, 6000) for xyz in clouds]
    cut, tints = ([a[rows] for a, rows in zip(own, kept, strict=True)] for own in (clouds, labels))
    return shapes.view(cut, tints, point_size=0.03, elevation=60)
