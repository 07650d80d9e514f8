"""Copy the course to a folder, with each exercise's solution as a last cell for nbval to run."""

import re
import sys
from pathlib import Path

import nbformat

from pcl_kit.course.runner import find_notebooks

for path in find_notebooks():
    notebook = nbformat.read(path, as_version=4)
    solutions = re.findall(r"```python\n(.*?)```", notebook.cells[-1].source, re.DOTALL)
    assert solutions, f"{path.name} does not end with solved exercises"
    notebook.cells += map(nbformat.v4.new_code_cell, solutions)
    nbformat.write(notebook, Path(sys.argv[1], path.name))
