"""The three sizes of every stage. A profile changes numbers, never code paths."""

from dataclasses import dataclass, replace
from typing import Literal

from pcl_kit.data.augment import STRONG, WEAK, Augmentation
from pcl_kit.errors import InputError
from pcl_kit.models import DGCNN
from pcl_kit.training.loop import Schedule


@dataclass(frozen=True)
class Encoder:
    """The DGCNN and what it is shown."""

    points: int
    k: int
    widths: tuple[int, ...]
    lift: int
    weak: Augmentation = WEAK
    strong: Augmentation = STRONG

    def build(self) -> DGCNN:
        return DGCNN(self.k, self.widths, self.lift)


@dataclass(frozen=True)
class Pretraining:
    """Stage 1."""

    schedule: Schedule
    temperature: float
    projection: tuple[int, int]  # hidden and output width
    image_size: int
    images_per_shape: int
    resnet_widths: tuple[int, ...]
    resnet_depths: tuple[int, ...]
    resnet_block: Literal["basic", "bottleneck"] = "basic"


@dataclass(frozen=True)
class Heads:
    """Stage 2. The schedule's batch is the gradient batch; `pool` is the E-step's M."""

    schedule: Schedule
    hidden: tuple[int, ...]
    copies: int  # weakly and strongly augmented copies of each shape, encoded once
    pool: int = 5000
    count: int = 8
    overlap: bool = True


@dataclass(frozen=True)
class Joint:
    """Stage 3. The schedule's batch counts labelled and unlabelled shapes, half each."""

    schedule: Schedule
    neighbours: int = 100  # N_s
    agreement: float = 0.9  # lambda
    confidence: float = 0.95  # eta


@dataclass(frozen=True)
class Profile:
    name: str
    cloud_points: int  # kept of each shape; networks see a fresh subset at every step
    encoder: Encoder
    pretraining: Pretraining
    heads: Heads
    joint: Joint


LAPTOP = Profile(
    name="laptop",
    cloud_points=1024,
    encoder=Encoder(points=128, k=8, widths=(32, 32, 64), lift=256),
    pretraining=Pretraining(
        Schedule(epochs=20, batch=128, learning_rate=3e-3, weight_decay=1e-6),
        temperature=0.2,
        projection=(256, 64),
        image_size=32,
        images_per_shape=4,
        resnet_widths=(32, 64),
        resnet_depths=(1, 1),
    ),
    heads=Heads(Schedule(20, 128, 1e-3, cosine=False), hidden=(128, 64), copies=2),
    joint=Joint(Schedule(20, 64, 1e-3)),
)

PROFILES = {profile.name: profile for profile in (LAPTOP,)}


def get_profile(profile: str | Profile) -> Profile:
    if isinstance(profile, Profile):
        return profile
    if profile not in PROFILES:
        raise InputError(f"profile must be one of {', '.join(PROFILES)}, not {profile!r}")
    return PROFILES[profile]
