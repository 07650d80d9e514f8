"""Timing and memory, for every benchmark."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import torch
from torch.profiler import ProfilerActivity, profile

from pcl_kit.device import device

DEVICE = device()
Work = Callable[[], object]


def seconds(work: Work) -> float:
    wait = partial(torch.cuda.synchronize, DEVICE) if DEVICE.type == "cuda" else lambda: None
    wait()
    start = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - start


def race(ours: Work, usual: Work, repeats: int = 3) -> tuple[float, float]:
    """Median seconds of two forms, timed in turns. Both must have run before."""
    pairs = [
        (statistics.median(seconds(ours) for _ in range(3)), seconds(usual)) for _ in range(repeats)
    ]
    fast, slow = (statistics.median(times) for times in zip(*pairs, strict=True))
    return fast, slow


def peak_megabytes(work: Work) -> float:
    """The most tensor memory that `work` holds at once."""
    if DEVICE.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work()
        return (torch.cuda.max_memory_allocated() - before) / 1e6
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as trace:
        work()
    assert trace.profiler and trace.profiler.kineto_results
    events = [e for e in trace.profiler.kineto_results.events() if e.name() == "[memory]"]
    changes = [e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())]
    return float(torch.tensor([0, *changes]).cumsum(0).max()) / 1e6
