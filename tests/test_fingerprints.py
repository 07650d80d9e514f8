import copy
import os
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
import torch

from pcl_kit.fingerprints import fingerprint
from pcl_kit.training.loop import Schedule

CELL = """
import math, numpy, torch
from pcl_kit import ops
RATE, TABLE = 0.5, numpy.ones(2)
smooth = torch.nn.CrossEntropyLoss(label_smoothing=0.1)
def helper(x, power=2): return ops.knn(x, 3) ** power if x else helper(x)
class Base:
    limit = 4
    @property
    def _size(self): return [math.sin(v) for v in TABLE if v in {"a", "b"}]
class Loss(Base):
    def __call__(self, x):
        "Docs."
        return smooth(RATE * helper(x))
def plot(): return "red"
"""


def key_of(cell):
    exec(cell, names := {"__name__": "__main__"})
    return fingerprint(names["Loss"]())


def test_values_shapes_types_and_settings_count():
    x = np.arange(6, dtype=np.float32)
    parts = [x, x + 1, x.reshape(2, 3), x.view(np.int32), Schedule(1, 2, 3), Schedule(1, 2, 4)]
    parts += [torch.tensor(x), torch.tensor(x).bfloat16(), [[1], 2], [1, [2]], 1, 1.0, "1"]
    assert len({fingerprint(part) for part in parts}) == len(parts)
    assert fingerprint([x, x]) == fingerprint([x, x.copy()])


@pytest.mark.parametrize(
    "edit",
    [
        ("0.5", "0.6"),
        ("ones(2)", "zeros(2)"),
        ("0.1", "0.2"),
        ("power=2", "power=3"),
        ("knn", "take_rows"),
        ("limit = 4", "limit = 5"),
        ("sin", "cos"),
        ("RATE *", "RATE +"),
    ],
)
def test_all_code_and_constants_within_reach_count(edit):
    assert key_of(CELL.replace(*edit)) != key_of(CELL)


@pytest.mark.parametrize("edit", [("red", "blue"), ("Docs", "Words"), ("class B", "# So\nclass B")])
def test_plots_docstrings_and_comments_do_not(edit):
    assert key_of(CELL.replace(*edit)) == key_of(CELL)


def test_a_function_behind_a_module_counts(monkeypatch):
    before = key_of(CELL)
    monkeypatch.setattr("pcl_kit.ops.cpu.top_k._ROWS_PER_TASK", 1)
    assert key_of(CELL) != before


def test_every_process_gets_the_same_key():
    program = f"{CELL}from pcl_kit.fingerprints import fingerprint; print(fingerprint(Loss()))"
    other = os.environ | {"PYTHONHASHSEED": "7"}
    key = subprocess.check_output([sys.executable, "-c", program], env=other, text=True)
    assert key.strip() == key_of(CELL)


def test_copying_a_value_or_reading_its_annotations_changes_no_key():
    @dataclass
    class Settings:
        rate: float

    before = fingerprint(Settings(1))
    copy.deepcopy(Settings(1)), Settings.__annotations__
    assert fingerprint(Settings(1)) == before
