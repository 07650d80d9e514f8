"""ScanNetV2: the annotated meshes, and single depth frames for pre-training."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcl_kit.data.scenes import Scene
from pcl_kit.datasets.layout import distinct, words
from pcl_kit.datasets.sens import depth_frames, transformed
from pcl_kit.datasets.sources import Gate
from pcl_kit.errors import InputError
from pcl_kit.files.limits import blaming
from pcl_kit.files.ply import read_elements

GATE = Gate("ScanNet", "sign the form at https://github.com/ScanNet/ScanNet")
CLASSES = str.split(
    "wall floor cabinet bed chair sofa table door window bookshelf picture counter desk curtain "
    "refrigerator shower_curtain toilet sink bathtub otherfurniture"
)
NYU40_IDS = (*range(1, 13), 14, 16, 24, 28, 33, 34, 36, 39)  # of CLASSES; the rest is not scored

# The official split goes by room. Its lists do not come with the scans.
FIRST_TEST_ROOM = "0707"
VALIDATION_ROOMS = str.split(
    "0011 0015 0019 0025 0030 0046 0050 0063 0064 0077 0081 0084 0086 0088 0095 0100 0131 0139 "
    "0144 0146 0149 0153 0164 0169 0187 0193 0196 0203 0207 0208 0217 0221 0222 0231 0246 0249 "
    "0251 0256 0257 0277 0278 0300 0304 0307 0314 0316 0328 0329 0334 0338 0342 0343 0351 0353 "
    "0354 0355 0356 0357 0377 0378 0382 0389 0406 0412 0414 0423 0426 0427 0430 0432 0435 0441 "
    "0458 0461 0462 0474 0488 0490 0494 0496 0500 0518 0527 0535 0549 0550 0552 0553 0558 0559 "
    "0565 0568 0574 0575 0578 0580 0583 0591 0593 0595 0598 0599 0606 0607 0608 0609 0616 0618 "
    "0621 0629 0633 0643 0644 0645 0647 0648 0651 0652 0653 0655 0658 0660 0663 0664 0665 0670 "
    "0671 0678 0684 0685 0686 0689 0690 0693 0695 0696 0697 0699 0700 0701 0702 0704 "
)


def file_of(scan: Path, ending: str) -> Path:
    return scan / f"{scan.name}{ending}"


def find_scans(source: Path) -> list[Path]:
    source = source.resolve()
    name = "scene[0-9][0-9][0-9][0-9]_[0-9][0-9]"
    scans = [source] if source.match(name) else source.rglob(f"{name}/")
    wanted = (scan for scan in scans if "__MACOSX" not in scan.parts)
    return distinct(wanted, lambda scan: scan.name, "scans/sceneXXXX_YY")


def aligned_scene(scan: Path, name: str, xyz: np.ndarray) -> Scene:
    """Points of a scan, with its walls along the axes where the scan says how."""
    settings = words(file_of(scan, ".txt"))
    if "axisAlignment" in settings:
        start = settings.index("axisAlignment") + 2  # past the equals sign
        xyz = transformed(xyz, np.array(settings[start : start + 16], float).reshape(4, 4))
    room = scan.name.partition("_")[0]
    number = room.removeprefix("scene")
    split = "val" if number in VALIDATION_ROOMS else "train"
    return Scene(name, room, "test" if number >= FIRST_TEST_ROOM else split, xyz)


def read_vertices(path: Path, fields: list[str]) -> np.ndarray:
    """(n, len(fields))."""
    with blaming(path):
        vertices = read_elements(path)["vertex"]
        return np.column_stack([vertices[field] for field in fields])


def read_instances(scan: Path) -> np.ndarray | None:
    """(n,) the object of each vertex, counted from 1; None without the two annotation files."""
    paths = [file_of(scan, end) for end in ("_vh_clean_2.0.010000.segs.json", ".aggregation.json")]
    if not all(path.exists() for path in paths):
        return None
    segmentation, aggregation = (json.loads(path.read_bytes()) for path in paths)
    segments = np.array(segmentation["segIndices"])
    # One scan lists every object twice, so objects are told apart by their segments.
    objects = dict.fromkeys(tuple(sorted(group["segments"])) for group in aggregation["segGroups"])
    instance = np.zeros(len(segments), np.int16)
    for number, members in enumerate(objects, start=1):
        instance[np.isin(segments, members)] = number
    return instance


def read_mesh(scan: Path) -> Iterator[Scene]:
    """The vertices of the annotated mesh. Colour is from the plain file: the other shows labels."""
    table = read_vertices(file_of(scan, "_vh_clean_2.ply"), ["x", "y", "z", "red", "green", "blue"])
    scene = aligned_scene(scan, scan.name, table[:, :3])
    scene = replace(scene, rgb=table[:, 3:], instance=read_instances(scan))
    if (path := file_of(scan, "_vh_clean_2.labels.ply")).exists():
        is_class = read_vertices(path, ["label"]) == NYU40_IDS
        labels = np.where(is_class.any(1), is_class.argmax(1), -1)
        scene = replace(scene, labels=labels, classes=CLASSES)
    elif scene.split != "test":
        scene = replace(scene, note=f"no labels, as {path.name} is missing")
    if any(each is not None and len(each) != len(table) for each in (scene.labels, scene.instance)):
        raise InputError("the annotations do not have as many vertices as the mesh")
    yield scene


def read_frames(scan: Path, every: int, n_points: int) -> Iterator[Scene]:
    """Each `every`-th depth frame as at most `n_points` points, placed as the mesh is."""
    for number, xyz in depth_frames(file_of(scan, ".sens"), every):
        rows = np.sort(np.random.default_rng(number).permutation(len(xyz))[:n_points])
        yield aligned_scene(scan, f"{scan.name}_{number:06}", xyz[rows])
