"""Correcting and searching: `python -m benchmarks.sorting loop N`, `... similar SOURCE`."""

import argparse
import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from torch import Tensor

from benchmarks.cases import tumbled
from benchmarks.measure import seconds
from benchmarks.scaling import generated
from pcl_kit import PointCluster, load_shapes
from pcl_kit.data.prepare import prepare
from pcl_kit.geometry.matching import best_matches
from pcl_kit.sorting import jobs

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


def similar(source: str) -> None:
    """Half of each shape's points are catalogued. Does the other half, tumbled, find them?"""
    shapes, rng = load_shapes(source), np.random.default_rng(0)
    shapes = shapes.balanced() if len(shapes) > 5000 else shapes
    halves = [np.array_split(rng.permutation(cloud), 2) for cloud in shapes.clouds]
    known = prepare([first for first, _ in halves], 1024, shapes.up, clean=True).points
    rows, ranks = rng.permutation(len(shapes))[:QUERIES], list[Tensor]()
    copies = prepare([tumbled(halves[row][1], rng) for row in rows], 1024, "any", clean=True).points
    spent = seconds(lambda: ranks.extend(best_matches(copy, known, 10)[0] for copy in copies))
    hits = np.stack(ranks) == rows[:, None]
    print(f"{len(shapes)} shapes, {len(rows)} queries of {spent / len(rows):.1f} s each")
    print(f"the original is first for {hits[:, 0].mean():.0%}, listed for {hits.any(1).mean():.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["loop", "similar"])
    parser.add_argument("input")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PCL_KIT_CACHE"] = folder
        loop(int(options.input), Path(folder)) if options.what == "loop" else similar(options.input)


if __name__ == "__main__":
    main()
