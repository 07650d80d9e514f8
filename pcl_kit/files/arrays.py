"""NPY, NPZ and HDF5. Sizes are checked before anything is loaded, and nothing is unpickled."""

import math
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import numpy as np

from pcl_kit.errors import InputError
from pcl_kit.files.limits import check_complete, check_unpacked_size
from pcl_kit.files.text import xyz_of_records

ARRAY_SUFFIXES = (".npy", ".npz", ".h5", ".hdf5")
FORMAT_VERSION = 1
MAX_COLUMNS = 12  # x, y, z, then normals, colours and the like
KEYS = {  # what we call an array: its names in files, the preferred first
    "points": ("points", "xyz", "data", "arr_0"),
    "labels": ("labels", "label"),
    "parts": ("parts", "pid"),
    **{key: (key,) for key in ("classes", "ids", "split", "up", "format_version")},
}


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays of `KEYS` that the file holds. `points` is (n, 3) or (N, n, 3)."""
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            arrays = {"points": _load_array(file, path.stat().st_size, path.stat().st_size)}
    else:
        arrays = (read_npz if path.suffix.lower() == ".npz" else read_hdf5)(path)
    return arrays | {"points": _coordinates(arrays["points"])}


def read_npz(path: Path, names: Iterable[str] = ()) -> dict[str, np.ndarray]:
    """Those of the named arrays, or else of `KEYS`, that the file holds."""
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        for key, name in _known_names(list(members), names).items():
            with archive.open(members[name]) as file:
                arrays[key] = _load_array(file, members[name].file_size, path.stat().st_size)
    return _of_known_version(arrays)


def _of_known_version(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    if (version := int(arrays.pop("format_version", np.array(0)).item())) > FORMAT_VERSION:
        raise InputError(f"format version {version} needs a newer pcl-kit")
    return arrays


def read_single_array(path: Path) -> np.ndarray:
    points = read_arrays(path)["points"]
    if points.ndim == 3 and len(points) > 1:
        raise InputError(f"holds {len(points):,} clouds, not one: open it with load_shapes")
    return points.reshape(-1, 3)


def _coordinates(array: np.ndarray) -> np.ndarray:
    if array.dtype.names:
        array = xyz_of_records(array)
    if array.dtype.kind not in "fiu":
        raise InputError(f"its points are {array.dtype}, not real numbers")
    fits = array.ndim in (2, 3) and array.size and 3 <= array.shape[-1] <= MAX_COLUMNS
    if not fits or array.shape[-2] == 3 < array.shape[-1]:  # the second is a transposed cloud
        raise InputError(f"wrong array shape {array.shape}: expected (n, 3) or (N, n, 3)")
    return array[..., :3]


def _known_names(present: list[str], wanted: Iterable[str] = ()) -> dict[str, str]:
    """Our key -> the file's name for it."""
    keys = {name: (name,) for name in (*wanted, "format_version")} if wanted else KEYS
    found = {key: name for key, names in keys.items() for name in names[::-1] if name in present}
    if not wanted and "points" not in found:
        raise InputError(f"has no array named 'points' (it has: {', '.join(present)[:80]})")
    return found


def _load_array(file: IO[bytes], size: int, stored: int) -> np.ndarray:
    """An array in NPY format that is `size` bytes long and takes `stored` bytes on disk."""
    npy = np.lib.format
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError("holds pickled objects, which are never loaded: save numbers or strings")
    declared = math.prod(shape) * max(dtype.itemsize, 1)
    check_complete(declared, size - file.tell(), "bytes")
    check_unpacked_size(declared, stored)
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def read_hdf5(path: Path, names: Iterable[str] = ()) -> dict[str, np.ndarray]:
    """The named arrays, or else those of `KEYS`."""
    import h5py

    arrays = {}
    with h5py.File(path, "r", locking=False) as file:
        for key, name in ({name: name for name in names} or _known_names(list(file))).items():
            is_link = isinstance(file.get(name, getlink=True), h5py.SoftLink | h5py.ExternalLink)
            if not is_link and not isinstance(file.get(name), h5py.Dataset):
                raise InputError(f"has no array named '{name}'")
            if is_link or (dataset := file[name]).is_virtual or dataset.external:
                raise InputError(f"'{name}' links to data elsewhere, which is never followed")
            check_unpacked_size(dataset.nbytes, path.stat().st_size)
            if dataset.size and not dataset.id.get_storage_size():
                raise InputError(f"'{name}' is declared but was never written")
            is_text = h5py.check_string_dtype(dataset.dtype)
            arrays[key] = np.asarray(dataset.asstr("utf-8")[()], str) if is_text else dataset[...]
    return _of_known_version(arrays)
