import json
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest

from pcl_kit.data.published import shapenetpart
from pcl_kit.datasets import modelnet, open_published, yi2016
from pcl_kit.datasets.loading import load_shapes
from pcl_kit.datasets.synsets import NAMES

CHAIR, TABLE, MUG = "03001627", "04379243", "03797390"
CATEGORIES = [(name, synset) for synset, name in NAMES.items() if name in shapenetpart.CLASSES]
FACES = [(0, 1, 2), (0, 2, 3), (0, 3, 1), (1, 3, 2)]


def lines(rows, prefix=""):
    return "".join(prefix + " ".join(map(str, row)) + "\n" for row in rows)


def off(points):
    return "OFF4 4 0\n" + lines(points) + lines(FACES, "3 ")


def obj(points):
    return lines(points, "v ") + lines(np.add(FACES, 1), "f ")


def ply(points):
    fields = "".join(f"property float {axis}\n" for axis in "xyz")
    return f"ply\nformat ascii 1.0\nelement vertex 4\n{fields}end_header\n{lines(points)}"


def names(shapes):
    return [shapes.classes[label] for label in shapes.labels]


def longest_axis(cloud):
    return "xyz"[np.ptp(cloud, axis=0).argmax()]


def test_modelnet_meshes_are_not_turned_and_every_file_is_accounted_for(root, write, spike):
    home = root / "ModelNet40"
    write(home / "night_stand/train/night_stand_0001.off", off(spike))
    write(home / "bed/test/bed_0002.off", off(spike))
    write(home / "bed/test/bed_0003.off", "OFF\n4 4 0\n0 0")
    write(home / "bed/mine.obj", obj(spike))
    write(home / "README.txt", "ModelNet")
    write(root / "__MACOSX/ModelNet40/bed/test/._bed_0002.off", "junk")
    write(root / "ModelNet40.zip", "the archive")

    shapes = open_published(root, 200)

    assert shapes.ids == ["bed/test/bed_0002", "night_stand/train/night_stand_0001"]
    assert (shapes.labels.tolist(), shapes.split, shapes.up) == ([2, 23], ["test", "train"], "z")
    assert shapes.clouds[0].shape == (200, 3) and longest_axis(shapes.clouds[0]) == "y"
    assert [name for name, _ in shapes.skipped] == ["bed/test/bed_0003", "bed/mine.obj"]


def test_modelnet10_has_its_own_class_order(root, write, spike):
    for name in modelnet.TEN:
        write(root / name / "train" / f"{name}_0001.off", off(spike))
    assert open_published(root, 20).labels.tolist() == list(range(10))


def test_modelnet_hdf5(root, write, spike, is_upright, script, tmp_path):
    clouds = np.stack([np.vstack([spike, spike * 7])] * 3)
    write(root / "ply_data_train0.h5", {"data": clouds, "label": [[8], [0], [40]]})
    write(root / "ply_data_test0.h5", {"data": clouds[:1], "label": [[35]]})
    write(root / "ply_data_test1.h5", "cut short")
    write(root / "shape_names.txt", "\r\n".join(modelnet.FORTY))

    shapes = open_published(root, 4)

    assert names(shapes) == ["toilet", "chair", "airplane"]
    assert shapes.split == ["test", "train", "train"]
    assert all(map(is_upright, shapes.clouds))
    assert [name for name, _ in shapes.skipped] == ["ply_data_test1.h5", "ply_data_train0/2"]

    script("modelnet", "--source", root, "--ten", "--out", tmp_path / "ten.npz")
    assert load_shapes(tmp_path / "ten.npz").labels.tolist() == [9, 2]


def test_modelnet_resampled(root, write, spike, is_upright):
    for number in (1, 2, 3):
        write(root / f"tv_stand/tv_stand_000{number}.txt", np.hstack([spike, spike]), delimiter=",")
    write(root / "modelnet40_shape_names.txt", "\n".join(modelnet.FORTY))
    write(root / "modelnet40_train.txt", "tv_stand_0002\n")
    write(root / "modelnet40_test.txt", "tv_stand_0001\n")

    shapes = open_published(root, 100)

    assert (shapes.labels.tolist(), shapes.split) == ([36, 36], ["test", "train"])
    assert is_upright(shapes.clouds[0])
    assert shapes.skipped == [("tv_stand/tv_stand_0003", "not in the data set's split lists")]


