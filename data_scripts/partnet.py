"""Read PartNet's sem_seg_h5, and write one z-up bundle with part labels."""

from typing import Annotated

from typer import Option

from pcl_kit.datasets import command, partnet


def main(
    out: command.Bundle,
    source: command.Source = None,
    category: Annotated[str | None, Option(help="One class, such as Chair.")] = None,
    level: Annotated[int | None, Option(min=1, max=3, help="By default the finest.")] = None,
    points: command.Points = 10_000,
    overwrite: command.Overwrite = False,
) -> None:
    layouts = partnet.layouts(category, level)
    command.convert_shapes(layouts, partnet.GATE, source, out, points, overwrite)


if __name__ == "__main__":
    command.run(main)
