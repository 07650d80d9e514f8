"""Pictures of shapes: scatter plots, galleries and rotatable k3d views."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import ArrayLike
from torch import Tensor

from pcl_kit.data.augment import to_unit_sphere
from pcl_kit.geometry.pose import rotation_about
from pcl_kit.geometry.render import look_from
from pcl_kit.viz.colours import colours
from pcl_kit.viz.live import Live
from pcl_kit.viz.pictures import CAMERA, thumbnails


def _unit(cloud: ArrayLike) -> Tensor:
    return to_unit_sphere(torch.tensor(np.asarray(cloud), dtype=torch.float32).T[None])[0].T


def show_points(
    clouds: Sequence[ArrayLike],
    titles: Sequence[str],
    labels: Sequence[ArrayLike] | None = None,
    columns: int = 5,
) -> Figure:
    """One panel per z-up cloud. `labels` colour it: one per cloud, or one per point."""
    rows = -(-len(clouds) // columns)
    figure, panels = plt.subplots(rows, columns, figsize=(1.8 * columns, 1.9 * rows), squeeze=False)
    for panel in panels.flat:
        panel.set(xlim=(-1, 1), ylim=(-1, 1), aspect=1)
        panel.axis("off")
    for i, (cloud, title) in enumerate(zip(clouds, titles, strict=True)):
        x, y, near = look_from(_unit(cloud)[None], *CAMERA)[0].T.numpy()
        tint = colours(0 if labels is None else labels[i]) * (0.75 + 0.25 * near[:, None]).clip(
            0, 1
        )
        order = near.argsort()
        panels.flat[i].scatter(x[order], y[order], s=5, c=tint[order], linewidths=0)
        panels.flat[i].set_title(title, fontsize=10, parse_math=False)
    return figure


def gallery(
    clouds: Tensor,
    clusters: ArrayLike,
    titles: Mapping[int, str] | None = None,
    wrong: ArrayLike | None = None,
    rows: int = 7,
    seed: int = 0,
) -> Figure:
    """A column of randomly drawn members per cluster, with the `wrong` ones framed in red."""
    clusters, rng, size = np.asarray(clusters), np.random.default_rng(seed), 80
    present = np.unique(clusters)
    figure, axes = plt.subplots(figsize=(0.9 * len(present), 0.9 * rows + 0.3))
    sheet = np.full((rows * size, len(present) * size, 3), 255, np.uint8)
    for column, cluster in enumerate(present):
        members = rng.permutation(np.flatnonzero(clusters == cluster))[:rows]
        pictures = thumbnails(clouds[members], clusters[members], size)
        sheet[: len(members) * size, column * size : (column + 1) * size] = pictures.reshape(
            -1, size, 3
        )
        for row in np.flatnonzero([] if wrong is None else np.asarray(wrong)[members]):
            corner = column * size + 1, int(row) * size + 1
            axes.add_patch(Rectangle(corner, size - 3, size - 3, fill=False, color="red", lw=1.5))
        title = f"cluster {cluster}" if titles is None else titles[cluster]
        axes.text((column + 0.5) * size, -6, title, ha="center", fontsize=9, parse_math=False)
    axes.imshow(sheet)
    axes.axis("off")
    return figure


def view(
    clouds: Sequence[ArrayLike],
    labels: Sequence[ArrayLike] | None = None,
    point_size: float = 0.05,
    elevation: float = 25,
) -> Live:
    """A k3d plot of z-up clouds side by side, coloured as in `show_points`. Drag to rotate."""
    import k3d

    # Far enough for the row to fit a panel that is 2.3 times as wide as it is high.
    distance = max(1, len(clouds) / 2.3) / np.tan(np.radians(9.5))
    eye = distance * np.array([0, -np.cos(tilt := np.radians(elevation)), np.sin(tilt)])
    plain = {"grid_visible": False, "menu_visibility": False, "axes_helper": 0, "height": 340}
    plot = k3d.plot(**plain, camera_auto_fit=False, camera_fov=20, camera_mode="orbit")
    for i, cloud in enumerate(clouds):
        points = (_unit(cloud) @ rotation_about(2, CAMERA[0].deg2rad())[0]).numpy()
        points[:, 0] += 2 * i + 1 - len(clouds)
        rgb = (255 * colours(0 if labels is None else labels[i])).astype(np.uint32)
        packed = np.broadcast_to(rgb @ [1 << 16, 1 << 8, 1], len(points)).astype(np.uint32)
        plot += k3d.points(points, colors=packed, point_size=point_size, shader="3d")
    plot.camera = [*eye, 0, 0, 0, 0, 0, 1]
    return Live(plot, "Run this cell for a 3-D view that you can turn.")