@pytest.mark.parametrize("mesh", ["model.obj", "models/model_normalized.obj"])
def test_shapenet_core(root, write, spike, mesh, script, tmp_path):
    for synset in (TABLE, CHAIR, MUG):
        write(root / synset / "a1" / mesh, obj(spike))
    write(root / CHAIR / "empty/images/texture0.jpg", "image")
    write(root / "taxonomy.json", "[]")

    shapes = open_published(root, 200)

    assert (shapes.classes, shapes.split, shapes.up) == (["chair", "mug", "table"], None, "z")
    assert longest_axis(shapes.clouds[0]) == "z"
    assert [name for name, _ in shapes.skipped] == [f"{CHAIR}/empty"]

    script("shapenet", "--source", root, "--ten", "--out", tmp_path / "ten.npz")
    ten = load_shapes(tmp_path / "ten.npz")
    assert (len(ten.classes), names(ten)) == (10, ["chair", "table"])


def test_shapenet55(root, write, spike):
    write(root / f"shapenet_pc/{CHAIR}-a-1.npy", spike)
    write(root / f"shapenet_pc/{TABLE}-b.npy", spike)
    assert open_published(root, 9).split is None
    write(root / "ShapeNet-55/test.txt", f"{CHAIR}-a-1.npy\n")
    write(root / "ShapeNet-55/train.txt", f"{TABLE}-b.npy\n")

    shapes = open_published(root, 9)

    assert (names(shapes), shapes.split) == (["chair", "table"], ["test", "train"])
    assert (shapes.up, longest_axis(shapes.clouds[0]), shapes.skipped) == ("auto", "y", [])


def test_crosspoint_renderings_survive_conversion_from_two_archives(root, write, spike, script):
    for model in ("a", "b"):
        write(root / f"ShapeNet/{CHAIR}/{model}.ply", ply(spike))
    for view in ("01", "00"):
        write(root / f"ShapeNetRendering/{CHAIR}/b/rendering/{view}.png", view)
    sources = []
    for name in ("ShapeNet", "ShapeNetRendering"):
        sources += ["--source", shutil.make_archive(root.parent / name, "gztar", root, name)]

    result = script("shapenet", *sources, "--out", root.parent / "out.npz")
    kept = result.out.split("give ")[1].split(" as the data")[0]

    for shapes in (open_published(root, 9), load_shapes(kept)):
        assert shapes.ids == [f"{CHAIR}/b"]
        assert [view.read_text() for view in shapes.renderings[0]] == ["00", "01"]
        assert shapes.skipped == [(f"{CHAIR}/a", "no renderings")]


def test_scanobjectnn_variants(root, write, spike, is_upright, script, tmp_path):
    files = [("main_split", "_augmentedrot_scale75"), ("main_split", ""), ("main_split_nobg", "")]
    for label, (folder, ending) in enumerate(files, start=9):
        for split in ("training", "test"):
            path = root / "h5_files" / folder / f"{split}_objectdataset{ending}.h5"
            write(path, {"data": [spike + 5], "label": [label]})

    shapes = open_published(root, 9)

    assert (names(shapes), shapes.split) == (["table", "table"], ["test", "train"])
    assert is_upright(shapes.clouds[0]) and not shapes.clouds[0].mean(0).any()
    assert len(shapes.skipped) == 4
    for variant, name in [("OBJ_BG", "bed"), ("OBJ_ONLY", "pillow")]:
        out = tmp_path / f"{variant}.npz"
        script("scanobjectnn", "--source", root, "--variant", variant, "--out", out)
        assert names(load_shapes(out)) == [name, name]


def test_crosspoints_scanobjectnn(root, write, spike):
    for split in ("train", "test"):
        write(root / f"ScanObjectNN/main_split/{split}.h5", {"data": [spike], "label": [14]})
    shapes = open_published(root, 9)
    assert (names(shapes), shapes.split) == (["toilet", "toilet"], ["test", "train"])


