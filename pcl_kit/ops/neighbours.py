"""Nearest neighbours within each cloud."""

import numpy as np
import torch
from numba import njit, prange
from torch import Tensor

from pcl_kit.ops.dispatch import kernel, use_kernels, where

_CPU_TILE = 2**20  # scores held at once: 4 MB stays in cache
_DEVICE_TILE = 2**26
_ROWS_PER_TASK = 64


@torch.no_grad()
def knn(x: Tensor, k: int) -> Tensor:
    """Each point's k nearest points, itself included, in no particular order.

    x (B, N, C) -> int32 indices (B, N, min(k, N)). Distances are never below float32.
    """
    x = x.to(torch.promote_types(x.dtype, torch.float32))
    (batch, n, _), k = x.shape, min(k, x.shape[1])
    x = x - x.mean(1, keepdim=True)  # so that the products below do not cancel
    offset = x.square().sum(-1) / -2  # x_i . x_j - |x_j|^2 / 2 grows as j nears i
    tile = _CPU_TILE if x.is_cpu else _DEVICE_TILE
    rows, clouds = max(1, min(n, tile // n)), max(1, tile // n**2)
    nearest = x.new_empty((batch, n, k), dtype=torch.int32)
    scratch = x.new_empty(min(batch, clouds) * rows * n)
    for b in range(0, batch, clouds):
        group, shift = x[b : b + clouds], offset[b : b + clouds]
        for i in range(0, n, rows):
            queries, out = group[:, i : i + rows], nearest[b : b + clouds, i : i + rows]
            dots = scratch[: queries[..., 0].numel() * n].view(len(group), -1, n)
            torch.bmm(queries, group.mT, out=dots)  # `out` also keeps autocast away
            if use_kernels(x):
                _select_largest(dots, shift, out)
            else:
                out.copy_(dots.add_(shift[:, None]).topk(k, sorted=False).indices)
    return nearest


@kernel
def _select_largest(dots: np.ndarray, offset: np.ndarray, out: np.ndarray) -> None:
    """out (B, R, k): where the k largest of dots (B, R, N) + offset (B, N) are.

    A row is folded into lanes. Its k largest lie in the k lanes with the largest maxima and
    reach the least of those maxima, which leaves few more than k candidates to rank.
    """
    batch, rows, n = dots.shape
    k = out.shape[2]
    lanes = min(n, 32 * (k // 21 + 1))
    tasks = -(-rows // _ROWS_PER_TASK)
    for task in prange(batch * tasks):
        b, first = task // tasks, task % tasks * _ROWS_PER_TASK
        peaks, values = np.empty(lanes, np.float32), np.empty(n + 32, np.float32)
        ranks = np.empty(n + 32, np.int32)
        chosen, places = np.empty(lanes + 1, np.uint32), np.empty(n + 1, np.uint32)
        shift = offset[b]
        for i in range(first, min(rows, first + _ROWS_PER_TASK)):
            row = dots[b, i]
            peaks[:] = -np.inf
            for start in range(0, n, lanes):
                for lane in range(min(lanes, n - start)):
                    j = np.uint64(start + lane)
                    score = row[j] + shift[j]
                    peaks[lane] = where(score > peaks[lane], score, peaks[lane])
            _rank(peaks, lanes, ranks)
            floor, found = np.float32(np.inf), 0
            for lane in range(lanes):
                chosen[np.uint64(found)] = lane
                found += ranks[lane] < k
            for slot in range(found):
                floor = min(floor, peaks[chosen[slot]])
            count = 0
            for slot in range(found):
                for at in range(np.int64(chosen[slot]), n, lanes):
                    j = np.uint64(at)
                    score = row[j] + shift[j]
                    values[np.uint64(count)], places[np.uint64(count)] = score, j
                    count += score >= floor
            _keep_best(values, places, count, ranks, out[b, i])


@njit(inline="always")
def _rank(values: np.ndarray, count: int, ranks: np.ndarray) -> None:
    """ranks[i] = how many of values[:count] exceed values[i]. Branch-free, so it vectorises."""
    width = min(len(values), (count + 31) // 32 * 32)
    ranks[:width] = 0
    for other in range(count):
        value = values[other]
        for i in range(width):
            ranks[i] += np.int32(value > values[i])


@njit(inline="always")
def _keep_best(
    values: np.ndarray, places: np.ndarray, count: int, ranks: np.ndarray, out: np.ndarray
) -> None:
    """Fill out (k,) with the `places` of the k largest of values[:count]."""
    k = len(out)
    if count < k:  # only NaNs do this; they still reach the output, through valid indices
        out[:] = 0
        return
    if count > 4 * k:  # many duplicate points
        out[:] = places[np.argsort(-values[:count], kind="mergesort")[:k]]
        return
    _rank(values, count, ranks)
    kept = 0
    for i in range(count):
        rank = ranks[i]
        ranks[np.uint64(kept)], places[np.uint64(kept)] = rank, places[i]
        kept += rank < k
    while kept > k:  # a tie for the last place
        worst = np.argmax(ranks[:kept])
        kept -= 1
        ranks[worst], places[worst] = ranks[kept], places[kept]
    for slot in range(k):
        out[slot] = places[slot]
