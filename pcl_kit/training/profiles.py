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
    """Stage 2. The schedule's batch is the gradient batch."""

    schedule: Schedule
    width: int  # principal directions of the features that the heads see
    whitening: float  # 0 leaves their spreads alone, 1 makes them equal
    hidden: tuple[int, ...]
    copies: int  # weakly and strongly augmented copies of each shape, encoded once
    pool: int | None = None  # the E-step's M; None is five shapes per cluster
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
    supervised: Schedule
    view_size: int  # pixels of the views that DINOv2 sees in the fused recipe
    downloads: bool = True  # whether DINOv2 may be fetched


LAPTOP = Profile(
    name="laptop",
    cloud_points=1024,
    encoder=Encoder(points=160, k=10, widths=(32, 32, 64), lift=256),
    pretraining=Pretraining(
        Schedule(epochs=32, batch=64, learning_rate=3e-3, weight_decay=1e-6, min_steps=300),
        temperature=0.15,
        projection=(256, 64),
        image_size=32,
        images_per_shape=4,
        resnet_widths=(32, 64),
        resnet_depths=(1, 1),
    ),
    heads=Heads(
        Schedule(epochs=30, batch=64, learning_rate=3e-3, min_steps=600),
        width=48,
        whitening=0.75,
        hidden=(128, 64),
        copies=2,
    ),
    joint=Joint(
        Schedule(epochs=15, batch=64, learning_rate=1e-3, min_steps=150),
        neighbours=40,
        agreement=0.8,
    ),
    supervised=Schedule(epochs=16, batch=32, learning_rate=3e-3, min_steps=300),
    view_size=140,
)

QUICK = replace(
    LAPTOP,
    name="quick",
    cloud_points=512,
    encoder=Encoder(points=128, k=8, widths=(32, 32), lift=128),
    downloads=False,
)

# The paper's settings, and CrossPoint's released ones where it has none. It gives no length for
# stages 2 and 3.
FULL = Profile(
    name="full",
    cloud_points=2048,
    encoder=Encoder(points=2048, k=20, widths=(64, 64, 128, 256), lift=1024),
    pretraining=Pretraining(
        Schedule(epochs=250, batch=20, learning_rate=1e-3, weight_decay=1e-4),
        temperature=0.1,
        projection=(1024, 256),
        image_size=224,
        images_per_shape=4,
        resnet_widths=(256, 512, 1024, 2048),
        resnet_depths=(3, 4, 6, 3),
        resnet_block="bottleneck",
    ),
    heads=Heads(
        Schedule(epochs=50, batch=16, learning_rate=1e-3, cosine=False),
        width=2048,
        whitening=0.0,
        hidden=(512, 256),
        copies=8,
    ),
    joint=Joint(Schedule(epochs=200, batch=16, learning_rate=1e-4, optimizer="sgd")),
    supervised=Schedule(epochs=250, batch=32, learning_rate=1e-3, weight_decay=1e-4),
    view_size=224,
)

PROFILES = {profile.name: profile for profile in (QUICK, LAPTOP, FULL)}


def get_profile(profile: str | Profile) -> Profile:
    if isinstance(profile, Profile):
        return profile
    if profile not in PROFILES:
        raise InputError(f"profile must be one of {', '.join(PROFILES)}, not {profile!r}")
    return PROFILES[profile]
