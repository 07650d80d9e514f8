"""report.html: one file that works offline. report.js draws it from the data gathered here."""

import base64
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import normalize

from pcl_kit.estimator.point_cluster import Placement, PointCluster
from pcl_kit.files.formats import SUFFIXES
from pcl_kit.ops.similarity import most_similar
from pcl_kit.output import atomic_path
from pcl_kit.sorting.catalogue import Catalogue
from pcl_kit.viz.embedding import flat_map

_NEIGHBOURS, _BESIDE = 6, 6
_POINTS_IN_ALL = 2**22  # for the 3-D view
_DUPLICATE = 0.99  # cosine


def write_report(
    path: Path,
    model: PointCluster,
    catalogue: Catalogue,
    found: Placement,
    facts: Mapping[str, str],
    beside: list[bytes] | None = None,
) -> None:
    """With `beside`, the fitted shapes' pictures, the shapes are new and cannot be corrected."""
    import jinja2

    leaves = model.tree_.leaves if beside is None else found.labels
    data: dict[str, Any] = {
        "ids": catalogue.ids,
        "names": model.names_,
        "labels": found.labels.tolist(),
        "leaves": leaves.tolist(),
        "merges": model.tree_.merges.tolist() if beside is None else None,
        "answered": list(model.answers_),
        "typical": _typical_first(found.features, leaves).tolist(),
        "confidence": found.confidence.round(2).tolist(),
        "runnerUp": found.runner_up.tolist(),
        "novelty": found.novelty.tolist(),
        "sizes": [
            [float(f"{side:.3g}") for side in row] for row in catalogue.sizes[:, 1:].tolist()
        ],
        "removed": catalogue.removed.double().numpy().round(3).tolist(),
        "truth": catalogue.truth,
        "skipped": sorted(catalogue.skipped, key=lambda row: not row[0].lower().endswith(SUFFIXES)),
        "facts": list(facts.items()),
        "evidence": list(model.evidence_.items()),
        "beside": None if beside is None else _examples(model, beside),
        **_neighbourhoods(found.features),
    }
    data["key"] = hashlib.sha256(json.dumps(data).encode()).hexdigest()  # of the browser's notes
    drawn = sum(map(bool, catalogue.pictures))
    clouds = catalogue.points[:, : _POINTS_IN_ALL // drawn].numpy()
    assets = (
        f"{_text(picture)} {_text(cloud.tobytes())}" if picture else ""
        for picture, cloud in zip(catalogue.pictures, clouds, strict=True)
    )
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pcl_kit.sorting", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    page = environment.get_template("report.html.jinja").render(data=data, assets="\n".join(assets))
    with atomic_path(path) as scratch:
        scratch.write_text(page, "utf-8")


def _typical_first(features: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(N,) all positions, by falling cosine with the mean of the shape's own group."""
    sums = np.zeros((groups.max() + 1, features.shape[1]))
    np.add.at(sums, groups, features)
    return np.argsort(-(features * normalize(sums)[groups]).sum(1), kind="stable")


def _examples(model: PointCluster, pictures: list[bytes]) -> list[list[str]]:
    """The pictures of each cluster's most typical fitted shapes."""
    order = _typical_first(model.features_, model.labels_) if pictures else np.zeros(0, int)
    members = (order[model.labels_[order] == k] for k in range(model.n_clusters_))
    return [[_text(pictures[row]) for row in rows if pictures[row]][:_BESIDE] for rows in members]


def _neighbourhoods(features: np.ndarray) -> dict[str, Any]:
    """Each shape's nearest others and its place on the map, and the pairs that are nearly equal."""
    known = torch.from_numpy(features)
    cosines, nearest = (x.numpy() for x in most_similar(known, known, 1 + _NEIGHBOURS))
    rows, columns = np.nonzero(cosines > _DUPLICATE)
    order = np.argsort(-cosines[rows, columns], kind="stable")
    pairs = np.sort(np.stack([rows, nearest[rows, columns]], axis=1)[order]).tolist()

    mapped, places = flat_map(features)
    closeness, around = (x.numpy() for x in most_similar(known, known[mapped], 3))
    weights = (1.001 - closeness[..., None]) ** -2
    places = (places[around] * weights).sum(1) / weights.sum(1)
    places = (places - places.min(0)) / np.ptp(places, axis=0).clip(1e-9)
    return {
        "neighbours": [
            [j for j in row if j != i][:_NEIGHBOURS] for i, row in enumerate(nearest.tolist())
        ],
        "duplicates": list(dict.fromkeys((a, b) for a, b in pairs if a != b))[: len(features)],
        "places": places.astype(float).round(3).tolist(),
    }


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()
