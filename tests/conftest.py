from dataclasses import replace

import pytest
from transformers import Dinov2Config, Dinov2Model

from benchmarks import stand_in
from pcl_kit.data.builtin import builtin_shapes
from pcl_kit.data.prepare import prepare
from pcl_kit.data.rooms import builtin_rooms
from pcl_kit.training.loop import Schedule
from pcl_kit.training.profiles import QUICK
from pcl_kit.training.settings import Encoder


def pytest_addoption(parser):
    parser.addoption("--stand-in", action="store_true", help="Use the stand-in for a GPU.")


def pytest_configure(config):
    if config.getoption("--stand-in"):
        stand_in.install()


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PCL_KIT_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def collection():
    return builtin_shapes(smallest=20, seed=1)


@pytest.fixture(scope="session")
def three_classes(collection):
    return collection.sample({"chair": 20, "aeroplane": 20, "bottle": 20})


@pytest.fixture(scope="session")
def clouds(three_classes):
    return prepare(three_classes.clouds, 128, "z").points


@pytest.fixture(scope="session")
def rooms():
    return builtin_rooms(4)


@pytest.fixture(scope="session")
def tiny():
    """A profile whose three stages take a second or two."""
    return replace(
        QUICK,
        cloud_points=128,
        encoder=Encoder(points=64, k=6, widths=(32,), lift=32),
        pretraining=replace(QUICK.pretraining, schedule=Schedule(12, 16, 5e-3), images_per_shape=1),
        heads=replace(
            QUICK.heads, schedule=Schedule(60, 16, 1e-2), width=4, hidden=(16,), copies=4
        ),
        joint=replace(QUICK.joint, schedule=Schedule(3, 16, 2e-4)),
        supervised=Schedule(15, 16, 1e-2),
        view_size=28,
        scenes=replace(QUICK.scenes, schedule=Schedule(5, 4, 4e-3), points=128, frames=2),
    )


@pytest.fixture(scope="session")
def dino(tmp_path_factory):
    """A folder with a tiny, untrained DINOv2."""
    config = Dinov2Config(hidden_size=16, num_hidden_layers=3, num_attention_heads=2, image_size=28)
    Dinov2Model(config).save_pretrained(folder := tmp_path_factory.mktemp("weights") / "dino")
    return folder
