"""The default recipe on real collections: `python -m benchmarks.accuracy DATA [CASE ...]`.

Each run is fitted with the true K, then given five true names a class, and fitted with "auto".
Runs are added to OUT/runs.jsonl and never repeated; the tables in OUT sum them all up.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.cases import HELD_OUT, cases
from pcl_kit import PointCluster, metrics
from pcl_kit.course import manifest
from pcl_kit.data.collection import Shapes
from pcl_kit.device import device
from pcl_kit.output import claim
from pcl_kit.viz.tables import mean_and_spread, write_table


def judge(shapes: Shapes, model: PointCluster) -> dict[str, object]:
    truth, k = shapes.true_labels(), len(shapes.classes)
    found = model.set_params(n_clusters=k).fit_predict(shapes.clouds)
    of_main_class = pd.crosstab(truth, found).idxmax()[found].to_numpy() == truth
    row = {"ACC": metrics.accuracy(truth, found), "Up": model.up_, "Size": model.size_used_}
    row |= {"Reliable": model.reliable_.mean(), "Right": of_main_class[model.reliable_].mean()}
    model.refine({i: shapes.classes[truth[i]] for i in model.questions(5 * k)})
    named = np.array(model.names_)[model.labels_] == np.array(shapes.classes)[truth]
    row["Answered"] = named.mean()
    found = model.set_params(n_clusters="auto").fit_predict(shapes.clouds)
    low, high = model.n_clusters_range_
    row |= {"Auto": metrics.accuracy(truth, found), "K": k, "Chosen": model.n_clusters_}
    return row | {"Low": low, "High": high}


def novelty(known: Shapes, unseen: Shapes, model: PointCluster) -> dict[str, object]:
    """Fit four fifths of `known`. What share of the rest, of `unseen` and of blobs is trusted?"""
    new, seen = known.clouds[: len(known) // 5], known.clouds[len(known) // 5 :]
    blobs = np.random.default_rng(model.random_state).normal(size=(20, 1024, 3))
    model.set_params(n_clusters=len(known.classes)).fit(seen)
    groups = {"Known kinds": new, "Unseen kinds": unseen.clouds, "Gaussian blobs": list(blobs)}
    return {name: model.assign(clouds).reliable.mean() for name, clouds in groups.items()}


def summary(runs: pd.DataFrame) -> pd.DataFrame:
    """A row per case, and one for the mean over the cases of each seed."""
    runs = runs.assign(Held=100 * runs.K.between(runs.Low, runs.High))
    overall = runs.groupby("Seed").mean(numeric_only=True).assign(Case="mean of all")
    rows = [
        {
            "Case": f"{name}{' (held out)' * (name in HELD_OUT)}",
            "ACC": mean_and_spread(case.ACC),
            "Worst": f"{case.ACC.min():.3f}",
            "K chosen: ACC": mean_and_spread(case.Auto),
            "K: true, chosen": f"{case.K.mean():.0f}, {case.Chosen.mean():.0f}",
            "Range holds K": f"{case.Held.mean():.0f}%",
            "Reliable": f"{case.Reliable.mean():.2f}",
            "Of those, right": f"{case.Right.mean():.3f}",
            "With answers": mean_and_spread(case.Answered),
        }
        for name, case in pd.concat([runs, overall]).groupby("Case", sort=False)
    ]
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the bundles that cases.py names")
    parser.add_argument("only", nargs="*")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--pretrained", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--out", type=Path, default=Path("runs/accuracy"))
    options = parser.parse_args()
    every, log = cases(options.data), options.out / "runs.jsonl"
    log.parent.mkdir(parents=True, exist_ok=True)
    log.touch()

    def so_far() -> pd.DataFrame:
        runs = pd.DataFrame(map(json.loads, log.read_text().splitlines()))
        return runs[runs.Pretrained == options.pretrained] if len(runs) else runs

    for name in options.only or every:
        for seed in options.seeds:
            if any(run.Case == name and run.Seed == seed for run in so_far().itertuples()):
                continue
            model = PointCluster(pretrained=options.pretrained, random_state=seed)
            row = {"Case": name, "Seed": seed, "Pretrained": options.pretrained}
            if name == "others":
                row |= novelty(every["top10"](seed), every[name](seed), model)
            else:
                row |= judge(every[name](seed), model)
            with log.open("a") as file:
                print(line := json.dumps(row), file=file)
            print(line, flush=True)
    write_tables(so_far(), list(every), options.pretrained, options.out)


def write_tables(runs: pd.DataFrame, order: list[str], pretrained: bool, out: Path) -> None:
    runs = runs.sort_values("Case", key=lambda names: names.map(order.index))
    clustered, placed = (runs[runs.Case.eq("others") == is_new] for is_new in (False, True))
    tables = {"accuracy": summary(clustered)} if len(clustered) else {}
    if len(placed):
        shares = placed.dropna(axis=1).filter(regex="kinds|blobs").agg(mean_and_spread)
        tables["trusted"] = shares.rename_axis("New shapes").reset_index(name="Reliable")
    weights = "outside weights (DINOv2)" if pretrained else "no outside weights"
    method = f"default settings, {weights}, on {device().type}; seeds {sorted(set(runs.Seed))}"
    with claim(out) as output:
        for name, table in tables.items():
            name += "" if pretrained else "_no_weights"
            write_table(table, f"The {method}.", output.new / "tables" / name)
            manifest.record(output.new, "tables", name, {"method": method})
        manifest.publish(output, overwrite=True)


if __name__ == "__main__":
    main()
