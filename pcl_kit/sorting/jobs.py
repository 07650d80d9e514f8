"""Folder in, results out: what `pcl-kit cluster`, `predict` and `refine` do."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from pcl_kit import metrics
from pcl_kit.data.collection import Shapes
from pcl_kit.data.folders import RESULT_FILES
from pcl_kit.data.labels import read_corrections
from pcl_kit.datasets.loading import load_shapes
from pcl_kit.errors import InputError
from pcl_kit.estimator.point_cluster import Assignment, Placement, PointCluster
from pcl_kit.estimator.posing import ROOMS, are_rooms
from pcl_kit.output import Output, claim
from pcl_kit.sorting.catalogue import Catalogue, draw_all, small_points
from pcl_kit.sorting.report import write_report
from pcl_kit.training.profiles import get_profile
from pcl_kit.training.storage import check_room_for
from pcl_kit.viz.tables import write_csv

_PLACED = (*RESULT_FILES, "features.npz", "catalogue")
_USUAL_POINTS, _MOST_POINTS, _POINTS_IN_ALL = 2048, 16384, 2**25  # the last two are for pictures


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
    with _claimed(out, source, (*_PLACED, "model"), overwrite) as output:
        check_room_for("model", output.folder / "model")
        read = partial(load_shapes, source, columns=columns, up=model.up)
        shapes = read(labels=labels)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ROOMS)  # the summary says so
                found = model.fit_assign(shapes.clouds, shapes.renderings, shapes.up)
        except InputError as error:
            skipped = f" ({len(shapes.skipped)} more were skipped)" if shapes.skipped else ""
            raise InputError(f"{source}: {error}{skipped}") from None
        model.save(output.new / "model")
        catalogue = _catalogue(model, source, read, shapes, found, labels is not None)
        return _write_results(model, catalogue, found, output)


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
    model, home = PointCluster.load(model_folder), Path(model_folder).expanduser().resolve().parent
    if (home / "catalogue").is_dir() and Path(out).expanduser().resolve() == home:
        raise InputError(f"{out} holds the model's own results: choose another --out")
    with _claimed(out, source, _PLACED, overwrite) as output:
        read = partial(load_shapes, source, columns=columns, up=up or model.up_)
        shapes = read(labels=labels)
        found = model.assign(shapes.clouds, up or (None if shapes.up == "auto" else shapes.up))
        catalogue = _catalogue(model, source, read, shapes, found, labels is not None)
        beside: list[bytes] = []
        with suppress(InputError):  # a model works without the results that it came with
            if _describes(fitted := Catalogue.load(home), model):
                beside = fitted.pictures
        return _write_results(model, catalogue, found, output, beside)


def refine(
    results: str | Path, corrections: str | Path, out: str | Path, *, overwrite: bool = False
) -> str:
    """Apply a CSV file of id and name to what `cluster` or `refine` wrote. No shape is read."""
    catalogue = Catalogue.load(results)
    model = PointCluster.load(Path(results) / "model")
    if not _describes(catalogue, model):
        raise InputError(f"{results}: model/ and catalogue/ are not from the same run")
    answers = read_corrections(Path(corrections).expanduser(), catalogue.ids)
    with _claimed(out, catalogue.source, (*_PLACED, "model"), overwrite) as output:
        check_room_for("model", output.folder / "model")
        model.refine(answers).save(output.new / "model")
        catalogue = replace(catalogue, labels=torch.tensor(model.labels_), names=model.names_)
        return _write_results(model, catalogue, model.placement(), output)


def _describes(catalogue: Catalogue, model: PointCluster) -> bool:
    return np.array_equal(catalogue.labels, model.labels_)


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


def _catalogue(
    model: PointCluster,
    source: str | Path,
    read: Callable[..., Shapes],
    shapes: Shapes,
    found: Assignment,
    scored: bool,
) -> Catalogue:
    prepared, detail = found.prepared, min(_MOST_POINTS, _POINTS_IN_ALL // len(shapes))
    has_more = detail > 2 * _USUAL_POINTS and max(map(len, shapes.clouds)) == _USUAL_POINTS
    strays, ground = prepared.removed.bool().sum(0).tolist()
    profile = get_profile(model.profile).name
    facts = {
        "Cleaned": f"strays in {strays} shapes, ground in {ground}" if model.clean else "no",
        "Real size": "used" if model.size_used_ else "not used",
        "Up axis": prepared.up,
        "Headings": prepared.headings,
        "Outside weights": model.outside_weights_ or "none",
        "Settings": f"recipe {model.recipe}, profile {profile}, seed {model.random_state}",
    }
    return Catalogue(
        source=str(Path(source).expanduser().resolve()),
        ids=shapes.ids,
        skipped=shapes.skipped,
        truth=[[*shapes.classes, ""][c] for c in shapes.true_labels()] if scored else None,
        facts=facts | ({"Warning": ROOMS} if are_rooms(shapes.clouds) else {}),
        names=model.names_,
        labels=torch.tensor(found.labels),
        points=small_points(prepared),
        sizes=prepared.sizes,
        removed=prepared.removed,
        pictures=draw_all(shapes, prepared, read(n_points=detail) if has_more else shapes),
    )


def _write_results(
    model: PointCluster,
    catalogue: Catalogue,
    found: Placement,
    output: Output,
    beside: list[bytes] | None = None,
) -> str:
    """`beside` is given if the shapes are new: the fitted ones' pictures, if there are any."""
    strays, ground = catalogue.removed.double().numpy().round(4).T
    table = {
        "id": catalogue.ids,
        "cluster": found.labels,
        "confidence": found.confidence.round(3),
        "reliable": found.reliable,
        "name": np.array(model.names_, object)[found.labels],
        "runner_up": found.runner_up,
        "novelty": found.novelty,
        "strays": strays,
        "ground": ground,
    }
    write_csv(pd.DataFrame(table), output.new / "assignments.csv")
    write_csv(pd.DataFrame(catalogue.skipped, columns=["id", "reason"]), output.new / "skipped.csv")
    np.savez(output.new / "features.npz", ids=catalogue.ids, features=found.features)
    catalogue.save(output.new)
    facts = _summary(model, catalogue, found)
    write_report(output.new / "report.html", model, catalogue, found, facts, beside)
    output.publish()
    facts["Report"] = str(output.folder / "report.html")
    return "\n".join(f"{k}: {v}" for k, v in facts.items())


def _summary(model: PointCluster, catalogue: Catalogue, found: Placement) -> dict[str, str]:
    (low, high), total = model.n_clusters_range_, len(catalogue.ids)
    how = f" (chosen; {low} to {high} are plausible)" if model.evidence_ else ""
    facts = {
        "Shapes": f"{total} assigned, {len(catalogue.skipped)} skipped",
        "Clusters": f"{model.n_clusters_}{how}",
        "Sizes": ", ".join(map(str, np.bincount(found.labels, minlength=model.n_clusters_))),
        "Reliable": f"{found.reliable.sum()} of {total}",
        "Unusual": f"{(found.novelty > 1).sum()} have a novelty above 1",
    }
    facts |= {"Answers": str(len(model.answers_))} if model.answers_ else {}
    if catalogue.truth:
        classes = pd.factorize(np.array([name or None for name in catalogue.truth]))[0]
        scores = metrics.scores(classes, found.labels)
        facts["Against the labels"] = ", ".join(f"{k} {value:.3f}" for k, value in scores.items())
    return facts | catalogue.facts
