"""A scan with all its fields, written again with a class and a colour for every point."""

import json
import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pcl_kit.errors import InputError
from pcl_kit.files.formats import read_shape
from pcl_kit.files.limits import blaming
from pcl_kit.files.ply import ply_fields
from pcl_kit.files.scans import e57_fields, pcd_fields
from pcl_kit.files.surface import Mesh, sample_surface

WRITTEN = (".ply", ".las", ".laz")
_RGB = ("red", "green", "blue")
_WITH_COLOUR = {0: 2, 1: 3, 4: 5, 6: 7, 9: 10}  # LAS point formats
type Fields = dict[str, np.ndarray]


@dataclass
class Scan:
    xyz: np.ndarray  # (n, 3) float64, in the file's order; some may not be finite
    surface: np.ndarray  # (m, 3) more points, on a mesh's faces
    fields: Fields = field(default_factory=dict)  # each (n,)
    elements: Sequence[Any] = ()  # a PLY's faces and the like
    las: Any = None  # a LAS's records and header


def read_scan(path: Path, columns: int | None = None) -> Scan:
    """Of formats other than PLY, LAS, PCD and E57, only the coordinates are read."""
    with blaming(path):
        shape, suffix = read_shape(path, columns), path.suffix.lower()
        scan = Scan(np.asarray(getattr(shape, "vertices", shape), float), np.empty((0, 3)))
        if isinstance(shape, Mesh) and len(shape.triangles):
            scan.surface = sample_surface(shape, 500_000)
        if suffix == ".ply":
            scan.fields, scan.elements = ply_fields(path)
        elif suffix in (".pcd", ".e57"):
            scan.fields = (pcd_fields if suffix == ".pcd" else e57_fields)(path)
        elif suffix in (".las", ".laz"):
            import laspy

            scan.las = las = laspy.read(path)
            scan.fields = {name: np.asarray(las[name]) for name in las.point_format.dimension_names}
        scan.fields = {n: v for n, v in scan.fields.items() if n.lower() not in ("x", "y", "z")}
        return scan


def check_writable(scan: Scan, suffix: str) -> None:
    if lists := [name for name, values in scan.fields.items() if values.dtype.hasobject]:
        raise InputError(f"its field {lists[0]} holds lists, which cannot be kept")
    if suffix != ".ply" and not np.isfinite(scan.xyz).all():
        raise InputError("some points are not finite, which LAS cannot hold: write a .ply")
    if suffix != ".ply" and (long := [name for name in scan.fields if len(name) > 32]):
        raise InputError(f"the name of its field {long[0]} is too long for LAS: write a .ply")


def write_scan(
    scan: Scan, labels: np.ndarray, rgb: np.ndarray, classes: Sequence[str], path: Path
) -> None:
    """Labels (n,) and colours (n, 3) uint8. A field whose name is taken gets "scan_" before it."""
    write = _write_ply if path.suffix.lower() == ".ply" else _write_las
    write(scan, labels.astype("i4"), rgb, json.dumps(list(classes)), path)


def _write_ply(scan: Scan, labels: np.ndarray, rgb: np.ndarray, classes: str, path: Path) -> None:
    from plyfile import PlyData, PlyElement

    is_single = np.array_equal(scan.xyz.astype("f4"), scan.xyz, equal_nan=True)
    fields = dict(zip("xyz", scan.xyz.T.astype("f4") if is_single else scan.xyz.T, strict=True))
    fields |= dict(zip(_RGB, rgb.T, strict=True)) | {"label": labels}
    for name, values in _renamed(scan.fields, fields).items():  # PLY has no 64-bit integers
        fields[name] = values.astype("f8", copy=False) if values.itemsize == 8 else values
    records = np.rec.fromarrays([*fields.values()], [(n, v.dtype) for n, v in fields.items()])
    vertices = PlyElement.describe(records, "vertex")
    PlyData([vertices, *scan.elements], comments=[f"classes {classes}"]).write(path)


def _write_las(scan: Scan, labels: np.ndarray, rgb: np.ndarray, classes: str, path: Path) -> None:
    import laspy

    if scan.las is None:
        header = laspy.LasHeader(point_format=7, version="1.4")
        header.offsets = np.floor(scan.xyz.min(0))
        header.scales = 10 ** np.ceil(np.log10((np.ptp(scan.xyz, axis=0) + 1) / 2e9))
        las, kept = laspy.LasData(header), scan.fields
        las.x, las.y, las.z = scan.xyz.T
    else:
        own = scan.las.point_format.id
        las = laspy.convert(scan.las, point_format_id=_WITH_COLOUR.get(own, own))
        kept = {name: scan.fields[name] for name in (*_RGB, "label") if name in scan.fields}
    extra = _renamed(kept, {*las.point_format.dimension_names, "label"}) | {"label": labels}
    las.remove_extra_dims({"label"} & set(las.point_format.extra_dimension_names))
    las.add_extra_dims([laspy.ExtraBytesParams(name, extra[name].dtype) for name in extra])
    for name, values in (extra | dict(zip(_RGB, rgb.T.astype("u2") * 257, strict=True))).items():
        las[name] = values
    las.vlrs[:] = [record for record in las.vlrs if record.user_id != "pcl-kit"]
    las.vlrs.append(laspy.VLR("pcl-kit", 1, "classes", classes.encode()))
    las.write(path)


def _renamed(fields: Fields, taken: Container[str]) -> Fields:
    """Under names that are free and that both formats allow, with one column each."""
    found: Fields = {}
    for given, values in fields.items():
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        for i, column in enumerate(columns := values.reshape(len(values), -1).T):
            name = re.sub(r"[^!-~]", "_", given) + f"_{i}" * (len(columns) > 1)
            while name in taken or name in found:
                name = f"scan_{name}"
            found[name] = column
    return found
