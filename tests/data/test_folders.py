import os
import shutil
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import numpy as np
import psutil
import pytest
import trimesh
from trimesh.exchange.gltf import export_gltf

import pcl_kit
from pcl_kit.data import reading
from pcl_kit.data.prepare import turned
from pcl_kit.data.reading import read_files
from pcl_kit.datasets.loading import load_shapes
from pcl_kit.errors import InputError

TRIANGLE = "0 0 0\n3 0 0\n0 3 0\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PCL_KIT_CACHE", str(tmp_path / "cache"))
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_every_file_is_read_skipped_or_ignored_on_purpose(folder):
    ignored = [".x.xyz", "__MACOSX/a.xyz", "out/assignments.csv", "out/report.html"]
    write(folder, dict.fromkeys(["a/one.xyz", "b/one.xyz", "notes.docx", *ignored], TRIANGLE))
    write(folder, {"cut.off": "OFF\n3 1 0\n", "dot.xyz": "1 2 3\n" * 9, "two.xyz": "1 2 3\n4 5 6"})
    np.save(folder / "flat.npy", np.zeros(7))
    np.savez(folder / "b/set.npz", points=[np.eye(3), np.ones((3, 3))], labels=["cup", "vase"])
    np.savez(folder / "room.npz", xyz=np.eye(3), labels=[1, 2, 3])

    shapes = load_shapes(folder)
    assert shapes.ids == ["a/one.xyz", "b/one.xyz", "b/set.npz#0", "room.npz"]
    assert shapes.classes == ["cup"] and shapes.labels.tolist() == [-1, -1, 0, -1]
    assert {name: reason[:24] for name, reason in shapes.skipped} == {
        "b/set.npz#1": "holds one repeated point",
        "cut.off": "truncated: declares 4 ve",
        "dot.xyz": "holds one repeated point",
        "flat.npy": "wrong array shape (7,): ",
        "notes.docx": "unsupported extension '.",
        "two.xyz": "too few distinct points ",
    }
    assert load_shapes(folder, labels="folders").labels.tolist() == [0, 1, 1, -1]


def test_the_labels_file_is_not_a_shape(folder):
    write(folder, {"a.xyz": TRIANGLE, "b.xyz": TRIANGLE, "labels.csv": "id,label\nb.xyz,cup\n"})
    shapes = load_shapes(folder, labels=folder / "labels.csv")
    assert shapes.labels.tolist() == [-1, 0] and not shapes.skipped


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_links_are_followed_but_not_in_circles(folder):
    write(folder.parent, {"elsewhere/a.xyz": TRIANGLE})
    (folder / "cups").symlink_to(folder.parent / "elsewhere")
    (folder / "loop").symlink_to(folder)
    (folder / "gone.xyz").symlink_to(folder / "nothing")
    shapes = load_shapes(folder)
    assert shapes.ids == ["cups/a.xyz"] and shapes.skipped == [("gone.xyz", "no such file")]


def test_survey_coordinates_are_centred_before_the_cast(folder):
    write(folder, {"a.xyz": "5648349.000 0 7\n5648349.003 0 7\n5648349.000 0.003 7\n"})
    (cloud,) = load_shapes(folder / "a.xyz").clouds
    assert cloud.dtype == np.float32
    np.testing.assert_allclose(cloud * 1000, [[-1, -1, 0], [2, -1, 0], [-1, 2, 0]], atol=1e-5)


def test_the_subsample_depends_only_on_the_cloud(folder):
    points = np.random.default_rng(0).normal(size=(100, 3))
    np.savetxt(folder / "a.xyz", points)
    np.save(folder / "b.npy", points)
    first, second = load_shapes(folder, n_points=10).clouds
    assert len(np.unique(first, axis=0)) == 10
    np.testing.assert_array_equal(first, second)


def test_nothing_usable(folder):
    with pytest.raises(InputError, match="absent: no such file or folder"):
        load_shapes(folder / "absent")
    with pytest.raises(InputError, match="in: the folder holds no files"):
        load_shapes(folder)
    write(folder, {"a.md": "notes", "b.ply": ""})
    with pytest.raises(
        InputError, match=r"no usable shape \(2 skipped\); b.ply: the file is empty"
    ):
        load_shapes(folder)


