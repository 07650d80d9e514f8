"""Read S3DIS, and write one file per room."""

from functools import partial
from typing import Annotated

from typer import Option

from pcl_kit.datasets import command, s3dis


def main(
    out: command.SceneFolder,
    source: command.Source = None,
    test_area: Annotated[int, Option(min=1, max=6, help="The area held out.")] = 5,
    overwrite: command.Overwrite = False,
) -> None:
    read = partial(s3dis.read_room, test_area=test_area)
    command.convert_scenes(s3dis.find_rooms, read, s3dis.GATE, source, out, overwrite)


if __name__ == "__main__":
    command.run(main)
