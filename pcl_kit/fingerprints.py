"""A hash of values, and of all the code that they can reach.

Code is taken from the running program, not from files. So a function that a notebook cell has
replaced counts, and comments, docstrings and code that is never reached do not.
"""

import dis
import hashlib
import inspect
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property, partial
from importlib import import_module, metadata
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

# They decide where and when a result is computed, never what it is.
_PLUMBING = {
    f"pcl_kit.{name}"
    for name in ("cache", "fingerprints", "progress", "ops.cpu.launch", "training.checkpoints")
}
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "PIL": "pillow", "bs4": "beautifulsoup4"}


def fingerprint(*values: Any) -> str:
    """24 hex digits for arrays, tensors, settings, networks and functions, in any process."""
    walk = _Walk()
    walk.add(values)
    return walk.digest.hexdigest()[:24]


class _Walk:
    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        # By id: its place, and the value. Code stays for good, other values until they are left.
        self.entered: dict[int, tuple[int, Any]] = {}

    def note(self, *facts: object) -> None:
        self.digest.update(repr(facts).encode())

    def add(self, value: Any) -> None:
        if value is None or isinstance(value, str | bytes | int | float | np.generic):
            return self.note(value)
        if id(value) in self.entered:
            return self.note("again", self.entered[id(value)][0])
        self.entered[id(value)] = len(self.entered), value
        for part in self.parts(value):
            self.add(part)
        self.note("end")
        if not isinstance(value, FunctionType | type):
            del self.entered[id(value)]

    def parts(self, value: Any) -> Iterator[Any]:
        torch = sys.modules.get("torch")  # reading files does without it
        if torch and isinstance(value, torch.Tensor):
            yield from (str(value.dtype), value.requires_grad, tuple(value.shape))
            yield value.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy()
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self.note(value.dtype.str, value.shape)
            self.digest.update(np.ascontiguousarray(value).ravel().view(np.uint8).data)
        elif isinstance(value, list | tuple | np.ndarray):
            yield from value
        elif isinstance(value, Mapping):
            yield from value.items()
        elif isinstance(value, set | frozenset):
            yield from sorted(map(fingerprint, value))
        elif isinstance(value, ModuleType):
            yield from (value.__name__, _version(value.__name__))
        elif isinstance(value, type):
            yield from _class_parts(value)
        elif isinstance(value, FunctionType):
            yield from _function_parts(value)
        elif isinstance(value, MethodType):
            yield from (value.__func__, value.__self__)
        elif isinstance(value, partial):
            yield from (value.func, value.args, value.keywords)
        elif isinstance(value, property | cached_property):
            yield value.fget if isinstance(value, property) else value.func
        elif hasattr(value, "__wrapped__"):
            yield value.__wrapped__
        elif _is_open(type(value).__module__) or (torch and isinstance(value, torch.nn.Module)):
            yield from (type(value), _state(value))
        else:
            yield re.sub(r"0x[0-9a-fA-F]+", "", repr(value))


def _state(value: Any) -> dict[str, Any]:
    """An object's attributes, without those that it derives and remembers."""
    return {
        name: attribute
        for name, attribute in getattr(value, "__dict__", {}).items()
        if not isinstance(getattr(type(value), name, None), cached_property)
    }


def _class_parts(kind: type) -> Iterator[Any]:
    yield from (kind.__qualname__, _version(kind.__module__))
    if _is_open(kind.__module__):
        yield kind.__bases__
        for name, member in sorted(vars(kind).items()):
            is_method = isinstance(member, FunctionType) and not name.startswith("__annotate")
            if is_method or not name.startswith(("__", "_backward_cls")):
                yield name, member


def _function_parts(function: FunctionType) -> Iterator[Any]:
    yield getattr(function, "__wrapped__", None)
    if not _is_open(home := function.__globals__.get("__name__", "__main__")):
        yield from (function.__qualname__, _version(home))
        return
    steps, loaded, imported, names = _disassemble(function.__code__)
    used = [function.__globals__.get(name) for name in loaded]
    used += [import_module(name) for name in imported if name.startswith("pcl_kit")]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            used.append(cell.cell_contents)
    for value in used:  # the list grows, by what is looked up in modules
        if isinstance(value, ModuleType) and _is_open(value.__name__):
            members = (vars(value)[name] for name in names if name in vars(value))
            used += [member for member in members if not any(member is u for u in used)]
    yield from (steps, function.__defaults__, function.__kwdefaults__, used)
    yield [_version(name) for name in imported]


@cache
def _disassemble(code: CodeType) -> tuple[str, list[str], list[str], list[str]]:
    """Its steps; the globals and modules that it loads; all its names. Inner functions count."""
    steps: list[Any] = [code.co_varnames, code.co_exceptiontable]
    loaded: set[str] = set()
    imported: set[str] = set()
    names = set(code.co_names)
    for step in dis.get_instructions(code):
        if inspect.iscode(argument := step.argval):
            argument, *inner = _disassemble(argument)
            for own, more in zip((loaded, imported, names), inner, strict=True):
                own.update(more)
        elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            loaded.add(argument)
        elif step.opname == "IMPORT_NAME":
            imported.add(argument)
        steps.append((step.opname, argument))
    return fingerprint(steps), sorted(loaded), sorted(imported), sorted(names)


def _is_open(module: str) -> bool:
    """Whether to look into a module's code: ours and the user's, but no library's."""
    return module not in _PLUMBING and _version(module) is None


@cache
def _version(module: str) -> str | None:
    """A library's version stands for its code. The kit and the user's own code have none."""
    top = module.partition(".")[0]
    if top in ("pcl_kit", "__main__"):
        return None
    if top in sys.stdlib_module_names:
        return "python"
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(_DISTRIBUTIONS.get(top, top))
    return "" if "-packages" in (getattr(sys.modules.get(top), "__file__", None) or "") else None
