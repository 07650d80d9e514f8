"""The docs against the measured tables in results/."""

import hashlib
import json
import re
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/results.md").read_text("utf-8")
QUOTED = dict(re.findall(r"<!-- (results/\S+) -->\n((?:\|.*\n)+)", PAGE))


@pytest.mark.parametrize(
    "table", sorted(ROOT.glob("results/*/tables/*.md")), ids=lambda p: f"{p.parts[-3]}-{p.stem}"
)
def test_each_table_is_quoted_whole_and_is_as_its_run_left_it(table):
    rows = table.read_text("utf-8").partition("\n\n")[0] + "\n"
    assert QUOTED[table.relative_to(ROOT).as_posix()] == rows
    manifest = json.loads((table.parents[1] / "manifest.json").read_bytes())
    assert (
        manifest["files"][f"tables/{table.name}"] == hashlib.sha256(table.read_bytes()).hexdigest()
    )


def test_the_page_quotes_no_table_that_is_missing():
    assert QUOTED and all((ROOT / name).is_file() for name in QUOTED)


@pytest.mark.parametrize(
    ("row", "case", "method"),
    [
        ("The paper's three stages", "modelnet", "PointCluster (stage 3)"),
        ("The same with our stage 3", "modelnet", "Our stage 3"),
        ("That, at random headings", "modelnet-turned", "Our stage 3"),
    ],
)
def test_the_readme_repeats_the_measured_figures(row, case, method):
    measured = pd.read_csv(ROOT / "results" / case / "tables/table3.csv", index_col="Method")
    (figure,) = re.findall(rf"\| {row}[^|]*\| (.*?) \|", (ROOT / "README.md").read_text("utf-8"))
    assert figure == measured.ACC[method]


@pytest.mark.parametrize(
    ("row", "case"),
    [
        ("Mean of", "mean of all"),
        ("Princeton", "psb (held out)"),
        ("ShapeNet from", "shapenet (held out)"),
        ("The ten largest", "top10"),
    ],
)
def test_the_readme_repeats_the_default_recipes_figures(row, case):
    measured = pd.read_csv(ROOT / "results/fused/tables/accuracy.csv", index_col="Case").loc[case]
    (figures,) = re.findall(rf"\| {row}[^|]*\| (.*) \|", (ROOT / "README.md").read_text("utf-8"))
    assert figures == f"{measured['K chosen: ACC']} | {measured.ACC}"
