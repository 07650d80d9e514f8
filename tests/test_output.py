import shutil
import subprocess
import sys

import pytest

from pcl_kit.errors import InputError
from pcl_kit.output import atomic_path, claim

NAMES = ("a.csv", "model/b.json")


def contents(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in found}


def write(folder, text):
    with claim(folder) as output:
        (output.new / "model").mkdir()
        for name in NAMES:
            (output.new / name).write_text(text)
        output.publish()


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (path := tmp_path / "a.txt").write_text("old")
    with pytest.raises(OSError, match="disk full"), atomic_path(path) as scratch:
        scratch.write_text("half")
        raise OSError("disk full")
    assert [p.read_text() for p in tmp_path.iterdir()] == ["old"]


def test_a_failed_run_leaves_no_trace(tmp_path):
    with pytest.raises(KeyboardInterrupt), claim(tmp_path / "deep" / "out") as output:
        (output.new / "a.csv").write_text("half")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_an_interrupt_while_publishing_finishes_the_job(tmp_path, monkeypatch):
    write(tmp_path, "old")
    (tmp_path / "model" / "notes").write_text("mine")
    move = shutil.move

    def interrupted(*paths):
        move(*paths)
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr(shutil, "move", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, "new")
    assert contents(tmp_path) == dict.fromkeys(NAMES, "new") | {"model/notes": "mine"}


def test_a_kill_while_publishing_mixes_nothing_and_the_next_run_finishes_it(tmp_path):
    write(tmp_path, "old")
    program = f"""
import os, runpy, shutil, sys
move = shutil.move
shutil.move = lambda *paths: (move(*paths), os._exit(9))
runpy.run_path({__file__!r})["write"](sys.argv[1], "new")
"""
    assert subprocess.run([sys.executable, "-c", program, tmp_path]).returncode == 9
    assert "old" not in contents(tmp_path).values()
    with claim(tmp_path):
        pass
    assert contents(tmp_path) == dict.fromkeys(NAMES, "new")


def test_a_second_run_is_refused_and_disturbs_nothing(tmp_path):
    with claim(tmp_path) as output:
        (output.new / "a.csv").write_text("first")
        with pytest.raises(InputError, match="another run"):
            write(tmp_path, "second")
        output.publish()
    assert contents(tmp_path) == {"a.csv": "first"} and len(list(tmp_path.iterdir())) == 1
