import json

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from pcl_kit.course import runner
from pcl_kit.errors import InputError

COURSE = runner.find_notebooks()


def write_notebook(path, *sources):
    cells = [
        new_code_cell("flag = True\ncount = 1  # a comment", metadata={"tags": ["parameters"]})
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cells += [new_code_cell(source) for source in sources]
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
    return path


def test_parameters_take_the_type_of_their_default(tmp_path):
    notebook = write_notebook(tmp_path / "a.ipynb")
    assert runner.plan([notebook], {"flag": "false", "count": "3"})[notebook] == {
        "flag": False,
        "count": 3,
    }
    for given, message in [
        ({"cuont": "3"}, "did you mean 'count'"),
        ({"count": "1.5"}, "count must be of type int"),
        ({"flag": "maybe"}, "flag must be of type bool"),
    ]:
        with pytest.raises(InputError, match=message):
            runner.plan([notebook], given)


def test_a_failure_names_the_notebook_and_cell(tmp_path):
    notebook = write_notebook(tmp_path / "a.ipynb", "x = 1", "x / count")
    with pytest.raises(runner.NotebookError, match=r"a.ipynb failed in cell \[4\]: ZeroDivision"):
        list(runner.execute({notebook: {"count": 0}}, tmp_path / "out"))


def test_reproduce_writes_results_and_keeps_them_from_other_settings(tmp_path):
    settings = {"data": "", "profile": "quick"}
    ((notebook, _),) = runner.reproduce(["01"], settings, tmp_path)
    assert notebook == tmp_path / "notebooks" / "01_data_balancing.ipynb"
    assert "Shapes,800,4350,14890" in (tmp_path / "tables" / "table1.csv").read_text()
    assert (tmp_path / "figures" / "class_sizes.png").stat().st_size > 1000
    runner.reproduce(["01"], settings, tmp_path)
    with pytest.raises(InputError, match="--overwrite"):
        runner.reproduce(["01"], settings | {"seed": "1"}, tmp_path)


def test_copying_the_course_overwrites_nothing(tmp_path):
    (mine := tmp_path / COURSE[0].name).write_text("my notes")
    runner.copy_course(tmp_path)
    assert mine.read_text() == "my notes"
    assert len(list(tmp_path.iterdir())) == len(COURSE)


@pytest.mark.parametrize("notebook", COURSE, ids=lambda path: path.stem)
def test_stored_notebooks_are_small_complete_and_clean(notebook):
    assert notebook.stat().st_size < 1e6
    assert runner.defaults_of(notebook)["profile"] == "quick"
    cells = [c for c in json.loads(notebook.read_bytes())["cells"] if c["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert not [o for cell in cells for o in cell["outputs"] if o.get("name") == "stderr"]
