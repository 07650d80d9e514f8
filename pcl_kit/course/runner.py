"""Finding, copying and headlessly running the notebooks."""

import ast
import difflib
import json
import os
import re
import shutil
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pcl_kit.course import manifest
from pcl_kit.errors import InputError
from pcl_kit.output import claim

_PACKAGE = Path(__file__).parents[1]
CHECKOUT = None if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent
COURSE = (CHECKOUT or _PACKAGE) / "notebooks"
RESULTS = COURSE.with_name("results")
LAB = [sys.executable, "-m", "jupyterlab"]
LAB += ["--ContentsManager.pre_save_hook=pcl_kit.viz.live.keep_captions"]
_SOURCES = "data", "scenes", "parts", "features", "folder", "pretrain_on"  # these name input
STAGING = "_PCL_KIT_STAGING"  # tells a lesson where to save until it has run to its end


class NotebookError(Exception):
    """A cell failed. The message names the notebook and the cell."""


def find_notebooks(only: Sequence[str] = (), folder: Path = COURSE) -> list[Path]:
    """The course in order, or those of its notebooks that are named in full or by number."""
    notebooks = sorted(folder.glob("[0-9]*.ipynb"))
    names = {name: nb for nb in notebooks for name in (nb.name, nb.stem, nb.stem.split("_")[0])}
    for name in only:
        if Path(name).name not in names:
            raise InputError(
                f"no notebook {name!r}; there are {', '.join(n.stem for n in notebooks)}"
            )
    return sorted({names[Path(name).name] for name in only}) or notebooks


def copy_course(target: Path) -> None:
    """Copy the notebooks that `target` does not have yet."""
    target.mkdir(parents=True, exist_ok=True)
    for notebook in COURSE.glob("*.ipynb"):
        if not os.path.lexists(target / notebook.name):
            shutil.copyfile(notebook, target / notebook.name)


def defaults_of(notebook: Path) -> dict[str, object]:
    """The assignments in the cell tagged `parameters`."""
    cells = json.loads(notebook.read_text("utf-8"))["cells"]
    sources = (c["source"] for c in cells if "parameters" in c["metadata"].get("tags", ()))
    return {
        ast.unparse(line.targets[0]): ast.literal_eval(line.value)
        for source in sources
        for line in ast.parse("".join(source)).body
        if isinstance(line, ast.Assign)
    }


def plan(notebooks: Sequence[Path], given: Mapping[str, str]) -> dict[Path, dict[str, object]]:
    """Each notebook's share of the parameters, in the types of its defaults.

    papermill itself only warns about an unknown name, and reads `false` as a truthy string.
    """
    defaults = {notebook: defaults_of(notebook) for notebook in notebooks}
    known = sorted({name for own in defaults.values() for name in own})
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            hint = f"did you mean {close[0]!r}?" if close else f"they take {', '.join(known)}"
            raise InputError(f"these notebooks have no parameter {name!r}; {hint}")
    return {
        notebook: {
            name: _typed(name, text, own[name]) for name, text in given.items() if name in own
        }
        for notebook, own in defaults.items()
    }


def _typed(name: str, text: str, default: object) -> object:
    try:
        if isinstance(default, bool):
            return {"true": True, "false": False}[text.lower()]
        return type(default)(text)  # type: ignore[call-arg]
    except KeyError, ValueError:
        raise InputError(f"{name} must be of type {type(default).__name__}, not {text!r}") from None


def reproduce(
    only: Sequence[str], settings: Mapping[str, str], out: Path, overwrite: bool = False
) -> Iterator[tuple[Path, float]]:
    """Check everything, then run the notebooks. The same settings may run into `out` again."""
    out = out.expanduser()
    planned = plan(find_notebooks(only), {**settings, "out": str(out)})
    for source in filter(None, map(settings.get, _SOURCES)):
        if not Path(source).expanduser().exists():
            raise InputError(f"{source}: no such file or folder")
    from pcl_kit.training.profiles import get_profile

    get_profile(settings["profile"])
    for notebook, parameters in planned.items():
        earlier = out / "notebooks" / notebook.name
        if earlier.exists() and earlier.samefile(notebook):
            raise InputError(f"{out} holds the course itself: choose another --out")
        if not overwrite:
            manifest.check_own(out, _in_the_way(notebook, out))
            if earlier.exists() and _run_with(earlier) != parameters | {"out": None}:
                raise InputError(f"{earlier} had other settings: add --overwrite to replace it")
    return execute(planned, out, overwrite)


def _in_the_way(notebook: Path, out: Path) -> list[str]:
    """The files in `out` that the notebook would replace: it spells out each name that it saves."""
    cells = json.loads(notebook.read_bytes())["cells"]
    names = set(re.findall(r'"(\w+)"', "".join(line for cell in cells for line in cell["source"])))
    files = [*out.glob("figures/*.png"), *out.glob("tables/*")]
    ours = (f for f in files if f.stem in names and f.suffix in (".png", ".csv", ".md", ".tex"))
    found = [file.relative_to(out).as_posix() for file in ours]
    return [f"notebooks/{notebook.name}", *found]


def _run_with(notebook: Path) -> dict[str, object] | None:
    """The parameters that papermill recorded in a notebook, apart from where it wrote."""
    recorded = json.loads(notebook.read_bytes())["metadata"]["papermill"]["parameters"]
    return recorded | {"out": None}


def execute(
    planned: Mapping[Path, dict[str, object]], out: Path, overwrite: bool = False
) -> Iterator[tuple[Path, float]]:
    """Run each notebook, publish all that it wrote at once, and yield it with its seconds."""
    with claim(out) as output:
        for notebook, parameters in planned.items():
            start, name = time.perf_counter(), f"notebooks/{notebook.name}"
            (output.new / "notebooks").mkdir()
            if trouble := _run(notebook, output.new / name, parameters, output.new):
                evidence, failed = (output.new / name).read_bytes(), f"failed/{notebook.name}"
                shutil.rmtree(output.new)  # what it saved so far must not join older results
                (output.new / "failed").mkdir(parents=True)
                (output.new / failed).write_bytes(evidence)
                manifest.publish(output, overwrite)
                raise NotebookError(f"{out / failed} {trouble}")
            seconds = time.perf_counter() - start
            entry = {"parameters": parameters, "seconds": round(seconds)}
            manifest.record(output.new, "notebooks", notebook.stem, entry)
            manifest.publish(output, overwrite)
            yield out / name, seconds


def _run(notebook: Path, result: Path, parameters: dict[str, object], saves_to: Path) -> str | None:
    """What went wrong, if anything did."""
    import papermill
    from traitlets.config import Config

    # The kernel inherits these. Progress bars stay out of the stored outputs.
    os.environ.update({"PCL_KIT_QUIET": "1", STAGING: str(saves_to.resolve())})
    try:
        papermill.execute_notebook(
            notebook,
            result,
            parameters,
            progress_bar={"desc": notebook.stem, "leave": False, "disable": None},
            request_save_on_cell_execute=False,
            # Jupyter interrupts a kernel before it ends it, which the kernel logs as an error.
            extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
            config=Config({"KernelManager": {"transport_encryption": "auto"}}),
        )
    except papermill.PapermillExecutionError as error:
        return f"failed in cell [{error.exec_count}]: {error.ename}: {error.evalue}"
    except RuntimeError as error:
        return f"stopped, perhaps for lack of memory: {error}"
    finally:
        del os.environ[STAGING]
    return None
