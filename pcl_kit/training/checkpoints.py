"""Tensors in the run cache. Writes are atomic, and a damaged entry counts as missing."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from pcl_kit.cache import entry_path, make_room
from pcl_kit.device import device
from pcl_kit.fingerprints import fingerprint
from pcl_kit.output import atomic_path

Tensors = dict[str, Tensor]
CHECKPOINT_SECONDS = 30.0


def serialised(tensors: Tensors) -> bytes:
    return save({name: value.detach().cpu().contiguous() for name, value in tensors.items()})


def path_for(name: str, *inputs: Any) -> Path:
    """The entry for these code and values on this type of device."""
    return entry_path(name, fingerprint(device().type, *inputs))


def write_entry(path: Path, tensors: Tensors) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(serialised(tensors))
    make_room(path)


def read_entry(path: Path) -> Tensors:
    """The file is not mapped into memory, since Windows could then not replace it."""
    try:
        tensors = load(path.read_bytes())
    except FileNotFoundError, SafetensorError:
        return {}
    with suppress(OSError):
        os.utime(path)  # marks it as recently used
    return tensors


def cached(name: str, function: Callable[..., Tensors], *arguments: Any) -> Tensors:
    """`function(*arguments)`, stored, with the time that it first took under "seconds"."""
    path = path_for(name, function, arguments)
    if not (tensors := read_entry(path)):
        start = time.perf_counter()
        tensors = function(*arguments) | {"seconds": torch.tensor(time.perf_counter() - start)}
        write_entry(path, tensors)
    return tensors


def is_due(last_saved: float) -> bool:
    return time.perf_counter() - last_saved > CHECKPOINT_SECONDS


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