def test_work_is_reused_until_the_bytes_change(folder, monkeypatch):
    path = folder / "a.xyz"
    path.write_text(TRIANGLE)
    assert read_files([path], 8)[0].max() == 2
    with monkeypatch.context() as patch:
        patch.setattr(reading, "_read_one", None)
        assert read_files([path], 8)[0].max() == 2
    before = path.stat()
    path.write_text(TRIANGLE.replace("3", "6"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read_files([path], 8)[0].max() == 4


def test_files_that_change_or_vanish_during_a_run_harm_nothing(folder, monkeypatch):
    write(folder, {"a.xyz": TRIANGLE, "gone.xyz": TRIANGLE})
    read_all = reading._read_all

    def after_changes(*arguments):
        write(folder, {"a.xyz": TRIANGLE.replace("3", "6")})
        (folder / "gone.xyz").unlink()
        return read_all(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(reading, "_read_all", after_changes)
        assert load_shapes(folder).skipped == [("gone.xyz", "no such file")]
    write(folder, {"a.xyz": TRIANGLE})
    assert load_shapes(folder).clouds[0].max() == 2


def test_a_linked_folder_or_file_counts_once(folder):
    write(folder, {"scans/a.xyz": TRIANGLE})
    (folder / "latest").symlink_to(folder / "scans")
    (folder / "best.xyz").symlink_to(folder / "scans/a.xyz")
    assert load_shapes(folder).ids == ["scans/a.xyz"]


def test_scans_beside_earlier_results_are_read(folder):
    results = ["assignments.csv", "report.html", "skipped.csv", "model/model.json"]
    write(folder / "site", dict.fromkeys([*results, "scans/a.xyz", "model/b.xyz"], TRIANGLE))
    shapes = load_shapes(folder)
    assert shapes.ids == ["site/model/b.xyz", "site/scans/a.xyz"] and not shapes.skipped


def test_zipped_folders(folder):
    write(folder, {"scans/cups/a.xyz": TRIANGLE, "scans/vases/b.xyz": TRIANGLE, "scans/c.ply": "?"})
    zipped = shutil.make_archive(folder / "scans", "zip", folder, "scans")
    shapes = load_shapes(zipped, labels="folders")
    assert shapes.ids == ["cups/a.xyz", "vases/b.xyz"] and shapes.classes == ["cups", "vases"]
    assert "unpacked beside it" in dict(load_shapes(folder).skipped)["scans.zip"]
    shutil.rmtree(folder / "scans")
    shapes = load_shapes(folder)
    assert (shapes.ids[0], shapes.skipped[0][0]) == ("scans.zip/cups/a.xyz", "scans.zip/c.ply")


@pytest.mark.parametrize(("up", "given"), [("z", "auto"), ("y", "auto"), ("-x", "-x")])
def test_gltf_stands_as_the_other_files_do(folder, three_classes, up, given):
    for i, cloud in enumerate(three_classes.clouds[:20]):
        trimesh.PointCloud(cloud[:, [0, 2, 1]] * [1, 1, -1]).export(folder / f"{i}.glb")
    assert load_shapes(folder).up == "y"
    for i, cloud in enumerate(three_classes.clouds[:20]):
        np.save(folder / f"{i}.npy", turned(cloud, "z", up))
    shapes = load_shapes(folder, up=given)
    assert shapes.up == up
    for gltf, other in zip(shapes.clouds[::2], shapes.clouds[1::2], strict=True):
        np.testing.assert_allclose(gltf, other, atol=1e-4)


def test_a_gltfs_buffers_are_no_shapes_and_changes_to_them_show(folder):
    for size in (1, 2):
        for name, data in export_gltf(trimesh.creation.box([size] * 3)).items():
            if size == 1 or name.endswith(".bin"):
                (folder / name).write_bytes(data)
        shapes = load_shapes(folder, columns=3)
        assert shapes.ids == ["model.gltf"] and not shapes.skipped
        assert np.ptp(shapes.clouds[0][:, 0]) == pytest.approx(size)


def test_workers_end_with_a_killed_run(folder):
    write(folder, {"a.xyz": TRIANGLE})
    program = (
        "from pcl_kit import load_shapes; from pcl_kit.data import reading\n"
        "reading.MIN_PARALLEL_BYTES = 0\n"
        f"print(len(load_shapes({str(folder)!r})), flush=True); input()"
    )
    with psutil.Popen([sys.executable, "-c", program], stdin=PIPE, stdout=PIPE) as run:
        run.stdout.readline()
        workers = run.children()
        run.kill()
    assert len(workers) >= 2
    alive = psutil.wait_procs(workers, timeout=10)[1]
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)


def test_workers_need_no_main_guard_and_survive_a_crash(folder):
    write(folder, {"a.xyz": TRIANGLE, "crash.xyz": TRIANGLE, "z.xyz": TRIANGLE})
    script = folder.parent / "script.py"
    script.write_text(
        "import os, sys\n"
        "from pcl_kit import load_shapes\n"
        "from pcl_kit.data import reading\n"
        "def read_or_crash(path, *settings):\n"
        "    from pcl_kit.data.reading import _read_one\n"
        "    return os._exit(1) if path.stem == 'crash' else _read_one(path, *settings)\n"
        "reading.MIN_PARALLEL_BYTES, reading._read_one = 0, read_or_crash\n"
        "shapes = load_shapes('in')\n"
        "print(shapes.ids, shapes.skipped, 'torch' in sys.modules)\n"
    )
    environment = os.environ | {"PYTHONPATH": str(Path(pcl_kit.__file__).parents[1])}
    run = subprocess.run(
        [sys.executable, script], cwd=folder.parent, env=environment, capture_output=True, text=True
    )
    assert run.stdout.strip() == (
        "['a.xyz', 'z.xyz'] [('crash.xyz', 'reading it ran out of memory or crashed')] False"
    ), run.stderr
