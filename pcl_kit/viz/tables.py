"""Tables as CSV, Markdown and LaTeX, in which text stays text."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from pcl_kit.output import atomic_path

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    "λ": r"$\lambda$",
}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
_LATEX |= {"*": "{*}"} | {mark: "\\" + mark for mark in "&%$#_{}"}


def mean_and_spread(values: Iterable[float], digits: int = 3) -> str:
    """The mean, with the standard deviation if there are several values."""
    numbers = np.fromiter(values, float)
    spread = f" ± {numbers.std(ddof=1):.{digits}f}" if len(numbers) > 1 else ""
    return f"{numbers.mean():.{digits}f}{spread}"


def as_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: object) -> object:
        runs = isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell)
        return f"'{cell}" if runs else cell

    return table.map(inert).to_csv(index=False)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(as_csv(table), "utf-8", newline="")


def write_table(table: pd.DataFrame, caption: str, stem: Path) -> None:
    """Write `stem` with the endings .csv, .md and .tex. The caption is a column in the CSV."""
    write_csv(table.assign(Run=caption), stem.with_suffix(".csv"))
    cells = [
        [" ".join(str(cell).split()) for cell in row] for row in [table.columns, *table.values]
    ]

    head, *body = (" | ".join(map(_markdown, row)) for row in cells)
    lines = [f"| {row} |" for row in (head, " | ".join(["---"] * table.shape[1]), *body)]
    _write_lines(stem.with_suffix(".md"), [*lines, "", _markdown(caption), ""])

    head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in cells)
    lines = [r"\begin{table}", rf"\caption{{{_latex(caption)}}}"]
    lines += [rf"\begin{{tabular}}{{{'l' * table.shape[1]}}}", r"\hline", head, r"\hline", *body]
    lines += [r"\hline", r"\end{tabular}", r"\end{table}", ""]
    _write_lines(stem.with_suffix(".tex"), lines)


def _write_lines(path: Path, lines: list[str]) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text("\n".join(lines), "utf-8")


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&])", r"\\\1", text)


def _latex(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))
