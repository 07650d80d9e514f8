"""What the converters of scenes share."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from pcl_kit.data.scenes import Scene
from pcl_kit.errors import InputError

SceneReader = Callable[[Path], Iterable[Scene]]


def distinct(paths: Iterable[Path], name_of: Callable[[Path], str], expected: str) -> list[Path]:
    """The paths in order. There must be some, and no two whose output would share a name."""
    paths = sorted(paths)
    if not paths:
        raise InputError(f"the source holds nothing like {expected}")
    [(name, count)] = Counter(map(name_of, paths)).most_common(1)
    if count > 1:
        raise InputError(f"the source holds {name} {count} times: choose one copy")
    return paths
