"""The k largest of each row of scores."""

import numpy as np
from numba import njit, prange
from numba.cpython.unsafe.numbers import trailing_zeros

from pcl_kit.ops.cpu.launch import kernel
from pcl_kit.ops.cpu.simd import LANES, at_least, if_greater, least, load, maximum, splat, store

_ROWS_PER_TASK = 64


@kernel
def select_largest(dots: np.ndarray, offset: np.ndarray, out: np.ndarray) -> None:
    """out (B, R, k): where the k largest of dots (B, R, N) + offset (B, N) are.

    A row is folded into at least k strided maxima. The k-th largest of those is a floor that
    few more than k scores reach, and only they are ranked.
    """
    batch, rows, n = dots.shape
    k = out.shape[2]
    fold, tasks = min(n, LANES * (k // 18 + 1)), -(-rows // _ROWS_PER_TASK)
    for task in prange(batch * tasks):
        b, first = task // tasks, task % tasks * _ROWS_PER_TASK
        scores, ranks = np.zeros(n, np.float32), np.zeros(n, np.float32)
        places = np.zeros(n, np.int32)
        for i in range(first, min(rows, first + _ROWS_PER_TASK)):
            for start in range(0, fold, LANES):
                peak = splat(-np.inf)
                for j in range(start, n, fold):
                    peak = maximum(load(dots, (b, i, j)) + load(offset, (b, j)), peak)
                store(scores, (start,), peak)
            _rank(scores, fold, ranks)
            floor = np.float32(np.inf)
            for start in range(0, fold, LANES):
                top, rank = load(scores, (start,)), load(ranks, (start,))
                floor = min(floor, least(if_greater(splat(k), rank, top, splat(np.inf))))
            count = np.uint64(0)
            for start in range(0, n, LANES):
                hits = at_least(load(dots, (b, i, start)) + load(offset, (b, start)), splat(floor))
                while hits:
                    at = np.uint64(start + trailing_zeros(hits))
                    scores[count], places[count] = dots[b, i, at] + offset[b, at], at
                    count, hits = count + np.uint64(1), hits & (hits - 1)
            if count < k or floor == -np.inf:  # NaN input; it reaches the output all the same
                for slot in range(k):
                    places[slot] = 0
            elif count > k:
                _keep_best(scores, places, np.int64(count), ranks, k)
            for slot in range(k):
                out[b, i, slot] = places[slot]


@njit(inline="always")
def _rank(scores: np.ndarray, count: int, ranks: np.ndarray) -> None:
    """ranks[i] = how many of scores[:count] exceed scores[i]."""
    for start in range(0, count, LANES):
        block, above = load(scores, (start,)), splat(0)
        for other in range(count):
            above = above + if_greater(splat(scores[other]), block, splat(1), splat(0))
        store(ranks, (start,), above)


@njit(inline="always")
def _keep_best(
    scores: np.ndarray, places: np.ndarray, count: int, ranks: np.ndarray, k: int
) -> None:
    """Move the places of the k largest of scores[:count] to the front."""
    _rank(scores, count, ranks)
    kept = 0
    for i in range(count):
        rank, to = ranks[i], np.uint64(kept)
        ranks[to], places[to] = rank, places[i]
        kept += rank < k
    if kept > k:  # several are tied for the last place
        last = np.float32(0)
        for i in range(kept):
            last = max(last, ranks[i])
        for i in range(kept - 1, -1, -1):
            if kept > k and ranks[i] == last:
                kept -= 1
                places[i] = places[kept]
