"""report.html: one file that works offline."""

import base64
import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from pcl_kit.data.collection import Shapes
from pcl_kit.estimator.point_cluster import Assignment, PointCluster
from pcl_kit.output import atomic_path
from pcl_kit.viz.colours import colours
from pcl_kit.viz.embedding import flat_map
from pcl_kit.viz.pictures import thumbnails

_PER_CLUSTER, _DOUBTFUL, _IN_ALL_GALLERIES, _SKIPPED = 24, 36, 600, 200


def write_report(
    path: Path, model: PointCluster, shapes: Shapes, found: Assignment, facts: Mapping[str, str]
) -> None:
    import jinja2

    members = [_most_typical_first(found, cluster) for cluster in range(model.n_clusters_)]
    shown = [
        rows[: max(3, min(_PER_CLUSTER, _IN_ALL_GALLERIES // len(members)))] for rows in members
    ]
    unsure = np.lexsort((-found.novelty, found.confidence))[
        : min(_DOUBTFUL, (~found.reliable).sum())
    ]
    rows = np.unique(np.concatenate([*shown, unsure]))
    points = found.prepared.points[rows].float()
    cards = {
        row: {
            "id": shapes.ids[row],
            "cluster": found.labels[row],
            "confidence": found.confidence[row],
            "picture": _jpeg(picture),
            "points": base64.b64encode((cloud * 127).round().to(torch.int8).numpy()).decode(),
        }
        for row, cloud, picture in zip(
            rows, points, thumbnails(points, found.labels[rows]), strict=True
        )
    }
    mapped, places = flat_map(found.features)
    places = 10 + 480 * (places - places.min(0)) / np.ptp(places, axis=0).clip(1e-9)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pcl_kit.sorting", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    page = environment.get_template("report.html.jinja").render(
        facts=facts,
        sizes=[len(rows) for rows in members],
        galleries=[[cards[row] for row in rows] for rows in shown],
        doubtful=[cards[row] for row in unsure],
        colours=[bytes(rgb).hex() for rgb in (255 * colours(range(len(members)))).astype(np.uint8)],
        dots=[
            (x, y, found.labels[i], shapes.ids[i]) for i, (x, y) in zip(mapped, places, strict=True)
        ],
        total=len(shapes),
        evidence=_evidence_picture(model) if model.evidence_ else None,
        skipped=shapes.skipped[:_SKIPPED],
        skipped_count=len(shapes.skipped),
    )
    with atomic_path(path) as scratch:
        scratch.write_text(page, "utf-8")


def _most_typical_first(found: Assignment, cluster: int) -> np.ndarray:
    rows = np.flatnonzero(found.labels == cluster)
    return rows[np.argsort(-found.features[rows] @ found.features[rows].sum(0), kind="stable")]


def _jpeg(picture: np.ndarray) -> str:
    from PIL import Image

    Image.fromarray(picture).save(buffer := io.BytesIO(), "JPEG", quality=88)
    return base64.b64encode(buffer.getvalue()).decode()


def _evidence_picture(model: PointCluster) -> str:
    import matplotlib.pyplot as plt

    from pcl_kit.viz.plots import cluster_count_evidence

    figure = cluster_count_evidence(model.evidence_, model.n_clusters_, model.n_clusters_range_)
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=110, bbox_inches="tight")
    plt.close(figure)
    return base64.b64encode(buffer.getvalue()).decode()
