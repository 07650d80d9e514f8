"""Read ScanNetV2, and write one file per labelled mesh or per depth frame."""

from functools import partial
from typing import Annotated

from typer import Option

from pcl_kit.datasets import command, scannet


def main(
    out: command.SceneFolder,
    source: command.Source = None,
    frames: Annotated[bool, Option("--frames", help="Depth frames instead of meshes.")] = False,
    every: Annotated[int, Option(min=1, help="Keep one frame in this many.")] = 25,
    points: Annotated[int, Option(min=2, help="The most points kept per frame.")] = 8192,
    overwrite: command.Overwrite = False,
) -> None:
    read_frames = partial(scannet.read_frames, every=every, n_points=points)
    read = read_frames if frames else scannet.read_mesh
    command.convert_scenes(scannet.find_scans, read, scannet.GATE, source, out, overwrite)


if __name__ == "__main__":
    command.run(main)
