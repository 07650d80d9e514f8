"""Time reading a folder of ModelNet-sized OFF meshes: first run, second run and plain trimesh.

Usage: python -m benchmarks.reading [--meshes 1000] [--baseline-meshes 100]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import trimesh
from scipy.stats import lognorm

from pcl_kit.datasets.loading import load_shapes

N_POINTS = 2048
MEAN_BYTES = 800_000  # as in ModelNet40
SIZE_SPREAD = 1.3  # of the logarithm: most files are small and a few are tens of megabytes
BYTES_PER_VERTEX = 64  # with its two triangles
N_SIZES = 50


def torus_off(n_vertices: float) -> str:
    sections = max(3, round(n_vertices**0.5))
    torus = trimesh.creation.torus(30, 10, major_sections=sections, minor_sections=sections)
    return trimesh.exchange.off.export_off(torus, digits=6)


def write_meshes(folder: Path, count: int) -> list[Path]:
    """Files of log-normal sizes. Trailing empty lines make each one's bytes unique."""
    sizes = lognorm.ppf((np.arange(N_SIZES) + 0.5) / N_SIZES, SIZE_SPREAD)
    sizes *= MEAN_BYTES / sizes.mean()
    texts = [torus_off(size / BYTES_PER_VERTEX) for size in sizes]
    paths = [folder / f"mesh_{number:04}.off" for number in range(count)]
    for number, path in enumerate(paths):
        path.write_text(texts[number % N_SIZES] + "\n" * (1 + number))
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--meshes", type=int, default=1000)
    parser.add_argument("--baseline-meshes", type=int, default=100, help="how many trimesh reads")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
        os.environ["PCL_KIT_CACHE"] = cache
        paths = write_meshes(Path(folder), options.meshes)
        megabytes = [path.stat().st_size / 1e6 for path in paths]
        print(f"{len(paths)} meshes, mean {np.mean(megabytes):.2f} MB, max {max(megabytes):.1f} MB")

        def report(title: str, start: float, count: int) -> None:
            seconds = time.perf_counter() - start
            print(f"{title:<22}{seconds:7.2f} s {1000 * seconds / count:7.1f} s per 1,000")

        for title in ("pcl-kit, first run", "pcl-kit, second run"):
            start = time.perf_counter()
            assert len(load_shapes(folder, n_points=N_POINTS)) == len(paths)
            report(title, start, len(paths))

        baseline = paths[: options.baseline_meshes]
        start = time.perf_counter()
        for path in baseline:
            trimesh.load_mesh(path, process=False).sample(N_POINTS)
        report("trimesh, one process", start, len(baseline))


if __name__ == "__main__":
    main()
