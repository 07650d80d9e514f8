"""The `pcl-kit` command. Heavy imports wait until a command runs."""

import re
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from pcl_kit.course import runner
from pcl_kit.errors import InputError

app = typer.Typer(
    help="Deep clustering of 3-D point clouds.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Source = Annotated[
    Path, Argument(metavar="INPUT", help="A folder of files, a published set, or a bundle.")
]
Results = Annotated[Path, Argument(help="The folder that `cluster` or `refine` wrote.")]
Out = Annotated[Path, Option(help="The folder to write to.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier results in that folder.")]
Labels = Annotated[
    str | None, Option(help="Score the result against 'folders' or a CSV file of id and label.")
]
Columns = Annotated[int | None, Option(help="float32 values per point in raw .bin files.")]


@app.command()
def cluster(
    source: Source,
    out: Out,
    k: Annotated[int | None, Option("-k", help="Number of clusters. Chosen if left out.")] = None,
    recipe: Annotated[str, Option(help="fused or published.")] = "fused",
    profile: Annotated[str, Option(help="quick, laptop or full.")] = "laptop",
    pretrained: Annotated[bool, Option(help="Use DINOv2, downloaded on first use.")] = True,
    weights: Annotated[Path | None, Option(help="A folder that holds DINOv2.")] = None,
    up: Annotated[str, Option(help="The up axis: auto, any, x, y, z, -x, -y or -z.")] = "auto",
    clean: Annotated[bool, Option(help="Remove stray points, zero returns and the ground.")] = True,
    seed: int = 0,
    labels: Labels = None,
    columns: Columns = None,
    overwrite: Overwrite = False,
) -> None:
    """Cluster shapes; write assignments.csv, skipped.csv, report.html and model/."""
    from pcl_kit import PointCluster
    from pcl_kit.sorting import jobs

    model = PointCluster(
        n_clusters="auto" if k is None else k,
        recipe=recipe,
        profile=profile,
        pretrained=str(weights) if weights and pretrained else pretrained,
        up=up,
        clean=clean,
        random_state=seed,
    )
    print(jobs.cluster(model, source, out, labels=labels, columns=columns, overwrite=overwrite))


@app.command()
def predict(
    model: Annotated[Path, Argument(help="The model/ folder that `cluster` wrote.")],
    source: Source,
    out: Out,
    up: Annotated[str | None, Option(help="The up axis, if not that of the fitted shapes.")] = None,
    labels: Labels = None,
    columns: Columns = None,
    overwrite: Overwrite = False,
) -> None:
    """Put new shapes into the clusters of a saved model."""
    from pcl_kit.sorting import jobs

    print(
        jobs.predict(model, source, out, up=up, labels=labels, columns=columns, overwrite=overwrite)
    )


@app.command()
def refine(
    results: Results,
    corrections: Annotated[Path, Argument(help="A CSV file with the columns id and name.")],
    out: Out,
    overwrite: Overwrite = False,
) -> None:
    """Name, merge, split and correct clusters; write the results anew."""
    from pcl_kit.sorting import jobs

    print(jobs.refine(results, corrections, out, overwrite=overwrite))


@app.command()
def similar(
    results: Results,
    file: Annotated[Path, Argument(help="One shape, in any pose.")],
    count: Annotated[int, Option("-n", help="How many to list.")] = 10,
    columns: Columns = None,
) -> None:
    """List the shapes that are most like a file, as CSV."""
    from pcl_kit.sorting import lookalikes
    from pcl_kit.viz.tables import as_csv

    print(as_csv(lookalikes.similar(results, file, count, columns)), end="")


@app.command()
def sort(
    results: Results,
    out: Out,
    source: Annotated[Path | None, Option(help="Where the files are, if they have moved.")] = None,
) -> None:
    """Copy the files into a folder for each cluster. The originals stay as they are."""
    from pcl_kit.sorting.copies import sort_files

    print(sort_files(results, out, source))


@app.command()
def segment(
    model: Annotated[Path, Argument(help="The folder of a model that was fine-tuned on rooms.")],
    scan: Annotated[Path, Argument(help="One storey: a room, or several.")],
    out: Annotated[Path, Option(help="The .ply, .las or .laz file to write.")],
    up: Annotated[str, Option(help="The up axis: auto, x, y, z, -x, -y or -z.")] = "auto",
    unit: Annotated[str, Option(help="auto, m, cm, mm, ft or in.")] = "auto",
    columns: Columns = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace that file.")] = False,
) -> None:
    """Give every point of a room a class and its colour."""
    from pcl_kit.sorting import segmenting

    print(
        segmenting.segment(model, scan, out, up=up, unit=unit, columns=columns, overwrite=overwrite)
    )


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def reproduce(
    context: typer.Context,
    out: Out,
    data: Annotated[Path | None, Option(help="Labelled shapes. Built-in if left out.")] = None,
    scenes: Annotated[Path | None, Option(help="Rooms. Generated if left out.")] = None,
    profile: Annotated[str, Option(help="quick, laptop or full.")] = "quick",
    overwrite: Overwrite = False,
) -> None:
    """Run the course headlessly; write notebooks/, figures/, tables/ and manifest.json.

    --only NOTEBOOK... runs some notebooks, by name or number.

    -p NAME VALUE sets a notebook parameter, and may be repeated.
    """
    import argparse

    # typer has neither options of any length nor repeated pairs.
    parser = argparse.ArgumentParser("pcl-kit reproduce", argparse.SUPPRESS, add_help=False)
    parser.add_argument("--only", nargs="+", action="extend", default=[])
    parser.add_argument("-p", nargs=2, action="append", default=[])
    extra = parser.parse_args(context.args)
    given = {"data": data, "scenes": scenes, "profile": profile}
    settings = {name: str(value) for name, value in given.items() if value} | dict(extra.p)
    for notebook, seconds in runner.reproduce(extra.only, settings, out, overwrite):
        print(f"{notebook}  {seconds:.0f} s", flush=True)


@app.command()
def lab(
    folder: Annotated[Path | None, Argument(metavar="[DIR]", help="Where the course goes.")] = None,
) -> None:
    """Open the course in JupyterLab. Notebooks are copied to DIR without overwriting any."""
    usual = runner.COURSE if runner.CHECKOUT else Path("pcl-kit-course")
    folder = (folder or usual).expanduser()
    runner.copy_course(folder)
    raise typer.Exit(subprocess.call(runner.LAB, cwd=folder))


def main() -> None:
    try:
        app()
    except (InputError, runner.NotebookError, OSError) as error:
        sys.exit(f"error: {' '.join(str(error).splitlines())}")
    except (MemoryError, RuntimeError) as error:  # torch raises the second
        if isinstance(error, MemoryError) or re.search("(of|allocate|enough) memory", str(error)):
            sys.exit("error: there is not enough memory for this job")
        raise
