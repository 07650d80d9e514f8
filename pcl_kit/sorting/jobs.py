"""Folder in, results out: what `pcl-kit cluster` and `pcl-kit predict` do."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from pcl_kit import metrics
from pcl_kit.data.collection import Shapes
from pcl_kit.data.folders import RESULT_FILES
from pcl_kit.datasets.loading import load_shapes
from pcl_kit.errors import InputError
from pcl_kit.estimator.point_cluster import Assignment, PointCluster
from pcl_kit.estimator.posing import ROOMS, are_rooms
from pcl_kit.output import Output, claim
from pcl_kit.sorting.report import write_report
from pcl_kit.training.profiles import get_profile
from pcl_kit.training.storage import check_room_for
from pcl_kit.viz.tables import write_csv


def cluster(
    model: PointCluster,
    source: str | Path,
    out: str | Path,
    *,
    labels: str | Path | None = None,
    columns: int | None = None,
    overwrite: bool = False,
) -> str:
    """Fit `model` to the shapes in `source`, write the results to `out`, and return a summary."""
    model.check_settings()
    with _claimed(out, source, (*RESULT_FILES, "model"), overwrite) as output:
        check_room_for("model", output.folder / "model")
        shapes = load_shapes(source, labels=labels, columns=columns, up=model.up)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ROOMS)  # the summary says so
                found = model.fit_assign(shapes.clouds, shapes.renderings, shapes.up)
        except InputError as error:
            skipped = f" ({len(shapes.skipped)} more were skipped)" if shapes.skipped else ""
            raise InputError(f"{source}: {error}{skipped}") from None
        model.save(output.new / "model")
        return _write_results(model, shapes, found, output, scored=labels is not None)


def predict(
    model_folder: str | Path,
    source: str | Path,
    out: str | Path,
    *,
    up: str | None = None,
    labels: str | Path | None = None,
    columns: int | None = None,
    overwrite: bool = False,
) -> str:
    """Assign the shapes in `source` with a saved model, write to `out`, and return a summary."""
    model = PointCluster.load(model_folder)
    with _claimed(out, source, RESULT_FILES, overwrite) as output:
        shapes = load_shapes(source, labels=labels, columns=columns, up=up or model.up_)
        found = model.assign(shapes.clouds, up or (None if shapes.up == "auto" else shapes.up))
        return _write_results(model, shapes, found, output, scored=labels is not None)


@contextmanager
def _claimed(
    out: str | Path, source: str | Path, names: tuple[str, ...], overwrite: bool
) -> Iterator[Output]:
    """Refuse a bad output folder now, not after the work."""
    with claim(out) as output:
        out, source = output.folder, Path(source).expanduser().resolve()
        if source == out.resolve() or any(source.is_relative_to(out.resolve() / n) for n in names):
            raise InputError(f"{out}: the results need a folder of their own, apart from the input")
        if not overwrite and (taken := [name for name in names if (out / name).exists()]):
            raise InputError(f"{out / taken[0]} exists: choose another --out, or add --overwrite")
        yield output


def _write_results(
    model: PointCluster, shapes: Shapes, found: Assignment, output: Output, scored: bool
) -> str:
    strays, ground = found.prepared.removed.double().numpy().round(4).T
    table = {
        "id": shapes.ids,
        "cluster": found.labels,
        "confidence": found.confidence.round(3),
        "reliable": found.reliable,
        "runner_up": found.runner_up,
        "novelty": found.novelty,
        "strays": strays,
        "ground": ground,
    }
    write_csv(pd.DataFrame(table), output.new / "assignments.csv")
    write_csv(pd.DataFrame(shapes.skipped, columns=["id", "reason"]), output.new / "skipped.csv")
    (low, high), profile = model.n_clusters_range_, get_profile(model.profile).name
    facts = {
        "Shapes": f"{len(shapes)} assigned, {len(shapes.skipped)} skipped",
        "Clusters": f"{model.n_clusters_}"
        + (f" (chosen; {low} to {high} are plausible)" if model.evidence_ else ""),
        "Sizes": ", ".join(map(str, np.bincount(found.labels, minlength=model.n_clusters_))),
        "Reliable": f"{found.reliable.sum()} of {len(shapes)}",
        "Unusual": f"{(found.novelty > 1).sum()} have a novelty above 1",
        "Cleaned": f"strays in {(strays > 0).sum()} shapes, ground in {(ground > 0).sum()}"
        if model.clean
        else "no",
        "Real size": "used" if model.size_used_ else "not used",
        "Up axis": found.prepared.up,
        "Headings": found.prepared.headings,
        "Outside weights": model.outside_weights_ or "none",
        "Settings": f"recipe {model.recipe}, profile {profile}, seed {model.random_state}",
    }
    if are_rooms(shapes.clouds):
        facts["Warning"] = ROOMS
    if scored:
        scores = metrics.scores(shapes.true_labels(), found.labels)
        facts["Against the labels"] = ", ".join(f"{k} {value:.3f}" for k, value in scores.items())
    write_report(output.new / "report.html", model, shapes, found, facts)
    output.publish()
    facts["Report"] = str(output.folder / "report.html")
    return "\n".join(f"{k}: {v}" for k, v in facts.items())
