"""The set-up that every notebook starts with: data, profile, and where results go."""

import platform
from functools import cached_property
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from torch import Tensor

from pcl_kit import metrics
from pcl_kit.clustering.published import PublishedRun
from pcl_kit.data.builtin import builtin_shapes
from pcl_kit.data.collection import load_shapes
from pcl_kit.data.labels import label_by_folder
from pcl_kit.data.prepare import prepare
from pcl_kit.data.shapes import Shapes
from pcl_kit.training.loop import device
from pcl_kit.training.profiles import get_profile
from pcl_kit.viz.tables import write_table


class Lesson:
    """`data` is a labelled source, or "" for the built-in shapes. Results are saved to `out`."""

    def __init__(
        self, data: str = "", profile: str = "quick", seed: int = 0, out: str = ""
    ) -> None:
        self.data, self.profile, self.seed, self.out = data, get_profile(profile), seed, out
        sns.set_theme("notebook", "ticks", "tab10", font_scale=0.85)
        plt.rcParams.update({"figure.dpi": 90, "figure.constrained_layout.use": True})

    @cached_property
    def collection(self) -> Shapes:
        """Every shape of the source."""
        if not self.data:
            return builtin_shapes(n_points=self.profile.cloud_points)
        shapes = load_shapes(self.data)
        return label_by_folder(shapes) if shapes.labels is None else shapes

    @cached_property
    def shapes(self) -> Shapes:
        """The ten largest classes, balanced and shuffled. The draw is the same for every seed."""
        return self.collection.balanced()

    @cached_property
    def clouds(self) -> Tensor:
        """(N, n, 3): `shapes` in the standard pose."""
        return prepare(self.shapes.clouds, self.profile.cloud_points, self.shapes.up).points

    @property
    def labels(self) -> np.ndarray:
        """(N,) true labels, for scoring and for colouring figures."""
        return self.shapes.true_labels()

    @property
    def classes(self) -> list[str]:
        return self.shapes.classes

    def published_run(self, seed: int | None = None) -> PublishedRun:
        seed = self.seed if seed is None else seed
        return PublishedRun(
            self.clouds, len(self.classes), self.profile, seed, self.shapes.renderings
        )

    def score(self, clusters: dict[str, ArrayLike]) -> pd.DataFrame:
        """ACC, NMI and ARI of each named assignment."""
        rows = {name: metrics.scores(self.labels, found) for name, found in clusters.items()}
        return pd.DataFrame(rows).T.round(3)

    def figure(self, figure: Figure, name: str) -> None:
        """Show a figure, and save it as `out`/figures/`name`.png."""
        if self.out:
            (folder := Path(self.out, "figures")).mkdir(parents=True, exist_ok=True)
            figure.savefig(folder / f"{name}.png", dpi=150)
        plt.show()

    def table(self, table: pd.DataFrame, name: str, method: str) -> pd.DataFrame:
        """Print how a table was made, and save both under `out`/tables/."""
        data = Path(self.data).name or "built-in shapes"
        caption = f"Profile {self.profile.name}; data: {data}; hardware: {hardware()}; {method}."
        print(caption)
        if self.out:
            write_table(table, caption, Path(self.out, "tables", name))
        return table


def hardware() -> str:
    if device().type == "cuda":
        return torch.cuda.get_device_name()
    return f"{platform.machine()} {device().type.upper()}, {torch.get_num_threads()} threads"
