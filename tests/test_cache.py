import os

import numpy as np
import pytest
import torch

from pcl_kit.cache import ArrayStore, cache_dir
from pcl_kit.errors import InputError
from pcl_kit.training import checkpoints


def test_a_damaged_store_is_named():
    store = ArrayStore("test")
    store.put({"a": np.arange(3)})
    assert {k: v.tolist() for k, v in store.get(["a", "b"]).items()} == {"a": [0, 1, 2]}
    store.path.write_bytes(b"not a database" * 100)
    with pytest.raises(OSError, match="test.sqlite.*delete"):
        store.get(["a"])


def test_the_entries_used_longest_ago_go_and_other_files_stay(monkeypatch):
    monkeypatch.setenv("PCL_KIT_CACHE_GB", "0.0005")  # room for three entries of 100 kB
    paths = [checkpoints.path_for("any", number) for number in range(4)]
    (mine := cache_dir() / "runs" / "my-model.safetensors").parent.mkdir()
    mine.write_bytes(bytes(10**6))
    for age, path in enumerate(paths):
        checkpoints.write_entry(path, {"a": torch.zeros(25_000)})
        os.utime(path, (age, age))
        checkpoints.read_entry(paths[0])
    assert [path.exists() for path in (*paths, mine)] == [True, False, True, True, True]
    monkeypatch.setenv("PCL_KIT_CACHE_GB", "lots")
    with pytest.raises(InputError, match="PCL_KIT_CACHE_GB"):
        checkpoints.write_entry(paths[0], {})


def test_a_store_keeps_its_newest_arrays_within_the_limit(monkeypatch):
    monkeypatch.setenv("PCL_KIT_CACHE_GB", "0.002")
    store, keys = ArrayStore("test"), list(map(str, range(50)))
    for key in keys:
        store.put({key: np.zeros(2000)})
    assert store.path.stat().st_size <= 200_000
    assert list(kept := store.get(keys)) == keys[-len(kept) :] and len(kept) > 8


def test_the_type_of_device_is_part_of_a_key(monkeypatch):
    here = checkpoints.path_for("any")
    monkeypatch.setenv("PCL_KIT_DEVICE", "meta")
    assert checkpoints.path_for("any") != here
