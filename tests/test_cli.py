import errno
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import torch
import trimesh

from benchmarks import cases
from pcl_kit import cli
from pcl_kit.clustering.baselines import read_features
from pcl_kit.output import claim
from pcl_kit.sorting import catalogue, jobs
from pcl_kit.sorting.copies import folder_names

NASTY = "=cmd<img src=x onerror=alert(1)>&'.xyz"


@pytest.fixture
def run(monkeypatch, capsys):
    """Call the command; return its exit code or error message, and what it printed."""

    def call(*args):
        monkeypatch.setattr(sys, "argv", ["pcl-kit", *map(str, args)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, capsys.readouterr().out

    return call


@pytest.fixture
def scans(three_classes, tmp_path):
    folder = tmp_path / "scans"
    for label, name in enumerate(three_classes.classes):
        (folder / name).mkdir(parents=True)
        for i, row in enumerate(np.flatnonzero(three_classes.labels == label)):
            np.savetxt(folder / name / f"{i}.xyz", three_classes.clouds[row])
    shutil.copy(folder / "chair" / "0.xyz", folder / NASTY)
    (folder / "chair" / "cut.ply").write_text("ply\nformat ascii 1.0\nelement vertex 9\n")
    return folder


def test_cluster_then_predict(run, scans, tmp_path):
    out, again = tmp_path / "out", tmp_path / "again"
    code, summary = run("cluster", scans, "--out", out, "--profile", "quick", "--labels", "folders")
    assert code == 0
    assert "61 assigned, 1 skipped" in summary and "Clusters: 3 (chosen" in summary
    assert "ACC 1.000" in summary and "Up axis: z" in summary
    table = pd.read_csv(out / "assignments.csv", index_col="id")
    assert list(table)[:3] == ["cluster", "confidence", "reliable"] and "novelty" in table
    assert (
        table.cluster["'" + NASTY] == table.cluster["chair/0.xyz"] != table.cluster["bottle/0.xyz"]
    )
    assert pd.read_csv(out / "skipped.csv").id.tolist() == ["chair/cut.ply"]

    assert run("predict", out / "model", scans, "--out", again)[0] == 0
    assert (again / "assignments.csv").read_text() == (out / "assignments.csv").read_text()
    assert "--overwrite" in run("predict", out / "model", scans, "--out", again)[0]
    assert "own results" in run("predict", out / "model", scans, "--out", out, "--overwrite")[0]
    assert run("predict", out / "model", scans / NASTY, "--out", again, "--overwrite")[0] == 0
    assert len(pd.read_csv(again / "assignments.csv")) == 1


def test_refine_sort_and_similar(run, scans, tmp_path):
    def contents(folder):
        return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}

    first, second, originals = tmp_path / "first", tmp_path / "second", contents(scans)
    run("cluster", scans, "--out", first, "--profile", "quick", "-k", 3)
    text = f'Name;ID\n"\'=seat, ""old""";\'{NASTY}\n../up;bottle\\3.xyz\n;bottle/4.xyz\n'
    (corrections := tmp_path / "corrections.csv").write_text(text, "utf-16")
    scans.rename(away := tmp_path / "away")  # no shape is read again
    assert "Answers: 2" in run("refine", first, corrections, "--out", second)[1]
    table = pd.read_csv(second / "assignments.csv", index_col="id")
    assert table.name["chair/5.xyz"] == '\'=seat, "old"' and table.name["bottle/0.xyz"] == "../up"
    features = read_features(
        second / "features.npz", ["chair/5.xyz", "chair/6.xyz", "bottle/0.xyz"]
    )
    assert features[0] @ features[1] > features[0] @ features[2]

    assert "--source" in run("sort", second, "--out", tmp_path / "sorted")[0]
    assert "among the originals" in run("sort", second, "--source", away, "--out", away / "x")[0]
    command = "sort", second, "--source", away, "--out", tmp_path / "sorted"
    assert run(*command)[0] == 0 and "not empty" in run(*command)[0]
    copies = contents(tmp_path / "sorted")
    assert len(copies) == 61 and contents(away) == originals
    assert copies[Path("_._up/bottle/0.xyz")] == originals[Path("bottle/0.xyz")]

    turned = cases.tumbled(np.loadtxt(away / "bottle/7.xyz")[:400], np.random.default_rng(0))
    np.savetxt(tmp_path / "query.xyz", 25.4 * turned)
    lines = run("similar", second, tmp_path / "query.xyz", "-n", 3)[1].splitlines()
    assert len(lines) == 4 and lines[1].startswith("bottle/7.xyz,../up,")

    for text, words in [
        ("id,name\nsofa/1.xyz,a", "not the id"),
        ("id,name\nchair/1.xyz,a\nchair/1.xyz,b", "both 'a' and 'b'"),
        ("chair/1.xyz,a", "headings id and name"),
        ("", "corrections.csv"),
    ]:
        corrections.write_text(text)
        assert words in run("refine", first, corrections, "--out", tmp_path / "third")[0]
    assert "no catalogue" in run("sort", away, "--out", tmp_path / "third")[0]


def test_meshes_are_drawn_from_more_points_than_are_clustered(run, tmp_path, monkeypatch):
    (folder := tmp_path / "meshes").mkdir()
    for i in range(4):
        trimesh.creation.box((1, 1 + i, 2)).export(folder / f"{i}.stl")
    lit, drawn = catalogue.lit, []
    monkeypatch.setattr(catalogue, "lit", lambda c, size: drawn.append(len(c)) or lit(c, size))
    run("cluster", folder, "--out", tmp_path / "out", "--profile", "quick", "-k", 1)
    assert drawn == [16384] * 4


def test_folder_names_are_safe_and_stay_apart():
    names = folder_names(["Chair", "chair", "a/b", "a:b", "..", "NUL.txt", "#0 Chair", "é"])
    assert len({name.casefold() for name in names}) == 8 and names[-1] == "é"
    assert not any(re.search(r"[/:]|^\.|^NUL", name) for name in names)


def test_bad_input_gets_one_line(run, scans, tmp_path):
    (tmp_path / "empty").mkdir()
    np.savetxt(tmp_path / "dot.xyz", np.ones((9, 3)))
    np.save(tmp_path / "flat.npy", np.ones((4, 9, 2)))
    for arguments, words in [
        (["cluster", tmp_path / "empty"], ["empty", "no files"]),
        (["cluster", scans, "-k", 99], ["scans", "99 clusters need"]),
        (["cluster", scans / "chair" / "cut.ply"], ["cut.ply"]),
        (["cluster", tmp_path / "dot.xyz"], ["dot.xyz", "repeated"]),
        (["cluster", tmp_path / "flat.npy"], ["flat.npy", "(4, 9, 2)"]),
        (["predict", scans, scans], ["not a saved model"]),
        (["reproduce", "-p", "sede", 1], ["did you mean 'seed'"]),
        (["reproduce", "--only", "00", "99"], ["no notebook '99'"]),
        (["reproduce", "--profile", "fast"], ["quick, laptop, full"]),
    ]:
        message, _ = run(*arguments, "--out", tmp_path / "out")
        assert message.startswith("error: ") and "\n" not in message
        assert all(word in message for word in words), message


def test_an_interrupted_overwrite_leaves_the_old_results(run, scans, tmp_path, monkeypatch):
    def everything():
        return {path: path.read_bytes() for path in (tmp_path / "x").rglob("*") if path.is_file()}

    monkeypatch.setenv("HOME", str(tmp_path))
    command = ["cluster", scans, "--out=~/x", "--profile", "quick", "--overwrite"]
    assert run(*command, "-k", 3)[0] == 0 and len(before := everything()) == 8
    monkeypatch.setattr(jobs, "write_report", Mock(side_effect=KeyboardInterrupt))
    assert run(*command, "-k", 2)[0] != 0 and everything() == before


def test_a_folder_that_is_busy_or_read_only_is_refused_first(run, scans, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "load_shapes", None)
    with claim(tmp_path / "out"):
        for command in (["cluster", scans], ["reproduce"]):
            assert "another run" in run(*command, "--out", tmp_path / "out")[0]
    refusal = PermissionError(errno.EACCES, "Permission denied")  # which root never meets
    monkeypatch.setattr(Path, "mkdir", Mock(side_effect=refusal))
    assert "cannot write here: Permission denied" in run("cluster", scans, "--out", tmp_path)[0]


def test_gltf_and_z_up_files_cluster_and_predict_together(run, three_classes, tmp_path):
    for i, (cloud, label) in enumerate(
        zip(three_classes.clouds, three_classes.labels, strict=True)
    ):
        (folder := tmp_path / "scans" / str(label)).mkdir(parents=True, exist_ok=True)
        points, suffix = (cloud[:, [0, 2, 1]] * [1, 1, -1], "glb") if i % 2 else (cloud, "ply")
        trimesh.PointCloud(points).export(folder / f"{i}.{suffix}")
    common = [tmp_path / "scans", "--labels", "folders", "--out"]
    assert "ACC 1.000" in run("cluster", *common, tmp_path / "a", "-k", 3, "--profile", "quick")[1]
    for file in tmp_path.rglob("*.ply"):
        file.unlink()
    assert "ACC 1.000" in run("predict", tmp_path / "a" / "model", *common, tmp_path / "b")[1]


@pytest.mark.parametrize("allocate", [np.empty, torch.empty])
def test_out_of_memory_is_named(allocate, run, scans, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "load_shapes", lambda *given, **named: allocate(2**55))
    assert "not enough memory" in run("cluster", scans, "--out", tmp_path / "out")[0]


def test_help_imports_nothing_heavy():
    check = "import sys, pcl_kit.cli; sys.exit('torch' in sys.modules or 'numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
