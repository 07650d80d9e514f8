"""The three sizes of every stage."""

from dataclasses import dataclass, replace
from typing import Any

from pcl_kit.data.augment import UNLABELLED
from pcl_kit.device import device
from pcl_kit.errors import InputError
from pcl_kit.models import BACKBONES, Backbone
from pcl_kit.training.loop import Schedule, seeded
from pcl_kit.training.settings import Downstream, Encoder, Heads, Joint, Pretraining, SceneTraining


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
    backbones: dict[str, dict[str, Any]]  # the sizes of each, where they are not the published
    pyramid: dict[str, Any]  # the same for the encoder of Point-M2AE and I2P-MAE
    scenes: SceneTraining
    shapes: SceneTraining  # PointClustering on single shapes
    downstream: Downstream
    retraining: float  # the share of its budget that a network gets in an ablation
    downloads: bool = True  # whether DINOv2 may be fetched

    def backbone(self, name: str, seed: int = 0) -> Backbone:
        """An untrained backbone at this profile's size."""
        if name not in BACKBONES:
            raise InputError(f"a backbone is one of {', '.join(BACKBONES)}, not {name!r}")
        with seeded(seed):
            return BACKBONES[name](**self.backbones.get(name, {})).to(device())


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
        Schedule(epochs=0, batch=100, learning_rate=1e-2, min_steps=2000),
        width=48,
        whitening=0.75,
        hidden=(64,),
        copies=2,
        count=32,
    ),
    joint=Joint(
        Schedule(epochs=10, batch=64, learning_rate=1e-3, min_steps=150),
        neighbours=40,
        agreement=0.8,
    ),
    supervised=Schedule(epochs=16, batch=32, learning_rate=3e-3, min_steps=300),
    view_size=140,
    backbones={
        "pointnet2": {
            "centres": (128, 32),
            "scales": (((0.2, 16, (32, 64)),), ((0.45, 16, (64, 128)),)),
            "top": (128, 256),
            "decoder": ((128,), (128,), (64, 64)),
        },
        "sr_unet": {
            "voxel": 0.1,
            "stem": 16,
            "widths": (32, 48, 64, 48, 32, 32),
            "blocks": (1,) * 6,
        },
        "point_vit": {
            "patches": 48,
            "patch_points": 16,
            "hidden": 16,
            "width": 64,
            "depth": 3,
            "heads": 2,
            "decoder": (96, 64),
        },
        "dgcnn": {"k": 10, "widths": (32, 32, 64), "lift": 128},
    },
    pyramid={
        "tokens": (64, 32, 16),
        "widths": (32, 64, 64),
        "depth": 1,
        "heads": 2,
        "group": (12, 4, 4),
    },
    scenes=SceneTraining(Schedule(9, 8, 4e-3, 0.01, "adamw", min_steps=200), points=512),
    shapes=SceneTraining(
        Schedule(2, 32, 4e-3, 0.01, "adamw", min_steps=300), points=256, augment=UNLABELLED
    ),
    downstream=Downstream(
        shape_points=256,
        part_points=512,
        classification=Schedule(2, 32, 3e-3, 0.05, "adamw", min_steps=200),
        parts=Schedule(3, 16, 3e-3, 0.05, "adamw", min_steps=200),
        rooms=Schedule(6, 8, 3e-3, 0.05, "adamw", min_steps=400),
    ),
    retraining=1 / 3,
)

QUICK = replace(
    LAPTOP,
    name="quick",
    cloud_points=512,
    encoder=Encoder(points=128, k=8, widths=(32, 32), lift=128),
    heads=replace(LAPTOP.heads, width=32, copies=8),
    backbones=LAPTOP.backbones
    | {"pointnet2": LAPTOP.backbones["pointnet2"] | {"centres": (64, 16), "top": (64, 128)}},
    scenes=SceneTraining(Schedule(24, 8, 4e-3, 0.01, "adamw"), points=256, frames=6),
    shapes=replace(LAPTOP.shapes, schedule=Schedule(4, 32, 4e-3, 0.01, "adamw"), points=128),
    downstream=Downstream(
        shape_points=128,
        part_points=256,
        classification=Schedule(0, 32, 5e-3, 0.05, "adamw", min_steps=60),
        parts=Schedule(0, 16, 5e-3, 0.05, "adamw", min_steps=80),
        rooms=Schedule(0, 8, 5e-3, 0.05, "adamw", min_steps=80),
        frames=4,
        rates=(1e-2,),
        naming_rates=(3e-3,),
        backbones=("pointnet2",),
        variants=0.25,
    ),
    retraining=0.2,
    downloads=False,
)

# The paper's settings, and CrossPoint's released ones where it has none. It gives no length for
# stages 2 and 3. Fine-tuning follows Point-MAE, since PointClustering's was not released.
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
        width=None,
        whitening=0.0,
        pool=16,
        hidden=(512, 256),
        copies=8,
    ),
    joint=Joint(Schedule(epochs=200, batch=16, learning_rate=1e-4, optimizer="sgd")),
    supervised=Schedule(epochs=250, batch=32, learning_rate=1e-3, weight_decay=1e-4),
    view_size=224,
    backbones={},
    pyramid={},
    scenes=SceneTraining(Schedule(100, 32, 1e-3, 0.01, "adamw"), points=8192),
    shapes=SceneTraining(Schedule(100, 32, 1e-3, 0.01, "adamw"), points=1024, augment=UNLABELLED),
    downstream=Downstream(
        shape_points=1024,
        part_points=2048,
        classification=Schedule(300, 32, 5e-4, 0.05, "adamw"),
        parts=Schedule(300, 16, 2e-4, 0.05, "adamw"),
        rooms=Schedule(100, 16, 1e-3, 0.05, "adamw"),
        rates=(2e-4, 1e-3, 3e-3),
        naming_rates=(2e-4, 5e-4, 1e-3),
    ),
    retraining=1,
)

PROFILES = {profile.name: profile for profile in (QUICK, LAPTOP, FULL)}


def get_profile(profile: str | Profile) -> Profile:
    if isinstance(profile, Profile):
        return profile
    if profile not in PROFILES:
        raise InputError(f"profile must be one of {', '.join(PROFILES)}, not {profile!r}")
    return PROFILES[profile]
