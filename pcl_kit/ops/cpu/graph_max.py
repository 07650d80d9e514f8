"""The max and the sums over a point's edges, and their gradient."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from pcl_kit.ops.cpu.launch import kernel
from pcl_kit.ops.cpu.simd import (
    LANES,
    add_to,
    if_equal,
    if_greater,
    load,
    maximum,
    splat,
    store,
)


class EdgeMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, ab: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor]:
        peak = ab.new_empty(*ab.shape[:2], ab.shape[2] // 2)
        winner = torch.empty_like(peak)
        sums = ab.new_empty(len(ab), 2, peak.shape[2])
        _max_and_sums(ab, neighbours, peak, winner, sums)
        ctx.save_for_backward(ab, neighbours, winner)
        return peak, sums.sum(0, dtype=torch.float64)

    @staticmethod
    def backward(ctx: Any, d_peak: Tensor, d_sums: Tensor) -> tuple[Tensor, None]:
        ab, neighbours, winner = ctx.saved_tensors
        d_ab = torch.empty_like(ab)
        _spread_gradient(ab, neighbours, winner, d_peak, d_sums.float(), d_ab)
        return d_ab, None


@kernel
def max_only(ab: np.ndarray, neighbours: np.ndarray, peak: np.ndarray) -> None:
    batch, n, width = peak.shape
    for cloud in prange(batch):
        for i in range(n):
            for c in range(0, width, LANES):
                best = splat(-np.inf)
                for slot in range(neighbours.shape[2]):
                    best = maximum(load(ab, (cloud, neighbours[cloud, i, slot], c)), best)
                store(peak, (cloud, i, c), best + load(ab, (cloud, i, width + c)))


@kernel
def _max_and_sums(
    ab: np.ndarray, neighbours: np.ndarray, peak: np.ndarray, winner: np.ndarray, sums: np.ndarray
) -> None:
    """Also the winning neighbour of each max, and sums (B, 2, C) of the edges and their squares."""
    batch, n, width = peak.shape
    k = neighbours.shape[2]
    for cloud in prange(batch):
        degree = np.zeros(n, np.float32)
        for i in range(n):
            for slot in range(k):
                degree[neighbours[cloud, i, slot]] += 1
        sums[cloud] = 0
        for i in range(n):
            for c in range(0, width, LANES):
                best, source, around = splat(-np.inf), splat(0), splat(0)
                for slot in range(k):
                    j = neighbours[cloud, i, slot]
                    a = load(ab, (cloud, j, c))
                    source = if_greater(a, best, splat(j), source)
                    best, around = maximum(a, best), around + a
                a, b = load(ab, (cloud, i, c)), load(ab, (cloud, i, width + c))
                store(peak, (cloud, i, c), best + b)
                store(winner, (cloud, i, c), source)
                edges = around + splat(k) * b
                squares = splat(degree[i]) * a * a + b * (around + edges)
                add_to(sums, (cloud, 0, c), edges)
                add_to(sums, (cloud, 1, c), squares)


@kernel
def _spread_gradient(
    ab: np.ndarray,
    neighbours: np.ndarray,
    winner: np.ndarray,
    d_peak: np.ndarray,
    d_sums: np.ndarray,
    d_ab: np.ndarray,
) -> None:
    """Edge e gets d_sums[0] + 2 e d_sums[1], plus d_peak where it won; a_j and b_i share that."""
    batch, n, width = d_peak.shape
    for cloud in prange(batch):
        for c in range(0, width, LANES):
            # One block of channels at a time, packed, so that the scattered rows stay in cache.
            a, d_a = np.empty((n, LANES), np.float32), np.zeros((n, LANES), np.float32)
            linear = splat(2) * load(d_sums, (1, c))
            for j in range(n):
                store(a, (j, 0), linear * load(ab, (cloud, j, c)))
            for i in range(n):
                base = load(d_sums, (0, c)) + linear * load(ab, (cloud, i, width + c))
                source, won = load(winner, (cloud, i, c)), load(d_peak, (cloud, i, c))
                d_b = splat(0)
                for slot in range(neighbours.shape[2]):
                    j = neighbours[cloud, i, slot]
                    d_edge = base + load(a, (j, 0)) + if_equal(source, splat(j), won, splat(0))
                    add_to(d_a, (j, 0), d_edge)
                    d_b = d_b + d_edge
                store(d_ab, (cloud, i, width + c), d_b)
            for j in range(n):
                store(d_ab, (cloud, j, c), load(d_a, (j, 0)))
