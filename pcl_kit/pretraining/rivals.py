"""Other ways to pre-train on PointClustering's frames, with its steps, batch and optimiser."""

import copy
from collections.abc import Callable

from torch import Generator, Tensor, nn

from pcl_kit.errors import InputError
from pcl_kit.models import Backbone, PointViT
from pcl_kit.pretraining.depth_contrast import DepthContrast
from pcl_kit.pretraining.instances import FrameBank
from pcl_kit.pretraining.occo import OcCo
from pcl_kit.pretraining.point_contrast import PointContrast
from pcl_kit.pretraining.point_mae import Masking, PointMAE
from pcl_kit.training.loop import History, draw, seeded, train
from pcl_kit.training.settings import SceneTraining


class _FrameMasking(Masking):
    def batch(self, generator: Generator) -> Tensor:
        """Two views of each frame, as the other methods get, at their own size."""
        frames = self.clouds[draw(len(self.clouds), self.schedule.batch, generator).repeat(2)]
        return self.augment.move(self.augment.cut(frames, self.points, generator), generator)


def _point_mae(backbone: Backbone, bank: FrameBank, s: SceneTraining) -> nn.Module:
    if not isinstance(backbone, PointViT):
        raise InputError(f"Point-MAE needs a point_vit, not a {backbone.name}")
    return PointMAE(backbone, _FrameMasking(bank.clouds, s.points, s.augment, s.schedule))


RIVALS: dict[str, Callable[[Backbone, FrameBank, SceneTraining], nn.Module]] = {
    "PointContrast": PointContrast,
    "DepthContrast": DepthContrast,
    "OcCo": OcCo,
    "Point-MAE": _point_mae,
}


def pretrain_rival(
    method: str, backbone: Backbone, bank: FrameBank, settings: SceneTraining, seed: int = 0
) -> tuple[Backbone, History]:
    """A copy of `backbone`, trained by one of `RIVALS`."""
    if method not in RIVALS:
        raise InputError(f"the method is one of {', '.join(RIVALS)}, not {method!r}")
    with seeded(seed):
        task = RIVALS[method](backbone := copy.deepcopy(backbone), bank, settings)
    return backbone, train(task, settings.schedule, len(bank.clouds), name="rival", seed=seed)
