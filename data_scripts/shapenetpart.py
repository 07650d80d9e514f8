"""Download or read ShapeNetPart, and write one z-up bundle with part labels."""

from typing import Annotated, Literal

from typer import Option

from pcl_kit.datasets import command, yi2016


def main(
    out: command.Bundle,
    source: command.Source = None,
    form: Annotated[Literal["text", "hdf5"], Option(help="What to download.")] = "text",
    points: command.Points = 2048,
    url: command.Mirror = None,
    sha256: command.Checksum = None,
    overwrite: command.Overwrite = False,
) -> None:
    download = yi2016.DOWNLOADS[form].instead(url, sha256)
    command.convert_shapes(yi2016.layouts(), download, source, out, points, overwrite)


if __name__ == "__main__":
    command.run(main)
