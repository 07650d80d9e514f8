"""Progress bars that leave nothing behind."""

import os
import sys
from collections.abc import Iterable


def progress[T](items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Show a bar in a terminal or a live notebook, unless `PCL_KIT_QUIET` is set."""
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    if not watched or os.environ.get("PCL_KIT_QUIET"):
        return items
    from tqdm.auto import tqdm

    return tqdm(items, desc=label, total=total, leave=False, delay=0.5)
