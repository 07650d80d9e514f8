"""Download or read ModelNet40 or ModelNet10, and write one z-up bundle."""

from typing import Annotated, Literal

from typer import Option

from pcl_kit.datasets import command, modelnet


def main(
    out: command.Bundle,
    source: command.Source = None,
    form: Annotated[Literal["off", "hdf5", "resampled"], Option(help="What to download.")] = "off",
    ten: Annotated[bool, Option("--ten", help="ModelNet10 instead of ModelNet40.")] = False,
    points: command.Points = 2048,
    url: command.Mirror = None,
    sha256: command.Checksum = None,
    overwrite: command.Overwrite = False,
) -> None:
    download = modelnet.DOWNLOADS["off10" if ten and form == "off" else form].instead(url, sha256)
    command.convert_shapes(modelnet.layouts(ten), download, source, out, points, overwrite)


if __name__ == "__main__":
    command.run(main)
