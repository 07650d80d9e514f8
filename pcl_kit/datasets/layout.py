"""How a release of a data set lies on disk, and how to find it there."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pcl_kit.data.collection import Shapes
from pcl_kit.errors import InputError

CLUTTER = re.compile(r"\..*|__MACOSX|(README|LICEN[CS]E)(\.txt|\.md)?|.*\.(zip|tar|tar\.gz|tgz)")
SEARCH_DEPTH = 3


def is_clutter(name: str) -> bool:
    """Whether a file or folder is of a kind that lies around a data set and holds no shape."""
    return CLUTTER.fullmatch(name) is not None


def subfolders(folder: Path) -> set[str]:
    with os.scandir(folder) as entries:
        return {entry.name for entry in entries if entry.is_dir() and not is_clutter(entry.name)}


def words(path: Path) -> list[str]:
    """The entries of a list file; none if there is no such file."""
    return path.read_text("utf-8", "replace").split() if path.is_file() else []


@dataclass(frozen=True)
class Layout:
    """One release. Its home is the folder that `pattern` starts from."""

    name: str
    pattern: str  # glob for its shapes
    read: Callable[[Path, list[Path], int], Shapes]  # (home, what `pattern` matches, n_points)
    is_genuine: Callable[[Path], bool]  # tells the release from a user's data in the same format
    companions: str = ""  # regular expression for its other files, relative to the home
    home_name: str | None = None  # set where the home is one of several folders of the release

    def files(self, home: Path) -> Iterator[Path]:
        for path in home.glob(self.pattern):
            if not any(map(is_clutter, path.relative_to(home).parts)):
                yield path

    def find(self, folder: Path) -> Path | None:
        """The home, if `folder` has this layout."""
        home = folder if self.home_name in (None, folder.name) else folder / str(self.home_name)
        return home if any(self.files(home)) else None

    def open(self, home: Path, n_points: int) -> Shapes:
        return self.read(home, sorted(self.files(home)), n_points)

    def strays(self, folder: Path, home: Path) -> list[tuple[str, str]]:
        """(id, reason) for each file under `folder` that `open` passes over."""
        used, strays = set(self.files(home)), []
        for parent, folders, names in os.walk(folder):
            folders[:] = [name for name in folders if not is_clutter(name)]
            for path in (Path(parent, name) for name in names if not is_clutter(name)):
                relative = os.path.relpath(path, home).replace(os.sep, "/")
                if path not in used and not re.fullmatch(self.companions, relative):
                    strays.append(path.relative_to(folder).as_posix())
        return [(stray, f"not part of {self.name}") for stray in sorted(strays)]


def locate(layouts: list[Layout], source: Path) -> tuple[Layout, Path]:
    """The layout and home of a data set that the user says is in `source`, or just below it."""
    folders = [source.resolve()]
    for _ in range(SEARCH_DEPTH + 1):
        found = {}
        for folder in folders:
            for layout in layouts:
                if home := layout.find(folder):
                    found[home] = layout
                    break
        if len(found) > 1:
            raise InputError(f"choose one of these as the source: {', '.join(map(str, found))}")
        for home, layout in found.items():
            return layout, home
        folders = [folder / name for folder in folders for name in sorted(subfolders(folder))]
    expected = " or ".join(f"{each.home_name or '.'}/{each.pattern}" for each in layouts)
    raise InputError(f"{source}: found nothing like {expected}")


def distinct(paths: Iterable[Path], name_of: Callable[[Path], str], expected: str) -> list[Path]:
    """The paths in order. There must be some, and no two whose output would share a name."""
    paths = sorted(paths)
    if not paths:
        raise InputError(f"the source holds nothing like {expected}")
    [(name, count)] = Counter(map(name_of, paths)).most_common(1)
    if count > 1:
        raise InputError(f"the source holds {name} {count} times: choose one copy")
    return paths
