"""What can be set in each stage. Ablations are other values of these."""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from pcl_kit.data.augment import SCENE, STRONG, WEAK, Augmentation
from pcl_kit.models import DGCNN
from pcl_kit.models.whitening import Whitening
from pcl_kit.training.loop import Schedule

Strength = Literal["weak", "strong"]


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
    width: int | None  # principal directions that the heads see; None leaves the features alone
    whitening: float  # 0 leaves their spreads alone, 1 makes them equal
    hidden: tuple[int, ...]
    copies: int  # weakly and strongly augmented copies of each shape, encoded once
    pool: int | None = None  # the E-step's M; None is five shapes per cluster
    count: int = 8
    overlap: bool = True
    branches: tuple[Strength, Strength] = ("weak", "strong")  # for the E-step and the M-step
    temperature: float | None = None  # if given, plain cross-entropy at it replaces Eq. 8
    frozen: bool = True  # False also trains the feature model: Joint-SH and Joint-MH

    def whitening_for(self, features: Tensor) -> Whitening:
        if self.width is None:
            return Whitening.none(features.shape[1])
        return Whitening.fit(features, self.width, self.whitening)


@dataclass(frozen=True)
class Joint:
    """Stage 3. The schedule's batch counts labelled and unlabelled shapes, half each."""

    schedule: Schedule
    neighbours: int = 100  # N_s
    agreement: float = 0.9  # lambda
    confidence: float = 0.95  # eta
    capped: bool = True  # whether N_s shrinks for small clusters
    kept: float = 0.9  # the share of each cluster that is trained on after spreading


@dataclass(frozen=True)
class SceneTraining:
    """PointClustering. An epoch is one pass over the frames, or over the shapes."""

    schedule: Schedule
    points: int  # of a frame, as a network sees it
    frames: int = 16  # cut from each scene
    radius: float = 0.1  # DBSCAN's, in metres
    temperature: float = 0.2  # the instance level has half of it
    evenness: float = 0.5  # 0 weights all points alike, and 1 all instances
    clusters: int = 300  # K^I
    patience: float = 0.5  # the share of the steps before the instance level joins
    instance_weight: float = 0.3
    point_level: bool = True
    instance_level: bool = True
    cross_view: bool = True
    whole_frames: bool = False  # one instance per frame: the talk's scene-level baseline
    augment: Augmentation = SCENE


@dataclass(frozen=True)
class Downstream:
    """Fine-tuning. Scratch and pre-trained networks get the same schedule."""

    shape_points: int
    part_points: int
    classification: Schedule
    parts: Schedule
    rooms: Schedule
    frames: int = 16  # cut from each labelled scene
    rates: tuple[float, ...] = (3e-3, 1e-2, 3e-2)  # of which scratch gets its best
    naming_rates: tuple[float, ...] = (1e-3, 3e-3, 1e-2)  # the same for classification
    backbones: tuple[str, ...] = ("pointnet2", "sr_unet", "point_vit")
    variants: float = 1.0  # the share of the pre-training steps that rivals and ablations get
