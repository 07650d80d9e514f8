import pandas as pd

from pcl_kit.viz.tables import mean_and_spread, write_table


def test_text_stays_text_in_every_format(tmp_path):
    table = pd.DataFrame({"name": ["=1+1", "a|b_<i> & 5%\\"], "value": [-1.5, 2]})
    write_table(table, "data: $x$", tmp_path / "t")
    saved = pd.read_csv(tmp_path / "t.csv")
    assert saved["name"][0] == "'=1+1" and saved["value"][0] == -1.5
    assert r"| a\|b\_\<i\> \& 5%\\ | 2.0 |" in (tmp_path / "t.md").read_text()
    latex = (tmp_path / "t.tex").read_text()
    assert r"\& 5\%\textbackslash{} & 2.0 \\" in latex and r"\caption{data: \$x\$}" in latex


def test_spread_is_shown_only_for_several_seeds():
    assert mean_and_spread([0.5]) == "0.500"
    assert mean_and_spread([0.4, 0.5, 0.6]) == "0.500 ± 0.100"
