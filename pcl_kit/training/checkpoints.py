"""Tensors in the run cache. Writes are atomic, and a damaged entry counts as missing."""

import time
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from pcl_kit.cache import atomic_path, cache_dir

Tensors = dict[str, Tensor]


def entry_path(name: str, key: str) -> Path:
    return cache_dir() / "runs" / f"{name}-{key}.safetensors"


def write_tensors(path: Path, tensors: Tensors) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(save({k: v.detach().cpu().contiguous() for k, v in tensors.items()}))


def read_entry(path: Path) -> Tensors:
    try:
        return load_file(path)
    except (FileNotFoundError, SafetensorError):
        return {}


def cached(name: str, key: str, compute: Callable[[], Tensors]) -> Tensors:
    """The stored result of `compute`, with the time that it first took under "seconds"."""
    path = entry_path(name, key)
    if not (tensors := read_entry(path)):
        start = time.perf_counter()
        tensors = compute() | {"seconds": torch.tensor(time.perf_counter() - start)}
        write_tensors(path, tensors)
    return tensors


def weights_of(module: nn.Module, prefix: str = "") -> Tensors:
    return {prefix + name: value.cpu() for name, value in module.state_dict().items()}


def under(prefix: str, tensors: Tensors) -> Tensors:
    """The tensors whose names start with `prefix`, without it."""
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


def optimizer_tensors(optimizer: torch.optim.Optimizer, prefix: str) -> Tensors:
    state = optimizer.state_dict()["state"]
    return {f"{prefix}{i}.{name}": value for i in state for name, value in state[i].items()}


def restore_optimizer(optimizer: torch.optim.Optimizer, tensors: Tensors) -> None:
    state: dict[int, Tensors] = {}
    for key, value in tensors.items():
        index, name = key.split(".")
        state.setdefault(int(index), {})[name] = value
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
