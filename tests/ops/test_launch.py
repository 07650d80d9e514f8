import os
import subprocess
import sys

import pytest

KERNEL = """
import torch
from pcl_kit import ops
points = torch.rand(4, 300, 3)
expected = ops.farthest_points(points.double(), 5)
assert torch.equal(ops.farthest_points(points, 5), expected)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_child_can_use_kernels_and_torch():
    program = f"""{KERNEL}
import multiprocessing
def child():
    assert torch.equal(ops.farthest_points(points, 5), expected)
    assert torch.ones(10**6).sum() == 10**6
worker = multiprocessing.get_context("fork").Process(target=child, daemon=True)
worker.start(), worker.join(120)
assert worker.exitcode == 0
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_kernels_and_the_cache_need_no_folder_that_can_be_written(tmp_path):
    (file := tmp_path / "file").touch()  # nothing can be made below a file, even by root
    program = f"""
from numba.core import caching
for locator in caching.CacheImpl._locator_classes:
    locator.get_cache_path = lambda self: {str(file / "numba")!r}
{KERNEL}
from pcl_kit.cache import ArrayStore
ArrayStore("test").put({{"a": expected.numpy()}})
"""
    homeless = {"PCL_KIT_CACHE": "", "HOME": str(file / "home"), "XDG_CACHE_HOME": ""}
    subprocess.run([sys.executable, "-c", program], check=True, env=os.environ | homeless)
