"""From a user's clouds to prepared shapes, the same way for a collection and for later shapes."""

from dataclasses import dataclass

import numpy as np

from pcl_kit.data.prepare import Clouds, Prepared, prepare, turned
from pcl_kit.errors import InputError
from pcl_kit.fused.standing import Standing, learn_standing
from pcl_kit.geometry.cleaning import is_room

ROOMS = "these look like whole rooms; the clusters are meant for objects, so cut those out first"


@dataclass
class Posing:
    cloud_points: int
    clean: bool
    axis: str  # the one that was taken as up before any shape was stood again
    headings: str  # as in `Prepared`
    freedom: str  # as in `Standing`
    standing: Standing | None  # models before format 3 have none

    @property
    def up(self) -> str:
        return "any" if self.freedom == "any" else self.axis

    @classmethod
    def learn(cls, shapes: Prepared, up: str, clean: bool) -> tuple[Posing, Prepared]:
        """From a prepared collection in random order, and the user's `up`. It is stood up too."""
        standing, freedom = learn_standing(shapes, up)
        stood = standing(shapes, freedom)
        n_points = shapes.points.shape[1]
        return cls(n_points, clean, shapes.up, stood.headings, freedom, standing), stood

    def __call__(self, clouds: Clouds, up: str | None = None) -> Prepared:
        shapes = prepare(clouds, self.cloud_points, up or self.axis, self.headings, self.clean)
        if self.standing:
            return self.standing(shapes, "any" if up == "any" else self.freedom)
        if up == "any":
            raise InputError('this model is too old for up="any": fit it again')
        return shapes


def are_rooms(clouds: list[np.ndarray]) -> bool:
    """Whether most of a sample are whole rooms, z up or y up."""
    sample = clouds[:: 1 + len(clouds) // 50]
    shares = (np.mean([is_room(turned(cloud, up, "z")) for cloud in sample]) for up in "zy")
    return bool(max(shares) > 0.5)


def order_by_content(clouds: list[np.ndarray]) -> np.ndarray:
    """(N,) a shuffle that depends on the clouds alone, not on their order, names or unit."""

    def moments(cloud: np.ndarray) -> list[float]:
        cloud = cloud - cloud.mean(0, dtype=np.float64)
        squares = np.einsum("ij,ij->i", cloud, cloud)
        return [*(squares @ cloud), squares.mean() / squares.max()]  # the last sorts first

    by_content = np.lexsort(np.array([moments(cloud) for cloud in clouds]).T)
    return np.random.default_rng(0).permutation(by_content)
