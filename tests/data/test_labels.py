import pytest

from pcl_kit.data.collection import Shapes
from pcl_kit.data.labels import label_by_folder, label_by_table, read_corrections
from pcl_kit.errors import InputError

SHAPES = Shapes([], ["vases/a.off", "cups/old/a.off", "cups/é.off", "loose.off"])


def labelled(tmp_path, text):
    path = tmp_path / "labels.csv"
    path.write_bytes(text.encode())
    return label_by_table(SHAPES, path)


def test_first_subfolder_is_the_class():
    shapes = label_by_folder(SHAPES)
    assert shapes.classes == ["cups", "vases"] and shapes.labels.tolist() == [1, 0, 0, -1]
    with pytest.raises(InputError, match="one subfolder per class"):
        label_by_folder(Shapes([], ["a.off"]))


@pytest.mark.parametrize(
    "text",
    [
        "vases/a.off,vase\ncups/é.off,cup\n",
        "\ufeffMy shapes;\r\n;\r\nLabel;ID\r\nvase;vases\\a.off\r\ncup;cups\\é.off\r\n",
        '"id", "note", "class"\n"./vases/a", "tall; thin", "vase"\ne\u0301.off,,cup\nloose,,\n',
        "object_id,split,class\nvases/a,train,vase\né,test,cup\n",
        ",scan,species\n0,vases/a,vase\n1,é,cup\n",
        "name,file,label\nBig,vases/a,vase\nSmall,é,cup\n",
        "file\tlabel\nvases/a.off\tvase\né\tcup\ncups/é\tCUP\na.off\tfits two\ngone.off\tbowl\n",
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, text):
    shapes = labelled(tmp_path, text)
    assert shapes.classes == ["cup", "vase"] and shapes.labels.tolist() == [1, -1, 0, -1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,label\nother.off,cup\n", "no row matches a shape; expected rows like 'vases/a.off,"),
        ("scan,split,species\nloose,train,cup\n", "cannot tell which column"),
        ("loose.off,cup\nloose,vase\n", "labels 'loose' as both 'cup' and 'vase'"),
    ],
)
def test_unusable_tables(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"labels.csv: {cause}"):
        labelled(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_text_as_excel_encodes_it(tmp_path, encoding):
    (path := tmp_path / "labels.txt").write_text("id\tlabel\né\tFöhre\nloose\tLärche\n", encoding)
    shapes = label_by_table(SHAPES, path)
    assert shapes.classes == ["Föhre", "Lärche"] and shapes.labels.tolist() == [-1, -1, 0, 1]


def test_corrections_may_have_a_title_above_their_headings(tmp_path):
    (file := tmp_path / "a.csv").write_text("sep=;\nMy names;;\n\nID;Name\nb.ply;chair\n")
    assert read_corrections(file, ["a.ply", "b.ply"]) == {1: "chair"}
