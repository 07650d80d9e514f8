"""manifest.json: what a run's tables were made from, and which files are the run's own."""

import hashlib
import json
import os
import platform
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pcl_kit.errors import InputError
from pcl_kit.output import Output

FORMAT_VERSION = 1
NAME = "manifest.json"
_SECTIONS = ("tables", "notebooks", "files")
_PACKAGES = ("pcl-kit", "torch", "numpy", "scikit-learn", "numba", "accelerate", "transformers")


def read(folder: Path) -> dict[str, Any] | None:
    """The folder's manifest, which is empty if there is none, or None if that file is another's."""
    if not (folder / NAME).exists():
        return {}
    with suppress(AttributeError, KeyError, TypeError, json.JSONDecodeError, UnicodeError):
        manifest = json.loads((folder / NAME).read_bytes())
        if (found := manifest.pop("format_version")) > FORMAT_VERSION:
            raise InputError(f"{folder / NAME}: format {found} needs a newer pcl-kit")
        if manifest and set(manifest) <= set(_SECTIONS):
            return manifest
    return None


def record(folder: Path, section: str, name: str, entry: dict[str, Any]) -> None:
    """Add or replace one entry. Each carries its own versions, since a run may be resumed."""
    versions = {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
    system = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    _write(
        folder, read(folder), {section: {name: entry | {"versions": versions, "system": system}}}
    )


def check_own(folder: Path, names: Iterable[str]) -> None:
    """Refuse if any of these files is there, and is not exactly as a run left it."""
    if (manifest := read(folder)) is None:
        others = [NAME]
    else:
        known = manifest.get("files") or {}
        present = (name for name in names if name != NAME and (folder / name).is_file())
        others = [name for name in present if known.get(name) != _digest(folder / name)]
    if others:
        raise InputError(
            f"{folder / others[0]} is not as an earlier run left it: choose another folder, "
            "or let `pcl-kit reproduce --overwrite` replace it"
        )


def publish(output: Output, overwrite: bool = False) -> None:
    """Publish the new files together with a manifest that lists them."""
    if not overwrite:
        check_own(output.folder, output.written())
    files = {name: _digest(output.new / name) for name in output.written() if name != NAME}
    _write(output.new, read(output.folder), read(output.new), {"files": files})
    output.publish()


def _write(folder: Path, *manifests: dict[str, Any] | None) -> None:
    merged: dict[str, Any] = {"format_version": FORMAT_VERSION}
    for manifest in filter(None, manifests):
        for section, entries in manifest.items():
            merged[section] = merged.get(section, {}) | entries
    (folder / NAME).write_text(json.dumps(merged, indent=1) + "\n", "utf-8")


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