@pytest.mark.parametrize("form", ["text", "pts", "hdf5"])
def test_shapenetpart_parts_are_global_and_follow_their_points(root, write, spike, form, script):
    cloud = np.vstack([spike + step / 100 for step in range(10)])
    parts = np.tile([49, 47, 47, 48], 10)
    if form == "hdf5":
        write(root / "ply_data_val0.h5", {"data": [cloud], "label": [[15]], "pid": [parts]})
        write(root / "all_object_categories.txt", lines(CATEGORIES))
    else:
        write(root / "synsetoffset2category.txt", f"Table\t{TABLE}\n")
        listed = json.dumps([f"shape_data/{TABLE}/a"])
        write(root / "train_test_split/shuffled_val_file_list.json", listed)
    if form == "text":
        write(root / TABLE / "a.txt", np.column_stack([cloud, cloud, parts]))
    if form == "pts":
        write(root / TABLE / "points/a.pts", cloud)
        write(root / TABLE / "points_label/a.seg", parts - 46)
    script("shapenetpart", "--source", root, "--points", 30, "--out", root.parent / "parts.npz")

    for shapes in (open_published(root, 30), load_shapes(root.parent / "parts.npz")):
        assert (shapes.labels.tolist(), shapes.split, shapes.up) == ([15], ["val"], "z")
        assert shapes.skipped == [] and set(shapes.parts[0]) == {47, 48, 49}
        assert np.array_equal(shapes.parts[0] == 49, shapes.clouds[0][:, 2] > 3)
        assert len(shapes.parts[0]) == 30


def test_shapenetpart_skips_broken_shapes(root, write, spike):
    home = root / yi2016.TEXT_RELEASE / TABLE
    labels = {"good": "1\n1\n2\n3\n", "short": "1\n", "foreign": "1\n1\n1\n9\n", "empty": ""}
    for name, text in labels.items():
        write(home / f"points/{name}.pts", spike if text else "")
        write(home / f"points_label/{name}.seg", text)
    write(home / "points/alone.pts", spike)

    shapes = open_published(root, 9)

    assert shapes.ids == [f"{TABLE}/good"] and len(shapes.skipped) == 4
    assert dict(shapes.skipped)[f"{TABLE}/short"] == "4 points but 1 part labels"


def test_partnet_levels(root, write, spike, is_upright, script, tmp_path):
    for task, part in [("Chair-1", 1), ("Chair-3", 38), ("Bag-1", 2)]:
        padded = np.vstack([spike, np.zeros((2, 3))])
        arrays = {"data": [padded], "data_num": [4], "label_seg": [[part, 0, 1, 1, 0, 0]]}
        write(root / task / "val-00.h5", arrays)
        write(root / task / "val_files.txt", "./val-00.h5")

    shapes = open_published(root, 9)

    assert (shapes.ids, shapes.split) == (["Bag-1/val-00/0", "Chair-3/val-00/0"], ["val", "val"])
    assert shapes.parts[1].tolist() == [38, 0, 1, 1] and is_upright(shapes.clouds[1])
    assert open_published(root / "Chair-1", 9).classes == ["Chair"]
    options = ["--source", root, "--out", tmp_path / "chairs.npz", "--category", "chair"]
    assert "no folder chair-2" in script("partnet", *options, "--level", 2).error
    script("partnet", *options, "--level", 1)
    assert load_shapes(tmp_path / "chairs.npz").ids == ["Chair-1/val-00/0"]


@pytest.mark.parametrize(
    "files",
    [
        [],
        ["bolt/train/bolt_0001.off"],
        ["chair/train/chair_0001.off", "bolt/train/bolt_0001.off"],
        ["chair/train/scan_0001.off"],
        ["chair/chair_0001.txt", "table/table_0001.txt"],
        ["bolt/bolt_0001.txt", "modelnet40_shape_names.txt", "modelnet40_train.txt"],
        ["ply_data_train0.h5", "shape_names.txt"],
        ["20240131/scan.txt", "synsetoffset2category.txt"],
        ["20240131/part/model.obj"],
        ["ShapeNet/chairs/a.ply"],
        ["main_split/train.h5"],
        ["batch-1/train-00.h5", "batch-1/train_files.txt"],
        ["ModelNet40/chair/train/chair_0001.off", "mine.ply"],
    ],
)
def test_a_users_folder_is_not_taken_for_a_published_set(root, write, files):
    for name in files:
        write(root / name, "bolt")
    assert open_published(root, 9) is None


def test_recognising_needs_no_heavy_library():
    heavy = {"torch", "h5py", "plyfile", "pooch", "typer", "tqdm", "trimesh", "scipy"}
    code = f"import sys, pcl_kit.datasets.loading; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_published_hdf5_file_follows_no_link(root, write, spike, tmp_path):
    other = write(tmp_path / "private.h5", {"data": [spike]})
    linked = {"data": h5py.ExternalLink(str(other), "data"), "label": [1]}
    write(root / "main_split/test_objectdataset.h5", linked)
    shapes = open_published(root, 9)
    assert not len(shapes) and "never followed" in shapes.skipped[0][1]
