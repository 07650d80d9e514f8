"""Copy the course to a folder, with each exercise's solution as a last cell for nbval to run."""

import re
import sys
from pathlib import Path

import nbformat

from pcl_kit.course.runner import find_notebooks

STRICT = """
def check(*arguments, lenient=check):
    assert lenient(*arguments)
    return True
"""

for path in find_notebooks():
    notebook = nbformat.read(path, as_version=4)
    folded = [cell.source for cell in notebook.cells if "<summary>Solution" in cell.source]
    solutions = [re.search(r"```python\n(.*?)```", text, re.DOTALL)[1] for text in folded]
    assert len(solutions) >= 2 and all("check(" in code for code in solutions), path.name
    notebook.cells += map(nbformat.v4.new_code_cell, [STRICT, *solutions])
    nbformat.write(notebook, Path(sys.argv[1], path.name))
