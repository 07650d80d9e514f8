"""From one row per seed to a table, from a table to a verdict, and the tables that we measured."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from scipy import stats

from pcl_kit.course.runner import RESULTS
from pcl_kit.viz.tables import mean_and_spread

COUNTS = ("Num", "Seconds")


def summarise(
    rows: Sequence[dict[str, Any]],
    paper: Mapping[Any, Any] | None = None,
    headings: Sequence[str] = ("Paper, ShapeNet",),
    digits: int = 3,
    keys: int = 1,
    worst: str = "ACC",
) -> pd.DataFrame:
    """The mean and spread of rows that share their first `keys` entries; the paper's figures."""
    frame = pd.DataFrame(rows)
    groups = frame.groupby(list(frame.columns[:keys]), sort=False)
    table = pd.DataFrame(
        {
            name: groups[name].agg(mean_and_spread, digits=0 if name in COUNTS else digits)
            for name in frame.columns[keys:]
        }
    )
    if worst in frame and groups.size().max() > 1:
        lowest = groups[worst].min().map(f"{{:.{digits}f}}".format)
        table.insert(list(table).index(worst) + 1, "Worst", lowest)
    if paper is not None:
        theirs = pd.DataFrame(list(paper.values()), list(paper), list(headings))
        table = table.join(theirs).fillna("")
    return table.reset_index()


def by_seed(rows: Sequence[dict[str, Any]], score: str = "ACC") -> pd.DataFrame:
    """One score of the same rows, with a column per variant and a row per seed."""
    frame = pd.DataFrame(rows)
    groups = frame.groupby(frame.columns[0], sort=False)[score]
    return pd.DataFrame({name: values.to_numpy() for name, values in groups})


def verdict(gains: pd.Series) -> dict[str, str]:
    """Judge a claimed gain by its value in each run, with the 95% interval of a paired t-test."""
    if len(gains) < 2:
        return {"Gain": f"{gains.mean():.3f}", "95% interval": "", "Verdict": "needs more seeds"}
    margin = stats.t.ppf(0.975, len(gains) - 1) * gains.sem()
    low, high = gains.mean() - margin, gains.mean() + margin
    outcome = "held" if low > 0 else "not held" if high < 0 else "within noise"
    return {
        "Gain": f"{gains.mean():.3f}",
        "95% interval": f"{low:.3f} to {high:.3f}",
        "Verdict": outcome,
    }


def measured(run: str, name: str, *rows: str, columns: Sequence[str] = ()) -> pd.DataFrame:
    """A table of results/, or its rows whose first cell starts with one of `rows`."""
    table = pd.read_csv(RESULTS / run / "tables" / f"{name}.csv", dtype=str, keep_default_na=False)
    caption = table.pop("Run").iloc[0]
    table = table.map(lambda cell: cell.removeprefix("'")).set_index(table.columns[0])
    print(caption.partition("; the paper's column")[0].removesuffix(".") + ".")
    ours = [name for name in table if not name.startswith("Paper")]
    return table.loc[table.index.str.startswith(rows or ""), list(columns or ours)]
