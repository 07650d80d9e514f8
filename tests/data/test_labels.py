import pytest

from pcl_kit.data.collection import Shapes
from pcl_kit.data.labels import label_by_folder, label_by_table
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
        ("loose.off,cup\nloose,vase\n", "labels 'loose' as both 'cup' and 'vase'"),
    ],
)
def test_unusable_tables(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"labels.csv: {cause}"):
        labelled(tmp_path, text)
