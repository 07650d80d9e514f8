import numpy as np
import pytest

from pcl_kit.errors import InputError
from pcl_kit.files import read_cloud

POINTS = [[665187.522, 2.5, -3], [4, 5.25, 6]]


def read(tmp_path, text):
    path = tmp_path / "scan.CSV"
    path.write_bytes(text.encode())
    return read_cloud(path)


@pytest.mark.parametrize(
    "text",
    [
        "665187.522 2.5 -3\n4 5.25 6",
        "\ufeff2\r\n665187.522 2.5 -3 255\r\n4 5.25 6 255\r\n",
        "1\n665187.522 2.5 -3\n1\n4 5.25 6\n",
        "//X Y Z R\n2\n665187.522 2.5 -3 1\n4 5.25 6 1\n",
        '"Z","name","X","y"\n-3,"a, b",665187.522,2.5\n6,c,4,5.25\n',
        ",x,y,z\n0,665187.522,2.5,-3\n1,4,5.25,6\n",
        "X (m);Y (m);Z (m)\n665187,522;2,5;-3\n4;5,25;6\n",
        "665187,522 2,5 -3\n4 5,25 6\n",
        '"665187,522","2,5",-3\n4,"5,25",6\n',
        "Scan 1 of 3,,\n,,\nx,y,z\nm,m,m\n665187.522,2.5,-3\n,,\n\n4,5.25,6\nTotal,7.75,3\n",
        "# columns: x y z\n665187.522, 2.5, -3\n4, 5.25, 6\n",
        "Point\tNorthing\tEasting\tElevation\nP 1\t2.5\t665187.522\t-3\nP 2\t5.25\t4\t6\n",
        '"U:0","U:1","U:2","Points:0","Points:1","Points:2"\n9,9,9,665187.522,2.5,-3\n9,9,9,4,5.25,6\n',
        "Point ID,Points_0,Points_1,Points_2\n0,665187.522,2.5,-3\n1,4,5.25,6\n",
        "PointNo,North,East,Elev.\n1001,2.5,665187.522,-3\n1002,5.25,4,6\n",
        "vx vy vz pos_x pos_y pos_z\n9 9 9 665187.522 2.5 -3\n9 9 9 4 5.25 6\n",
        "0,1,2\n665187.522,2.5,-3\n4,5.25,6\n",
        ",0,1,2\n0,665187.522,2.5,-3\n1,4,5.25,6\n",
        "Unnamed: 0,0,1,2\n0,665187.522,2.5,-3\n1,4,5.25,6\n",
        '"","V1","V2","V3"\n"1",665187.522,2.5,-3\n"2",4,5.25,6\n',
        '"V1" "V2" "V3"\n"1" 665187.522 2.5 -3\n"2" 4 5.25 6\n',
        "#  POINT3D_ID, X, Y, Z, ERROR, TRACK[] as (IMAGE_ID, POINT2D_IDX)\n# Points: 2\n"
        "5 665187.522 2.5 -3 0.5 1 7\n8 4 5.25 6 0.5 1 7 2 9\n",
        "Scan of chair\n665187.522 2.5 -3\n4 5.25 6\n",
        "# made by my scanner\n665187.522 2.5 -3 9\n4 5.25 6 9\n",
        "# scanned by me\n665187.522 2.5 -3\n4 5.25 6\n",
        "nan nan nan\n665187.522 2.5 -3\n1 inf 1\n4 5.25 6\n",
        "x,y,z\n665187.522,2.5,-3\n1,,2\nNA,1,2\n4,5.25,6\n",
    ],
)
def test_the_same_points_however_they_are_written(tmp_path, text):
    np.testing.assert_array_equal(read(tmp_path, text), POINTS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,234;2,345;3\n4;5;6\n", "'1,234' is ambiguous"),
        ("1,5;2.5;3\n", "'1,5' is ambiguous"),
        ('x,y,z\n"1,234.5",2,3\n', "line 2: '1,234.5' is not a plain number"),
        ("x,y,z\n1,5,2,5,3,5\n", "line 2 has 6 values under 3 names"),
        ("1,2,3\n1,234.5,2,3\n", "line 2 has 4 values, not 3"),
        ("1 5 5 5\n2 6 6 6\n3 7 7 7\n4 9 9 9\n", "may number the rows"),
        ("5\n1 2 3\n4 5 6\n", "declares 5 points but holds 2"),
        ("1 2 3\n4 5", "line 2 is truncated"),
        ("1,2,3\n4,5,", "line 2 is truncated"),
        ("1 2 3 9 9\n4 5 6 9", "line 2 has 4 values, not 5"),
        ("1.000 2.000 3.250\n" * 6 + "1.000 2.000 3.2", "ends within a number"),
        ("1 2\n3 4\n", "line 1 is truncated or lacks x, y and z"),
        ("1 oops 3\n4 5 6\n", "line 1: 'oops'"),
        ("Read me first.\n", "no rows of x, y, z"),
        ("nan nan nan\n", "no finite points"),
        ("1\0 \0002\0", "not text"),
        ("id,vx,vy,vz,a,b,c\n1,2,3,4,5,6,7\n", "cannot tell x, y and z among id, vx"),
        ("id,u,v,w,\n1,2,3,4,5\n", "cannot tell"),
        ("U:0,U:1,U:2\n1,2,3\n", "cannot tell"),
        ("lon lat alt\n8.1 50.2 300\n", "cannot tell"),
        ("# vx vy vz px py pz\n1 2 3 4 5 6\n", "cannot tell"),
        ("x,y,z,x,y,z\n1,2,3,4,5,6\n", "cannot tell"),
        (
            "1001,.5,.5,1,TOPO\n1002,.6,.5,1,TOPO\n1007,.1,.5,1,TREE\n1003,.2,.5,1,TOPO\n",
            "may number",
        ),
        ("0.1 5 5 5\n0.2 6 6 6\n0.3 7 7 7\n0.4 9 9 9\n", "may number the rows"),
        ("0,1,2\n100,101,102\n", "may be a header"),
        ("1,234\t2,345\t3,456\n", "ambiguous"),
    ],
)
def test_doubtful_tables_are_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"scan.CSV: .*{cause}"):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_as_excel_encodes_it(tmp_path, encoding):
    (path := tmp_path / "a.txt").write_text("Höhe\tx\ty\tz\r\n9\t1\t2\t3\r\n", encoding)
    assert read_cloud(path).tolist() == [[1, 2, 3]]


def test_three_decimals_between_semicolons(tmp_path):
    assert read(tmp_path, "x;y;z\n10,637;10,540;1,123\n").tolist() == [[10.637, 10.54, 1.123]]
