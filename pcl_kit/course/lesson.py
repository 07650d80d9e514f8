"""The set-up that every notebook starts with: data, profile, and where results go."""

import inspect
import os
import platform
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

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
from pcl_kit.course import manifest
from pcl_kit.course.runner import STAGING
from pcl_kit.data.builtin import builtin_shapes
from pcl_kit.data.collection import Shapes
from pcl_kit.data.labels import label_by_folder
from pcl_kit.data.prepare import Prepared, judge_up, prepare, turned
from pcl_kit.datasets.loading import load_shapes
from pcl_kit.device import device
from pcl_kit.fingerprints import fingerprint
from pcl_kit.geometry.pose import rotation_about
from pcl_kit.models import Backbone
from pcl_kit.output import claim
from pcl_kit.training.profiles import Profile, get_profile
from pcl_kit.viz.live import Live
from pcl_kit.viz.tables import write_table


class Lesson:
    """`data` is a labelled source, or "" for the built-in shapes. Results are saved to `out`.

    If `turned`, each shape is first turned by a random angle about the vertical.
    """

    def __init__(
        self,
        data: str = "",
        profile: str | Profile = "quick",
        seed: int = 0,
        out: str = "",
        turned: bool = False,
    ) -> None:
        self.data, self.profile, self.seed = data, get_profile(profile), seed
        self.out = Path(os.environ.get(STAGING) or out).expanduser() if out else None
        self.turned = turned
        self.sources: dict[str, str] = {}  # a hash of each data set that has been read
        self.started = time.perf_counter()
        sns.set_theme("notebook", "ticks", "tab10", font_scale=0.85)
        plt.rcParams.update({"figure.dpi": 90, "figure.constrained_layout.use": True})
        pd.set_option("display.max_colwidth", 100)

    @cached_property
    def collection(self) -> Shapes:
        """Every shape of the source."""
        shapes = self.read(self.data)
        return label_by_folder(shapes) if shapes.labels is None else shapes

    def read(self, source: str, n_points: int = 2048) -> Shapes:
        """Load shapes, and note them among the sources of this lesson's tables."""
        if source:
            shapes = load_shapes(source, n_points=n_points)
        else:
            shapes = builtin_shapes(n_points=self.profile.cloud_points)
        content = np.concatenate(shapes.clouds), shapes.labels
        self.sources[Path(source).name or "built-in shapes"] = fingerprint(content)
        return shapes

    @cached_property
    def shapes(self) -> Shapes:
        """The ten largest classes, balanced and shuffled. Each seed has a draw of its own."""
        shapes = self.collection.balanced(seed=self.seed)
        if not self.turned:
            return shapes
        up = judge_up(shapes.clouds) if shapes.up == "auto" else shapes.up
        rng = np.random.default_rng(self.seed)
        turns = rotation_about(2, torch.tensor(rng.uniform(0, 2 * np.pi, len(shapes)))).numpy()
        clouds = [turned(c, up, "z") @ turn for c, turn in zip(shapes.clouds, turns, strict=True)]
        return replace(shapes, clouds=clouds, up="z")

    @cached_property
    def prepared(self) -> Prepared:
        """`shapes` upright, with their own headings if those agree, and otherwise aligned."""
        return prepare(self.shapes.clouds, self.profile.cloud_points, self.shapes.up, "auto")

    @property
    def clouds(self) -> Tensor:
        """(N, n, 3)."""
        return self.prepared.points

    def draws(self, count: int) -> list[Lesson]:
        """This lesson, then the same with the next seeds, each on a new draw of the shapes."""
        others = [
            Lesson(self.data, self.profile, self.seed + step, turned=self.turned)
            for step in range(1, count)
        ]
        for other in others:
            other.collection = self.collection
        return [self, *others]

    def describe(self, draws: Sequence[Lesson]) -> str:
        """The runs behind a table, for its caption."""
        headings = " or ".join(sorted({draw.prepared.headings for draw in draws}))
        shapes = (
            f"{len(self.clouds)} shapes{', turned at random' * self.turned}, headings {headings}"
        )
        return f"{shapes}; a new draw for each of the seeds {[draw.seed for draw in draws]}"

    @property
    def labels(self) -> np.ndarray:
        """(N,) true labels, for scoring and for colouring figures."""
        return self.shapes.true_labels()

    @property
    def classes(self) -> list[str]:
        return self.shapes.classes

    def published_run(self, backbone: Backbone | None = None) -> PublishedRun:
        """The three stages on this lesson's shapes. A `backbone` takes the place of stage 1."""
        settings = self.profile, self.seed, self.shapes.renderings, backbone, self.prepared.headings
        return PublishedRun(self.clouds, len(self.classes), *settings)

    def score(self, clusters: dict[str, ArrayLike]) -> pd.DataFrame:
        """ACC, NMI and ARI of each named assignment."""
        rows = {name: metrics.scores(self.labels, found) for name, found in clusters.items()}
        return pd.DataFrame(rows).T.round(3)

    @property
    def is_as_written(self) -> bool:
        """Whether these are the data and the profile that the lesson's text speaks of."""
        return not self.data and self.profile.name == "quick"

    def confirm(self, holds: bool, statement: str) -> None:
        """Assert what the text says. On other data, only report whether it holds."""
        assert holds or not self.is_as_written, f"the text says that {statement}"
        print(
            f"Confirmed: {statement}." if holds else f"On these data it is untrue that {statement}."
        )

    def figure(self, figure: Figure, name: str) -> None:
        """Show a figure, and save it as `out`/figures/`name`.png."""
        self._save(figure, name)
        plt.show()

    def explore(self, draw: Callable[..., Figure], name: str, **choices: Sequence[Any]) -> None:
        """The same for `draw()`, with a slider over the choices for each named argument."""
        from IPython.display import display
        from ipywidgets import HBox, SelectionSlider

        def redraw() -> Figure:
            plt.close(figure := draw(**{key: slider.value for key, slider in sliders.items()}))
            return figure

        starts = inspect.signature(draw).parameters
        sliders = {
            key: SelectionSlider(
                options=sorted({*values, starts[key].default}),
                value=starts[key].default,
                description=key,
                continuous_update=False,
            )
            for key, values in choices.items()
        }
        self._save(first := redraw(), name)
        display(
            Live(HBox(list(sliders.values())), f"Run this cell to vary {' and '.join(sliders)}.")
        )
        picture = display(first, display_id=True)
        for slider in sliders.values():
            slider.observe(lambda _: picture.update(redraw()), "value")

    def _save(self, figure: Figure, name: str) -> None:
        if self.out:
            with claim(self.out) as output:
                (output.new / "figures").mkdir()
                figure.savefig(output.new / "figures" / f"{name}.png", dpi=150)
                manifest.publish(output)

    def table(self, table: pd.DataFrame, name: str, method: str) -> pd.DataFrame:
        """Print how a table was made, and save both under `out`/tables/."""
        data = ", ".join(self.sources)
        caption = f"Profile {self.profile.name}; data: {data}; hardware: {hardware()}; {method}."
        print(caption)
        if self.out:
            made: dict[str, Any] = {
                "data": self.sources,
                "method": method,
                "settings": asdict(self.profile),
            }
            seconds = round(time.perf_counter() - self.started)
            made |= {"hardware": hardware(), "seconds_into_notebook": seconds}
            with claim(self.out) as output:
                write_table(table, caption, output.new / "tables" / name)
                manifest.record(output.new, "tables", name, made)
                manifest.publish(output)
        return table


def hardware() -> str:
    if device().type == "cuda":
        return torch.cuda.get_device_name()
    return f"{platform.machine()} {device().type.upper()} (threads: {torch.get_num_threads()})"
