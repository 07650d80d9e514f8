import json

import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from pcl_kit.course import runner
from pcl_kit.course.lesson import Lesson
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
    assert b"ZeroDivision" in (tmp_path / "out" / "failed" / "a.ipynb").read_bytes()


def test_a_failed_notebook_leaves_earlier_results_whole(tmp_path):
    save = f"""
import pandas
from pcl_kit.course.lesson import Lesson
Lesson(out={str(tmp_path / "out")!r}).table(pandas.DataFrame({{"count": [count]}}), "t", "")
"""
    notebook = write_notebook(tmp_path / "a.ipynb", save, "1 / count")
    list(runner.execute({notebook: {"count": 7}}, tmp_path / "out"))
    with pytest.raises(runner.NotebookError):
        list(runner.execute({notebook: {"count": 0}}, tmp_path / "out", overwrite=True))
    assert "| 7 |" in (tmp_path / "out" / "tables" / "t.md").read_text()


@pytest.mark.parametrize(
    "name",
    [
        "tables/table1.tex",
        "figures/class_sizes.png",
        "manifest.json",
        "notebooks/" + COURSE[1].name,
    ],
)
def test_reproduce_refuses_a_users_file_before_it_runs(name, tmp_path):
    (mine := tmp_path / name).parent.mkdir(exist_ok=True)
    mine.write_text('{"title": "mine"}')
    with pytest.raises(InputError, match=f"{mine.name}.*--overwrite"):
        runner.reproduce(["01"], {"profile": "quick"}, tmp_path)


def test_a_lesson_by_itself_replaces_only_its_own_files(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    lesson, table = Lesson(out="~/out"), pd.DataFrame({"a": [1]})
    earlier = {"format_version": 1, "tables": {"old": {"method": "kept"}}}
    (tmp_path / "out").mkdir()
    (manifest := tmp_path / "out" / "manifest.json").write_text(json.dumps(earlier))
    for _ in range(2):
        lesson.table(table, "t", "")
    assert list(json.loads(manifest.read_text())["tables"]) == ["old", "t"]
    (mine := tmp_path / "out" / "tables" / "t.tex").write_text("mine")
    with pytest.raises(InputError, match="t.tex is not as"):
        lesson.table(table, "t", "")
    assert mine.read_text() == "mine"


def test_reproduce_writes_results_and_keeps_them_from_other_settings(tmp_path):
    settings = {"data": "", "profile": "quick"}
    ((notebook, _),) = runner.reproduce(["01"], settings, tmp_path)
    assert notebook == tmp_path / "notebooks" / "01_data_balancing.ipynb"
    assert "Shapes,800,4350,14890" in (tmp_path / "tables" / "table1.csv").read_text()
    assert (tmp_path / "figures" / "class_sizes.png").stat().st_size > 1000
    runner.reproduce(["01"], settings, tmp_path)
    with pytest.raises(InputError, match="--overwrite"):
        runner.reproduce(["01"], settings | {"seed": "1"}, tmp_path)
    notebook.write_text(notebook.read_text("utf-8").replace("Takeaways", "My notes"), "utf-8")
    with pytest.raises(InputError, match="01_data_balancing.ipynb is not as"):
        runner.reproduce(["01"], settings, tmp_path)


def test_copying_the_course_overwrites_nothing(tmp_path):
    (mine := tmp_path / COURSE[0].name).write_text("my notes")
    runner.copy_course(tmp_path)
    assert mine.read_text() == "my notes"
    assert len(list(tmp_path.iterdir())) == len(COURSE) + 1  # and the glossary


@pytest.mark.parametrize("notebook", COURSE, ids=lambda path: path.stem)
def test_stored_notebooks_are_small_complete_and_clean(notebook):
    assert notebook.stat().st_size < 1e6
    assert runner.defaults_of(notebook)["profile"] == "quick"
    cells = [c for c in json.loads(notebook.read_bytes())["cells"] if c["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert not [o for cell in cells for o in cell["outputs"] if o.get("name") == "stderr"]
