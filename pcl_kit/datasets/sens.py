"""Depth frames of a ScanNet `.sens` recording (version 4), read one at a time."""

import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pcl_kit.errors import InputError

PREAMBLE = struct.Struct("<IQ")  # version, length of the sensor's name
# Four 4x4 matrices, of which the third is the depth intrinsics; two codecs; two image sizes;
# depth units per metre; frames. What concerns colour is passed over.
HEADER = struct.Struct("<128x64s64x 4xi 8xII f Q")
FRAME = struct.Struct("<64s 16x QQ")  # camera to world; two times; bytes of colour and of depth
RAW, ZLIB = 0, 1
MAX_PIXELS = 4096**2


def depth_frames(path: Path, every: int) -> Iterator[tuple[int, np.ndarray]]:
    """The number and (n, 3) world points of each `every`-th frame that has a pose and depth."""
    with path.open("rb") as file:
        version, name_length = PREAMBLE.unpack(read(file, PREAMBLE.size))
        if version != 4:
            raise InputError(f"{path.name} is not a .sens file of version 4")
        read(file, name_length)
        intrinsics, codec, width, height, per_metre, count = HEADER.unpack(read(file, HEADER.size))
        if codec not in (RAW, ZLIB) or not 0 < width * height <= MAX_PIXELS or not per_metre > 0:
            raise InputError(f"{path.name}: cannot read {width}x{height} depth with codec {codec}")
        rays = pixel_rays(matrix(intrinsics), width, height)
        for number in range(count):
            pose, colour_bytes, depth_bytes = FRAME.unpack(read(file, FRAME.size))
            pose = matrix(pose)
            if number % every or not np.isfinite(pose).all():  # infinite where tracking was lost
                read(file, 0, skip=colour_bytes + depth_bytes)
                continue
            data = read(file, depth_bytes, skip=colour_bytes)
            if codec == ZLIB:
                data = zlib.decompressobj().decompress(data, 2 * len(rays))
            depth = np.frombuffer(data, "<u2").reshape(len(rays), 1) / per_metre
            if depth.any():
                yield number, transformed((rays * depth)[depth[:, 0] > 0], pose)


def read(file: BinaryIO, size: int, skip: int = 0) -> bytes:
    if file.tell() + skip + size > os.fstat(file.fileno()).st_size:
        raise InputError(f"{Path(file.name).name} is cut short")
    file.seek(skip, os.SEEK_CUR)
    return file.read(size)


def matrix(data: bytes) -> np.ndarray:
    return np.frombuffer(data, "<f4").reshape(4, 4)


def transformed(points: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """(n, 3) points under a 4x4 transform."""
    return points @ transform[:3, :3].T + transform[:3, 3]


def pixel_rays(intrinsics: np.ndarray, width: int, height: int) -> np.ndarray:
    """(height * width, 3): where each pixel lies in the camera's frame at a depth of one."""
    v, u = np.indices((height, width)).reshape(2, -1)
    return np.column_stack([u, v, np.ones_like(u)]) @ np.linalg.inv(intrinsics[:3, :3]).T
