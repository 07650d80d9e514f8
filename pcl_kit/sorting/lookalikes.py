"""`pcl-kit similar`: the shapes in a results folder that are most like a file."""

from pathlib import Path

import pandas as pd

from pcl_kit.data.prepare import prepare
from pcl_kit.datasets.loading import load_shapes
from pcl_kit.errors import InputError
from pcl_kit.geometry.matching import best_matches
from pcl_kit.sorting.catalogue import Catalogue


def similar(
    results: str | Path, file: str | Path, count: int = 10, columns: int | None = None
) -> pd.DataFrame:
    """The id, cluster name and gap of the `count` closest, whatever the file's pose and unit."""
    if count < 1:
        raise InputError(f"the number of shapes to list must be at least 1, not {count}")
    catalogue, shapes = Catalogue.load(results), load_shapes(file, columns=columns)
    if len(shapes) > 1:
        raise InputError(f"{file} holds {len(shapes)} shapes; give one")
    cloud = prepare(shapes.clouds, catalogue.points.shape[1], "any", clean=True).points[0]
    rows, gaps = best_matches(cloud, catalogue.points, count)
    return pd.DataFrame(
        {
            "id": [catalogue.ids[row] for row in rows],
            "name": [catalogue.names[label] for label in catalogue.labels[rows]],
            "gap": gaps.double().numpy().round(3),
        }
    )
