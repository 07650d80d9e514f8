"""S3DIS: a room is the union of its annotated objects."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pcl_kit.data.scenes import Scene
from pcl_kit.datasets.layout import distinct
from pcl_kit.datasets.sources import Gate
from pcl_kit.errors import InputError

GATE = Gate("S3DIS", "fill in the form at https://goo.gl/forms/4SoGp4KtH1jfRqEj2")
CLASSES = str.split(
    "ceiling floor wall beam column window door table chair sofa bookcase board clutter"
)
OBJECT_FILE = re.compile(r"[A-Za-z]+_\d+\.txt")  # not the release's duplicate "wall_3 (1).txt"
SOUND_ROW = re.compile(rb"\s*(-?\d+(\.\d*)?([eE][-+]?\d+)?(\s+|$)){6}")


def room_name(folder: Path) -> str:
    return f"{folder.parent.name}_{folder.name}"


def find_rooms(source: Path) -> list[Path]:
    rooms = (path.parent for path in source.resolve().rglob("Annotations"))
    rooms = (room for room in rooms if room.match("Area_[1-6]/*") and "__MACOSX" not in room.parts)
    return distinct(rooms, room_name, "Area_<k>/<room>/Annotations")


def read_object(path: Path) -> tuple[np.ndarray, int]:
    """(n, 6) rows of x y z r g b, and how many damaged rows were dropped.

    A few files of both releases have a control character inside a number.
    """
    rows = [row for row in path.read_bytes().splitlines() if row.strip()]
    sound = list(filter(SOUND_ROW.fullmatch, rows))
    if not sound:
        raise InputError(f"{path.name} has no rows of x y z r g b")
    return np.loadtxt(io.BytesIO(b"\n".join(sound)), ndmin=2), len(rows) - len(sound)


def read_room(folder: Path, test_area: int = 5) -> Iterator[Scene]:
    """The room with its lowest corner at the origin. Objects of other classes are clutter."""
    files = sorted((folder / "Annotations").glob("[!.]*.txt"))
    objects = [path for path in files if OBJECT_FILE.fullmatch(path.name)]
    if not objects:
        raise InputError("has no annotated objects")
    tables, dropped = zip(*map(read_object, objects), strict=True)
    names = [path.name.partition("_")[0] for path in objects]
    labels = [CLASSES.index(name if name in CLASSES else "clutter") for name in names]
    notes = [f"ignored {path.name}" for path in files if path not in objects] + [
        f"dropped {count} damaged row(s) of {path.name}"
        for path, count in zip(objects, dropped, strict=True)
        if count
    ]
    table, sizes = np.concatenate(tables), list(map(len, tables))
    yield Scene(
        name=room_name(folder),
        room=room_name(folder),
        split="test" if folder.parent.name == f"Area_{test_area}" else "train",
        xyz=table[:, :3] - table[:, :3].min(0),
        rgb=table[:, 3:].clip(0, 255),
        labels=np.repeat(labels, sizes),
        classes=CLASSES,
        instance=np.repeat(np.arange(len(objects)) + 1, sizes),
        note="; ".join(notes) or None,
    )
