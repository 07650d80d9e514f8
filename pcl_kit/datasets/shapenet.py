"""ShapeNet: the Core meshes, Point-BERT's ShapeNet55, and CrossPoint's clouds with renderings."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from pcl_kit.data.collection import Shapes
from pcl_kit.datasets import records
from pcl_kit.datasets.layout import Layout, subfolders, words
from pcl_kit.datasets.records import Record
from pcl_kit.datasets.sources import Gate
from pcl_kit.datasets.synsets import NAMES, SYNSET, name_of

GATE = Gate("ShapeNet", "register at https://shapenet.org")
PAPER_CLASSES = str.split("airplane watercraft table car chair sofa bench rifle lamp loudspeaker")
CORE_MESHES = {"v2": "models/model_normalized.obj", "v1": "model.obj"}


def layouts(paper_classes: bool = False) -> list[Layout]:
    """The four releases. With `paper_classes`, only PointCluster's ten classes are read."""
    only = PAPER_CLASSES if paper_classes else None
    core = [
        Layout(
            f"ShapeNetCore {version}",
            f"{SYNSET}/*/{mesh}",
            partial(read_core, only, mesh),
            lambda home: subfolders(home) <= set(NAMES),
            companions=r".*\.(mtl|json|binvox|csv|(?i:jpe?g|png|gif|bmp|tga|tiff?))",
        )
        for version, mesh in CORE_MESHES.items()
    ]
    return [
        *core,
        Layout(
            "ShapeNet55",
            f"{SYNSET}-*.npy",
            partial(read_shapenet55, only),
            lambda home: True,  # no other folder has this name and such file names
            companions=r"\.\./ShapeNet-[^/]*/(train|test)\.txt",
            home_name="shapenet_pc",
        ),
        Layout(
            "CrossPoint's ShapeNet",
            "*/*.ply",
            partial(read_crosspoint, only),
            lambda home: (home.parent / "ShapeNetRendering").is_dir(),
            companions=r"\.\./ShapeNetRendering/.*\.(png|txt)",
            home_name="ShapeNet",
        ),
    ]


def read_models(
    models: dict[Path, Record], only: list[str] | None, n_points: int, up: str
) -> Shapes:
    """Classes are `only`, or else those present, in the order of their synsets."""
    classes = only or list(dict.fromkeys(record.category for record in models.values()))
    wanted = {path: record for path, record in models.items() if record.category in classes}
    return records.collect(records.from_files(wanted, n_points), classes, up)


def model(synset: str, name: str) -> Record:
    return Record(f"{synset}/{name}", name_of(synset))


def read_core(
    only: list[str] | None, mesh: str, home: Path, files: list[Path], n_points: int
) -> Shapes:
    """Goes by model folder, not by `files`, so that a model without its mesh is reported."""
    models = {
        home / synset / name / mesh: model(synset, name)
        for synset in sorted(subfolders(home))
        for name in sorted(subfolders(home / synset))
    }
    return read_models(models, only, n_points, up="y")


def read_shapenet55(only: list[str] | None, home: Path, files: list[Path], n_points: int) -> Shapes:
    splits = {
        name.removesuffix(".npy").replace("-", "/", 1): split
        for split in ("train", "test")
        for name in words(home.parent / "ShapeNet-55" / f"{split}.txt")
    }
    models = {path: records.with_split(model(*path.stem.split("-", 1)), splits) for path in files}
    return read_models(models, only, n_points, up="auto")


def read_crosspoint(only: list[str] | None, home: Path, files: list[Path], n_points: int) -> Shapes:
    """With the renderings folder present, every shape has at least one image or is skipped."""
    images = home.parent / "ShapeNetRendering"
    models = {path: model(path.parent.name, path.stem) for path in files}
    if images.is_dir():
        for path, record in models.items():
            views = sorted((images / record.id / "rendering").glob("[!.]*.png"))
            problem = None if views else "no renderings"
            models[path] = replace(record, renderings=views, problem=problem)
    return read_models(models, only, n_points, up="auto")
