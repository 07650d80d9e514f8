"""A user's jobs: `python -m benchmarks.sorting loop N`, `segment N` or `similar SOURCE`."""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from torch import Tensor

from benchmarks.cases import tumbled
from benchmarks.measure import seconds
from benchmarks.scaling import generated
from pcl_kit import PointCluster, load_shapes, read_cloud
from pcl_kit.data.prepare import prepare
from pcl_kit.data.rooms import builtin_rooms
from pcl_kit.finetuning.tuned import Purpose, TunedModel
from pcl_kit.geometry.matching import best_matches
from pcl_kit.sorting import jobs
from pcl_kit.training.profiles import LAPTOP

QUERIES = 60


def loop(n_shapes: int, folder: Path) -> None:
    """`pcl-kit cluster` without DINOv2, then fifty answers, then the report in Chromium."""
    from playwright.sync_api import sync_playwright

    clouds, labels = generated(n_shapes)
    np.savez(source := folder / "shapes.npz", points=clouds)
    model, report = PointCluster(pretrained=False), folder / "results" / "report.html"
    print(f"cluster: {seconds(partial(jobs.cluster, model, source, report.parent)):.0f} s")
    answers = {row: str(labels[row]) for row in model.questions(50)}
    print(f"refine: {seconds(partial(model.refine, answers)):.1f} s")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        opening = seconds(lambda: (page.goto(report.as_uri()), page.wait_for_selector(".card")))
    print(f"report: {report.stat().st_size / 1e6:.0f} MB, open after {opening:.1f} s")


def similar(source: str, meshes: str | None) -> None:
    """Do tumbled copies find their originals among the source's shapes?

    A copy is a new sample of one of `meshes`, or else the other half of a shape's points.
    """
    shapes, rng = load_shapes(source), np.random.default_rng(0)
    shapes = shapes.balanced() if len(shapes) > 5000 else shapes
    if meshes:
        files = sorted(Path(meshes).rglob("*.off"))
        originals, others = ([read_cloud(f, n_points=n) for f in files] for n in (2048, 1500))
        originals, rows = originals + shapes.clouds, np.arange(len(files))
    else:
        halves = [np.array_split(rng.permutation(cloud), 2) for cloud in shapes.clouds]
        originals, others = [first for first, _ in halves], [second for _, second in halves]
        rows = rng.permutation(len(shapes))[:QUERIES]
    known, ranks = prepare(originals, 1024, shapes.up, clean=True).points, list[Tensor]()
    copies = prepare([tumbled(others[row], rng) for row in rows], 1024, "any", clean=True).points
    spent = seconds(lambda: ranks.extend(best_matches(copy, known, 10)[0] for copy in copies))
    hits = np.stack(ranks) == rows[:, None]
    print(f"{len(known)} shapes, {len(rows)} queries of {spent / len(rows):.1f} s each")
    print(f"the original is first for {hits[:, 0].mean():.0%}, listed for {hits.any(1).mean():.0%}")


def segment(n_points: int, folder: Path) -> None:
    """`pcl-kit segment` on a floor of 36 generated rooms. Untrained weights take the same time."""
    import laspy

    rng, rooms = np.random.default_rng(0), builtin_rooms(36)
    xyz = np.concatenate(
        [room.xyz + [7 * (i // 6), 6 * (i % 6), 0] for i, room in enumerate(rooms)]
    )
    scan = laspy.create(point_format=3)
    scan.header.scales = np.full(3, 0.001)
    scan.x, scan.y, scan.z = (rng.choice(xyz, n_points) + rng.normal(0, 0.01, (n_points, 3))).T
    scan.write(source := folder / "scan.las")
    for name, out in zip(LAPTOP.downstream.backbones, ("a.las", "b.ply", "c.laz"), strict=True):
        purpose = Purpose("rooms", rooms[0].classes or (), LAPTOP.scenes.points)
        TunedModel(LAPTOP.backbone(name), purpose).save(model := folder / name)
        command = [Path(sys.executable).with_name("pcl-kit"), "segment", model, source, "--out"]
        spent = seconds(partial(subprocess.check_output, [*command, folder / out]))
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
        print(f"{name}, LAS to {out[2:].upper()}: {spent:.0f} s, peak so far {peak:.1f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["loop", "segment", "similar"])
    parser.add_argument("input")
    parser.add_argument("--meshes", help="a folder of OFF files, which join the source")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PCL_KIT_CACHE"] = folder
        if options.what == "similar":
            similar(options.input, options.meshes)
        else:
            {"loop": loop, "segment": segment}[options.what](int(options.input), Path(folder))


if __name__ == "__main__":
    main()
