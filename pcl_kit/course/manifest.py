"""manifest.json: what a run's tables were made from."""

import json
import os
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pcl_kit.output import atomic_path

FORMAT_VERSION = 1
_PACKAGES = ("pcl-kit", "torch", "numpy", "scikit-learn", "numba", "accelerate", "transformers")


def record(out: Path, section: str, name: str, entry: dict[str, Any]) -> None:
    """Add or replace one entry. Each carries its own versions, since a run may be resumed."""
    path = out / "manifest.json"
    manifest = json.loads(path.read_bytes()) if path.exists() else {}
    versions = {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
    system = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    manifest.setdefault(section, {})[name] = entry | {"versions": versions, "system": system}
    with atomic_path(path) as scratch:
        text = json.dumps({"format_version": FORMAT_VERSION} | manifest, indent=1)
        scratch.write_text(text + "\n", "utf-8")
