"""Read one variant of ScanObjectNN, and write one z-up bundle."""

from typing import Annotated

from typer import Option

from pcl_kit.datasets import command, scanobjectnn

VARIANT = Option(help=f"By default the first found of {', '.join(scanobjectnn.VARIANTS)}.")


def main(
    out: command.Bundle,
    source: command.Source = None,
    variant: Annotated[str | None, VARIANT] = None,
    points: command.Points = 2048,
    overwrite: command.Overwrite = False,
) -> None:
    layouts = scanobjectnn.layouts(variant)
    command.convert_shapes(layouts, scanobjectnn.GATE, source, out, points, overwrite)


if __name__ == "__main__":
    command.run(main)
