import struct

import laspy
import numpy as np
import pye57
import pytest
from pypcd4 import Encoding, PointCloud

from pcl_kit.errors import InputError
from pcl_kit.files import limits, read_cloud

POINTS = np.arange(900).reshape(300, 3) % 64 / 4
SURVEY = POINTS + [665_000.001, 5_648_000.001, 200]


def write_las(path):
    las = laspy.create(point_format=3)
    las.header.scales, las.header.offsets = [0.001] * 3, [665_000, 5_648_000, 0]
    las.x, las.y, las.z = SURVEY.T
    las.write(path)
    return path


def assert_refused_when_cut(path):
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=f"{path.name}: .*truncated"):
        read_cloud(path)


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_pcd_drops_missing_returns(tmp_path, encoding):
    path = tmp_path / "frame.pcd"
    with_gap = np.insert(POINTS, 5, np.nan, axis=0)
    PointCloud.from_xyz_points(with_gap).save(path, Encoding(encoding))
    np.testing.assert_array_equal(read_cloud(path), POINTS)
    assert_refused_when_cut(path)


def test_old_pcd_header(tmp_path):
    path = tmp_path / "old.pcd"
    path.write_text(
        "VERSION .5\nFIELDS i x y z\nSIZE 4 4 4 4\nTYPE F F F F\nWIDTH 1\nPOINTS 1\n"
        "DATA ascii\n9 1  2 3 \n"
    )
    assert read_cloud(path).tolist() == [[1, 2, 3]]


@pytest.mark.parametrize("name", ["tile.las", "tile.laz"])
def test_las_keeps_millimetres(tmp_path, name):
    path = write_las(tmp_path / name)
    np.testing.assert_allclose(read_cloud(path), SURVEY, rtol=0, atol=1e-6)
    assert_refused_when_cut(path)


def test_laz_chunk_table_that_claims_too_much(tmp_path):
    path = write_las(tmp_path / "tile.laz")
    data = bytearray(path.read_bytes())
    (points_offset,) = struct.unpack_from("<I", data, 96)
    (table_offset,) = struct.unpack_from("<q", data, points_offset)
    struct.pack_into("<I", data, table_offset + 4, 2**32 - 1)
    path.write_bytes(data)
    with pytest.raises(InputError, match="4,294,967,295 compressed chunks"):
        read_cloud(path)


def test_raw_sweep_needs_its_column_count(tmp_path):
    path = tmp_path / "sweep.pcd.bin"
    np.pad(POINTS, [(0, 0), (0, 2)]).astype("<f4").tofile(path)
    np.testing.assert_array_equal(read_cloud(path, columns=5), POINTS)
    with pytest.raises(InputError, match="give its number of float32 columns"):
        read_cloud(path)
    with pytest.raises(InputError, match="not 7 float32 columns"):
        read_cloud(path, columns=7)


def test_size_limit_and_missing_file(tmp_path):
    path = tmp_path / "big.xyz"
    with pytest.raises(InputError, match="big.xyz: no such file"):
        read_cloud(path)
    path.write_bytes(bytes(100))
    with pytest.raises(InputError, match="above the limit"):
        limits.check_file(path, limit=99)


def test_pcd_with_brackets_padding_or_commas(tmp_path):
    header = "FIELDS Roughness_(0.1) _ x y z _\nSIZE 4 1 4 4 4 1\nTYPE F U F F F U\n"
    header += "COUNT 1 0 1 1 1 2\nWIDTH 2\nHEIGHT 1\nPOINTS 2\nDATA "
    binary = b"binary\n" + b"".join(struct.pack("<4f2x", 9, *point) for point in POINTS[:2])
    for body in (binary, b"ascii\n9,0,0.25,0.5,0,0\n9,0.75,1,1.25,0,0\n"):
        (path := tmp_path / "a.pcd").write_bytes(header.encode() + body)
        np.testing.assert_array_equal(read_cloud(path), POINTS[:2])


def test_every_scan_of_an_e57_is_placed_by_its_pose(tmp_path):
    columns = {f"cartesian{axis}": values for axis, values in zip("XYZ", POINTS.T, strict=True)}
    with pye57.E57(str(path := tmp_path / "a.e57"), mode="w") as file:
        file.write_scan_raw(columns)
        file.write_scan_raw(columns, rotation=np.array([0.0, 0, 0, 1]), translation=np.full(3, 5.0))
    np.testing.assert_allclose(read_cloud(path), [*POINTS, *POINTS * [-1, -1, 1] + 5], atol=1e-6)
    assert_refused_when_cut(path)
