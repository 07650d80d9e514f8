"""Progress bars that leave nothing behind."""

import os
import sys
from collections.abc import Iterable
from typing import Any


def progress[T](items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Show a bar in a terminal or a live notebook, unless `PCL_KIT_QUIET` is set."""
    ipython = sys.modules.get("IPython")
    in_notebook = ipython and hasattr(ipython.get_ipython(), "kernel")
    if not (in_notebook or sys.stderr.isatty()) or os.environ.get("PCL_KIT_QUIET"):
        return items
    from tqdm import tqdm

    file = _CellOutput() if in_notebook else None
    return tqdm(items, desc=label, total=total, leave=False, delay=0.5, file=file)


class _CellOutput:
    """One line of text under a cell, rewritten in place. A widget would not survive saving."""

    encoding = "utf-8"
    handle: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        line = {"text/plain": text.strip()} if text.strip() else {}
        if self.handle:
            self.handle.update(line, raw=True)
        elif line:
            self.handle = display(line, raw=True, display_id=True)
