"""`pcl-kit sort`: copies of the files, in a folder for each cluster."""

import re
import shutil
import unicodedata
from collections import Counter
from pathlib import Path

from pcl_kit.data.folders import find_files, id_of
from pcl_kit.errors import InputError
from pcl_kit.files.assemblies import buffer_files
from pcl_kit.output import claim
from pcl_kit.progress import progress
from pcl_kit.sorting.catalogue import Catalogue


def sort_files(results: str | Path, out: str | Path, source: str | Path | None = None) -> str:
    """Copy each file to `out`/cluster/its own path. `source` is where the files are now."""
    catalogue = Catalogue.load(results)
    home, out = Path(source or catalogue.source).expanduser().resolve(), Path(out).expanduser()
    if not home.is_dir():
        raise InputError(f"{home} is not a folder of files: if it has moved, give --source")
    if out.resolve().is_relative_to(home):
        raise InputError(f"{out} lies among the originals: choose a folder outside {home}")
    if out.is_dir() and any(not entry.name.startswith(".") for entry in out.iterdir()):
        raise InputError(f"{out} is not empty: choose a new folder")
    files = {id_of(path, home): path for path in find_files(home) if path.is_file()}
    if missing := [name for name in catalogue.ids if name not in files]:
        raise InputError(
            f"{len(missing)} shapes, such as {missing[0]!r}, are no files of their own in {home}: "
            "they are gone, or lie in a bundle or zip"
        )
    folders = folder_names(catalogue.names)
    with claim(out) as output:
        for row, name in enumerate(progress(catalogue.ids, "copying")):
            file = files[name]
            needed = buffer_files(file).values() if file.suffix.lower() == ".gltf" else ()
            for original in (file, *needed):
                copy = output.new / folders[catalogue.labels[row]] / original.relative_to(home)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(original, copy)
        output.publish()
    return (
        f"Copied {len(catalogue.ids)} files into {len(catalogue.labels.unique())} folders in {out}"
    )


def folder_names(names: list[str]) -> list[str]:
    """Different names that every file system takes as they are."""
    safe = [unicodedata.normalize("NFC", name)[:60] for name in names]
    safe = [re.sub(r'[\x00-\x1f<>:"/\\|?*#]|^\.|[. ]$', "_", name) for name in safe]
    uses = Counter(name.casefold() for name in safe)
    reserved = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
    return [
        f"#{k} {name}" if uses[name.casefold()] > 1 or reserved.match(name) else name
        for k, name in enumerate(safe)
    ]
