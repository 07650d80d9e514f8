"""Read ShapeNetCore, ShapeNet55 or CrossPoint's ShapeNet, and write one bundle."""

from typing import Annotated

from typer import Option

from pcl_kit.datasets import command, shapenet


def main(
    out: command.Bundle,
    source: command.Source = None,
    ten: Annotated[bool, Option("--ten", help="Only PointCluster's ten classes.")] = False,
    points: command.Points = 2048,
    overwrite: command.Overwrite = False,
) -> None:
    command.convert_shapes(shapenet.layouts(ten), shapenet.GATE, source, out, points, overwrite)


if __name__ == "__main__":
    command.run(main)
