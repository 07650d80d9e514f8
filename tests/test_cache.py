import numpy as np
import pytest
import torch

from pcl_kit.cache import ArrayStore, atomic_path, fingerprint
from pcl_kit.training.loop import Schedule


def test_fingerprint_sees_values_shapes_types_and_settings():
    x = np.arange(6, dtype=np.float32)
    parts = [x, x + 1, x.reshape(2, 3), x.view(np.int32), Schedule(1, 2, 3), Schedule(1, 2, 4)]
    assert len({fingerprint(part) for part in parts}) == len(parts)
    assert fingerprint(x) == fingerprint(torch.tensor(x))


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (path := tmp_path / "a.txt").write_text("old")
    with pytest.raises(OSError, match="disk full"), atomic_path(path) as scratch:
        scratch.write_text("half")
        raise OSError("disk full")
    assert [p.read_text() for p in tmp_path.iterdir()] == ["old"]


def test_a_damaged_store_is_named():
    store = ArrayStore("test")
    store.put({"a": np.arange(3)})
    assert {k: v.tolist() for k, v in store.get(["a", "b"]).items()} == {"a": [0, 1, 2]}
    store.path.write_bytes(b"not a database" * 100)
    with pytest.raises(OSError, match="test.sqlite.*delete"):
        store.get(["a"])
