import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

SCRIPTS = Path(__file__).parents[2] / "data_scripts"


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PCL_KIT_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def root(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@pytest.fixture
def spike():
    """Four centred points, of which the first is far up the y axis. It has no mirror symmetry."""
    return np.array([[1, 9, 0], [2, -3, 0], [-2, -3, 2], [-1, -3, -2]], np.float32)


@pytest.fixture
def is_upright(spike):
    """Whether a cloud is the spike turned a quarter about x, in any order and position."""

    def check(cloud):
        expected = np.column_stack([spike[:, 0], -spike[:, 2], spike[:, 1]])
        found = (cloud - cloud.mean(0)).round(4)
        return sorted(found.tolist()) == sorted(expected.tolist())

    return check


@pytest.fixture
def write():
    """Write text, bytes, an array (.npy or text) or a dict of arrays (HDF5), making folders."""

    def write(path, content, **options):
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            with h5py.File(path, "w") as file:
                file.update(content)
        elif isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        elif path.suffix == ".npy":
            np.save(path, content)
        else:
            np.savetxt(path, content, fmt="%f", **options)
        return path

    return write


@pytest.fixture
def script(monkeypatch, capsys):
    """Run a data script; `error` is its last words if it failed."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(str(SCRIPTS / f"{name}.py"), run_name="__main__")
        out, err = capsys.readouterr()
        assert not stop.value.code or "\n" not in stop.value.code
        return SimpleNamespace(error=stop.value.code or None, out=out, err=err)

    return run
