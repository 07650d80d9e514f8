"""What a results folder keeps about each shape, so that no file has to be read again."""

import io
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pcl_kit.data.collection import Shapes
from pcl_kit.data.prepare import Prepared, cleaned
from pcl_kit.errors import InputError
from pcl_kit.progress import progress
from pcl_kit.training.storage import open_folder, write_folder
from pcl_kit.viz.pictures import lit

MOST_PICTURES = 20_000
_NOTED = ("source", "ids", "skipped", "truth", "facts", "names")
_STORED = ("labels", "points", "sizes", "removed")


@dataclass(frozen=True)
class Catalogue:
    source: str  # the input's absolute path
    ids: list[str]
    skipped: list[tuple[str, str]]
    truth: list[str] | None  # the class names that were given for scoring; "" for none
    facts: dict[str, str]  # those lines of the summary that corrections do not change
    names: list[str]  # of the clusters
    labels: Tensor  # (N,)
    points: Tensor  # (N, n, 3) int8: the prepared clouds, times 127
    sizes: Tensor  # as in `Prepared`
    removed: Tensor
    pictures: list[bytes]  # JPEG, or empty

    def save(self, results: Path) -> None:
        tensors = {name: getattr(self, name) for name in _STORED}
        tensors["pictures"] = torch.frombuffer(bytearray().join(self.pictures), dtype=torch.uint8)
        tensors["ends"] = torch.tensor([0, *map(len, self.pictures)]).cumsum(0)
        notes = {name: getattr(self, name) for name in _NOTED}
        write_folder(results / "catalogue", "catalogue", tensors, notes)

    @classmethod
    def load(cls, results: str | Path) -> Catalogue:
        if not (folder := Path(results).expanduser() / "catalogue").is_dir():
            raise InputError(
                f"{results} has no catalogue/: it must be what `pcl-kit cluster` wrote. "
                "If that was an earlier version, run it again"
            )
        with open_folder(folder, "catalogue") as (tensors, notes):
            joined = tensors["pictures"].numpy().tobytes()
            pictures = [joined[a:b] for a, b in pairwise(tensors["ends"].tolist())]
            parts = {name: notes[name] for name in _NOTED} | {n: tensors[n] for n in _STORED}
            return cls(**parts, pictures=pictures)  # type: ignore[arg-type]


def small_points(prepared: Prepared) -> Tensor:
    kept = prepared.points[:, : None if len(prepared.points) <= MOST_PICTURES else 256]
    return torch.cat([(127 * batch).round().to(torch.int8) for batch in kept.split(1024)])


def draw_all(shapes: Shapes, prepared: Prepared, detailed: Shapes) -> list[bytes]:
    """A picture of each shape in its prepared pose, from all the points that `detailed` has."""
    from PIL import Image

    rng, pictures = np.random.default_rng(0), [b""] * len(shapes)
    clouds = dict(zip(detailed.ids, detailed.clouds, strict=True))
    size = 128 if len(shapes) <= 4000 else 80
    for row in progress(rng.permutation(len(shapes))[:MOST_PICTURES], "pictures"):
        points = prepared.points[row].float()
        if len(cloud := clouds.get(shapes.ids[row], ())) > len(points):
            posed = rng.permutation(cloud) @ prepared.rotations[row].numpy()
            if prepared.removed[row].any():
                posed = cleaned(posed, 8192, "z" if prepared.removed[row, 1] else "any")[0]
            points = torch.from_numpy(posed / np.ptp(posed, axis=0).max()).float()
        picture = Image.fromarray((255 * lit(points, size)).byte().numpy())
        picture.save(file := io.BytesIO(), "JPEG", quality=80, optimize=True)
        pictures[row] = file.getvalue()
    return pictures
