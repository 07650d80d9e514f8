"""A stand-in for a GPU, made of CPU memory.

Like CUDA, it refuses mixed tensors, generators of another device and `.numpy()`, and it takes the
plain torch path of every operation. It also counts the memory that it holds, and each time that
the host would have to wait for it. torch cannot forget a device, so use a process of its own.
"""

import os
import weakref
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import (
    _DummyBackendModule,
    _setup_privateuseone_for_python_backend,
)

NAME = "standin"
aten = torch.ops.aten
_FACTORIES = [aten.empty.memory_format, aten.empty_strided.default, aten.eye.default]
_FACTORIES += [aten.arange.default, aten.arange.start, aten.arange.start_step]
_COPIES = (aten.copy_, aten._to_copy)
_INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
_ANSWERS = (aten._local_scalar_dense, aten.equal, aten.nonzero, aten.bincount, aten._unique2)


@dataclass
class Meter:
    held: int = 0  # bytes
    peak: int = 0
    waits: int = 0


METER = Meter()
_counted: set[int] = set()


class OnDevice(Tensor):
    backing: Tensor

    @staticmethod
    def __new__(cls, backing: Tensor) -> OnDevice:
        layout = backing.shape, backing.stride(), backing.storage_offset()
        place = torch.device(NAME, 0)
        outer = Tensor._make_wrapper_subclass(cls, *layout, dtype=backing.dtype, device=place)
        outer.backing = backing
        _count(backing.untyped_storage())
        return outer

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @classmethod
    def __torch_dispatch__(cls, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        return _run(op, *args, **(kwargs or {}))

    def tolist(self) -> Any:
        return self.cpu().tolist()

    def __deepcopy__(self, memo: Any) -> Tensor:
        twin = self.detach().clone().requires_grad_(self.requires_grad)
        twin.__dict__.update({k: v for k, v in vars(self).items() if k != "backing"})
        return twin

    def __repr__(self) -> str:  # type: ignore[override]
        return f"OnDevice({self.backing})"


class Generator(torch.Generator):
    """torch has no generators for such a device, so this is a CPU one with a label."""

    def __new__(cls, device: Any = "cpu") -> Generator:
        generator = super().__new__(cls)
        generator.label = torch.device(device)
        return generator

    def __init__(self, device: Any = "cpu") -> None:
        pass

    label: torch.device
    device = property(lambda self: self.label)  # type: ignore[assignment]


def _count(storage: torch.UntypedStorage) -> None:
    def release(key: int, size: int) -> None:
        _counted.remove(key)
        METER.held -= size

    if id(storage) not in _counted:
        _counted.add(id(storage))
        METER.held += storage.nbytes()
        METER.peak = max(METER.peak, METER.held)
        weakref.finalize(storage, release, id(storage), storage.nbytes())


def _check(op: Any, args: Any, kwargs: Any) -> None:
    """As on CUDA, only copies, indices and single numbers may come from the CPU."""
    if op.overloadpacket in _INDEXING and isinstance(args[0], OnDevice):
        METER.waits += any(i is not None and i.dtype == torch.bool for i in args[1])
        args = args[0], args[2:]
    for value in tree_leaves((args, kwargs)):
        if isinstance(value, Tensor) and not isinstance(value, OnDevice) and value.ndim:
            raise RuntimeError(f"{op} got tensors on two devices, {NAME} and cpu")


def _run(op: Any, *args: Any, **kwargs: Any) -> Any:
    if op.overloadpacket not in _COPIES:
        _check(op, args, kwargs)
    leaves_device = kwargs.get("device") is not None and kwargs["device"].type == "cpu"
    fills_host = op.overloadpacket == aten.copy_ and not isinstance(args[0], OnDevice)
    METER.waits += leaves_device or fills_host or op.overloadpacket in _ANSWERS
    if kwargs.get("device") is not None:
        kwargs["device"] = torch.device("cpu")

    given = {
        id(t.backing) if isinstance(t, OnDevice) else id(t): t for t in tree_leaves((args, kwargs))
    }
    args, kwargs = tree_map_only(OnDevice, lambda tensor: tensor.backing, (args, kwargs))
    result = op(*args, **kwargs)
    if leaves_device:
        return result

    def wrap(backing: Tensor) -> Tensor:
        outer = given.get(id(backing))
        return outer if outer is not None and outer.shape == backing.shape else OnDevice(backing)

    return tree_map_only(Tensor, wrap, result)


class _MatchingGenerators(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, generator = func(*args, **(kwargs or {})), (kwargs or {}).get("generator")
        if generator is not None and generator.device.type != result.device.type:
            raise RuntimeError(f"a generator of {generator.device} drew for {result.device}")
        return result


def _copy_from(source: Tensor, target: Tensor, non_blocking: bool = False) -> Tensor:
    return _run(aten.copy_.default, target, source)


class _Backend(_DummyBackendModule):
    def get_amp_supported_dtype(self) -> list[torch.dtype]:
        return [torch.bfloat16, torch.float16]


_library = torch.library.Library("aten", "IMPL")


def install() -> None:
    """Make the stand-in pcl-kit's device, for the rest of this process."""
    _setup_privateuseone_for_python_backend(NAME, _Backend())
    for op in _FACTORIES:
        _library.impl(op, partial(_run, op), "PrivateUse1")
    _library.impl("_copy_from", _copy_from, "PrivateUse1")
    _MatchingGenerators().__enter__()
    torch.autograd.set_multithreading_enabled(False)  # the device's own thread may abort at exit
    torch.Generator = Generator  # type: ignore[misc]
    os.environ["PCL_KIT_DEVICE"] = NAME
