"""What scanners write: PCD, LAS/LAZ, E57 and raw float32 sweeps."""

import io
import re
import struct
from pathlib import Path

import numpy as np

from pcl_kit.errors import InputError
from pcl_kit.files.limits import check_complete, check_count, check_unpacked_size
from pcl_kit.files.text import content_rows, parse_columns, read_text, xyz_positions

PCD_DATA_LINE = re.compile(rb"^[ \t]*DATA[ \t]+\w+[ \t\r]*\n", re.M)
MAX_PCD_VALUES = 10_000  # per point
LAS_CHUNK_POINTS = 1_000_000


def read_pcd(path: Path) -> np.ndarray:
    return np.stack([*pcd_fields(path, every=False).values()], axis=1, dtype=np.float64)


def pcd_fields(path: Path, every: bool = True) -> dict[str, np.ndarray]:
    """x, y and z, then the other fields if `every`: each (n,)."""
    from pypcd4 import MetaData, PointCloud

    data = path.read_bytes()
    if not (data_line := PCD_DATA_LINE.search(data)):
        raise InputError("truncated or not PCD: found no DATA line")
    rows = content_rows(data[: data_line.end()].decode("utf-8-sig", errors="replace"))
    entries = {key: values for key, *values in map(str.split, rows)}
    entries.pop("VERSION", None)  # pypcd4 refuses old versions, which differ only in omissions
    counts = entries.setdefault("COUNT", ["1"] * len(entries["FIELDS"]))
    plain = dict(zip(xyz_positions(entries["FIELDS"]), "xyz", strict=True))  # nor takes any name
    given = {f"other{at}": name for at, name in enumerate(entries["FIELDS"])}
    entries["FIELDS"] = [plain.get(at, f"other{at}") for at in range(len(counts))]
    for key in ("FIELDS", "SIZE", "TYPE", "COUNT"):  # ROS pads with fields of no values
        entries[key] = [v for v, count in zip(entries[key], counts, strict=True) if count != "0"]
    header = MetaData.parse_header([" ".join([key, *values]) for key, values in entries.items()])
    check_count(header.points, "points")
    check_count(sum(header.count), "values per point", MAX_PCD_VALUES)
    record = header.build_dtype()
    names = record.names or ()
    others = [name for name in names if every and name not in ("x", "y", "z")]
    called = [re.sub(r"other\d+", lambda found: given[found[0]], name) for name in others]

    if header.data == "ascii":
        rows = content_rows(read_text(path))[len(rows) :]
        check_complete(header.points, len(rows), "points")
        table = parse_columns(rows, [*map(names.index, [*"xyz", *others]), len(names) - 1]).T
        typed = (column.astype(record[n]) for n, column in zip(others, table[3:], strict=False))
        return dict(zip([*"xyz", *called], [*table[:3], *typed], strict=True))
    body = data[data_line.end() :]
    if header.data == "binary":
        check_complete(header.points, len(body) // record.itemsize, "points")
    else:
        packed, unpacked = struct.unpack_from("<II", body)
        check_complete(packed, len(body) - 8, "compressed bytes")
        check_complete(header.points, unpacked // record.itemsize, "points")
        check_unpacked_size(unpacked, packed)
    mended = io.BytesIO(header.compose_header().encode() + body)
    records = PointCloud.from_fileobj(io.BufferedReader(mended)).pc_data
    return dict(zip([*"xyz", *called], (records[name] for name in [*"xyz", *others]), strict=True))


def read_las(path: Path) -> np.ndarray:
    import laspy

    size = path.stat().st_size
    with path.open("rb") as file:
        signature, points_offset, n_records = struct.unpack("<4s92xII", file.read(104))
    if signature != b"LASF":
        raise InputError("does not start with the LAS signature")
    check_complete(points_offset, size, "header bytes")
    check_complete(n_records, points_offset // 54, "header records")  # 54 bytes or more each

    with laspy.open(path, laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False) as reader:
        header = reader.header
        check_count(header.point_count, "points")
        if header.are_points_compressed:
            _check_laz_chunk_table(path, points_offset)
        else:
            held = (size - points_offset) // header.point_format.size
            check_complete(header.point_count, held, "points")
        check_unpacked_size(header.point_count * 12, size)
        chunks = [
            np.column_stack([chunk.x, chunk.y, chunk.z])
            for chunk in reader.chunk_iterator(LAS_CHUNK_POINTS)
        ]
    return np.concatenate([np.empty((0, 3)), *chunks])


def _check_laz_chunk_table(path: Path, points_offset: int) -> None:
    """lazrs allocates whatever this table declares, and aborts the process if it cannot."""
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(points_offset)
        (table_offset,) = struct.unpack("<q", file.read(8))
        if table_offset == -1:  # a streaming writer puts the offset last
            file.seek(size - 8)
            (table_offset,) = struct.unpack("<q", file.read(8))
        check_complete(table_offset + 8, size, "bytes")
        file.seek(table_offset)
        (n_chunks,) = struct.unpack("<4xI", file.read(8))
    check_count(n_chunks, "compressed chunks", size // 20)


def read_e57(path: Path) -> np.ndarray:
    return np.stack([*e57_fields(path, every=False).values()][:3], axis=1)


def e57_fields(path: Path, every: bool = True) -> dict[str, np.ndarray]:
    """x, y and z of every scan, each placed by its pose; then the fields that all scans have."""
    import pye57

    wanted = dict.fromkeys(("intensity", "colors", "row_column"), every)
    with pye57.E57(str(path)) as file:
        total = sum(file.get_header(i).point_count for i in range(file.scan_count))
        check_count(total, "points")
        check_unpacked_size(12 * total, path.stat().st_size)
        scans = [
            file.read_scan(i, ignore_missing_fields=True, **wanted) for i in range(file.scan_count)
        ]
    names = {f"cartesian{axis}": axis.lower() for axis in "XYZ"}
    names |= {n: n for n in scans[0] if n not in names and all(n in scan for scan in scans)}
    return {new: np.concatenate([scan[old] for scan in scans]) for old, new in names.items()}


def read_raw(path: Path, columns: int | None) -> np.ndarray:
    if columns is None or columns < 3:
        raise InputError(
            "a raw .bin file has no header: give its number of float32 columns, 3 or more, "
            "as `columns` (KITTI has 4, nuScenes 5)"
        )
    n_points, left_over = divmod(path.stat().st_size, 4 * columns)
    if left_over:
        raise InputError(f"truncated, or its rows are not {columns} float32 columns")
    check_count(n_points, "points")
    return np.fromfile(path, "<f4").reshape(-1, columns)[:, :3]
