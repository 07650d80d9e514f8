"""What the scripts in `data_scripts/` share: their options, the conversion and its report."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated

import typer
from tqdm import tqdm

from pcl_kit.data.bundles import write_bundle
from pcl_kit.data.scenes import Scene
from pcl_kit.datasets.layout import Layout, locate
from pcl_kit.datasets.sources import Download, Gate, obtain
from pcl_kit.errors import InputError
from pcl_kit.files.limits import reason

Bundle = Annotated[Path, typer.Option(help="The .npz file to write.")]
SceneFolder = Annotated[Path, typer.Option(help="The folder for one .npz file per scene.")]
Source = Annotated[
    list[Path] | None, typer.Option(help="Your copy: a folder, or an archive (repeat for several).")
]
Points = Annotated[int, typer.Option(min=3, help="The most points kept per cloud.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier output.")]
Mirror = Annotated[str | None, typer.Option(help="Download the same archive from here instead.")]
Checksum = Annotated[str | None, typer.Option(help="The SHA-256 that the download must have.")]


def run(script: Callable[..., None]) -> None:
    """Run a function as the command line. A problem with the input ends in one line."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(script)
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"error: {' '.join(str(error).split())}")


def convert_shapes(
    layouts: list[Layout],
    origin: Download | Gate,
    sources: list[Path] | None,
    out: Path,
    n_points: int,
    overwrite: bool,
) -> None:
    """Write a shape data set as one bundle."""
    if (out := out.expanduser()).suffix != ".npz" or out.is_dir():
        raise InputError(f"{out}: the output must be an .npz file")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists: choose another name, or pass --overwrite")
    layout, home = locate(layouts, obtain(sources, origin))
    print(f"Reading {layout.name} in {home}")
    shapes = layout.open(home, n_points)
    skipped = shapes.skipped + layout.strays(home, home)
    for name, why in skipped:
        print(f"skipped {name}: {why}", file=sys.stderr)
    if not len(shapes):
        raise InputError(f"{home}: no shape could be read")
    write_bundle(shapes, out)
    report(Counter(shapes.split or ["no split"] * len(shapes)), "shapes", len(skipped), out)
    if shapes.renderings:
        print(f"A bundle holds no images. To train on the renderings, give {home} as the data.")


def convert_scenes(
    find: Callable[[Path], list[Path]],
    read: Callable[[Path], Iterable[Scene]],
    origin: Gate,
    sources: list[Path] | None,
    out: Path,
    overwrite: bool,
) -> None:
    """Write what `read` makes of each folder that `find` lists. A broken one is passed over."""
    if (out := out.expanduser()).exists() and any(out.iterdir()) and not overwrite:
        raise InputError(f"{out} is not empty: choose another folder, or pass --overwrite")
    written: Counter[str] = Counter()
    skipped = 0
    for folder in tqdm(find(obtain(sources, origin)), "Converting", disable=None, leave=False):
        try:
            for scene in read(folder):
                scene.write(out)
                written[scene.split] += 1
                if scene.note:
                    tqdm.write(f"{scene.name}: {scene.note}", sys.stderr)
        except Exception as error:
            tqdm.write(f"skipped {folder}: {reason(error)}", sys.stderr)
            skipped += 1
    if not written:
        raise InputError("no scene could be converted")
    report(written, "scenes", skipped, out)


def report(splits: Counter[str], noun: str, skipped: int, out: Path) -> None:
    counts = ", ".join(f"{split}: {count}" for split, count in sorted(splits.items()))
    print(f"Wrote {splits.total()} {noun} ({counts}) to {out}; skipped {skipped}")
