"""Which reader takes which extension."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from pcl_kit.errors import InputError
from pcl_kit.files.archives import unzipped
from pcl_kit.files.arrays import ARRAY_SUFFIXES, read_single_array
from pcl_kit.files.assemblies import read_3mf, read_glb, read_gltf, read_step, read_stl
from pcl_kit.files.delimited import read_table
from pcl_kit.files.limits import about, blaming, check_file
from pcl_kit.files.meshes import read_obj, read_off
from pcl_kit.files.ply import read_ply
from pcl_kit.files.scans import read_e57, read_las, read_pcd, read_raw
from pcl_kit.files.surface import Mesh, sample_surface

READERS: dict[str, Callable[[Path], np.ndarray | Mesh]] = {
    ".ply": read_ply,
    ".off": read_off,
    ".obj": read_obj,
    ".stl": read_stl,
    ".glb": read_glb,
    ".gltf": read_gltf,
    ".3mf": read_3mf,
    **dict.fromkeys((".step", ".stp"), read_step),
    ".pcd": read_pcd,
    ".e57": read_e57,
    **dict.fromkeys((".las", ".laz"), read_las),
    **dict.fromkeys((".xyz", ".pts", ".asc", ".txt", ".csv", ".tsv"), read_table),
    **dict.fromkeys(ARRAY_SUFFIXES, read_single_array),
}
SUFFIXES = (*READERS, ".bin", ".zip")
Y_UP = (".glb", ".gltf")  # the only formats that say which way is up


def check_readable(path: Path) -> None:
    """Refuse what can be refused without opening the file."""
    if path.suffix.lower() not in SUFFIXES and path.is_file():
        raise InputError(f"unsupported extension '{path.suffix}' (use {' '.join(SUFFIXES)})")
    check_file(path)


def read_cloud(path: str | Path, *, n_points: int = 2048, columns: int | None = None) -> np.ndarray:
    """(n, 3) float64 finite points in the file's coordinates.

    A point file gives all its finite points, and a mesh gives `n_points` sampled by area.
    `columns` is the number of float32 values per point in a raw `.bin` file.
    """
    check_n_points(n_points)
    if (path := Path(path).expanduser()).suffix.lower() == ".zip":
        with unzipped(path) as folder:
            inside = [p for p in folder.rglob("[!.]*") if p.suffix.lower() in READERS]
            if len(inside) != 1:
                raise about(path, f"holds {len(inside)} shapes, not one: open it with load_shapes")
            with blaming(path):
                return read_cloud(inside[0], n_points=n_points)
    with blaming(path):
        if isinstance(shape := read_shape(path, columns), Mesh):
            shape = sample_surface(shape, n_points) if len(shape.triangles) else shape.vertices
        points = np.asarray(shape, dtype=np.float64)
        points = points[np.isfinite(points).all(axis=1)]
        if not len(points):
            raise InputError("holds no finite points")
        return points


def read_shape(path: Path, columns: int | None = None) -> np.ndarray | Mesh:
    """All the points of a file, or its mesh."""
    check_readable(path)
    if (suffix := path.suffix.lower()) == ".zip":
        raise InputError("is an archive: unpack it first")
    return read_raw(path, columns) if suffix == ".bin" else READERS[suffix](path)


def check_n_points(n_points: int) -> None:
    if n_points < 3:
        raise InputError(f"n_points must be at least 3, not {n_points}")
