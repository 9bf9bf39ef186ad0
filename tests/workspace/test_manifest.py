import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tilewatch.dataset.manifest import Row, append_row, read_manifest, write_manifest
from tilewatch.errors import DataError

HEADER = "file,part,label,defect_type,elevation,azimuth,level\n"
CLEAN = HEADER + "a/1.png,Pièce 1,good,,45,90,0.7\na/2.png,P2,defective,scratch,30,270,1\n"
ROWS = [
    Row("a/1.png", "Pièce 1", False, None, 45, 90, 0.7),
    Row("a/2.png", "P2", True, "scratch", 30, 270, 1),
]


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "manifest.csv"
    path.write_bytes(text.encode(encoding))
    return read_manifest(path)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("0.7", "0,7"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "Capture, line 1\n\n" + CLEAN.replace("\n", "\n,,,,,,\n\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN + HEADER,
        CLEAN.replace("a/", "a\\").replace("good,", "OK,none").replace("defective", "Not OK"),
        CLEAN.replace("45", "45°").replace("270", "-90").replace("0.7", "70%"),
        CLEAN.replace(
            HEADER, "File Name,Physical part,LABEL,Defect Type,Elevation (°),Azimuth [deg],Level\n"
        ),
        "Notes,level,label,file,part,azimuth,elevation,type\n"
        '"two\nlines",0.7,good,a/1.png,Pièce 1,90,45\n,1,NG,a/2.png,P2,270,30,scratch',
    ],
)
def test_files_as_spreadsheets_save_them_read_the_same(tmp_path, text):
    assert read(tmp_path, text) == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header row"),
        (CLEAN.replace("good", ""), "line 2: the label '' is neither"),
        (CLEAN.replace("good", "good?"), "line 2: the label"),
        (CLEAN.replace("good,", "good,dent"), "line 2: a good frame has the defect type"),
        (CLEAN.replace("a/2", "a/1"), "line 3: a/1.png is already on line 2"),
        (CLEAN.replace("0.7", "0,7"), "line 2: more cells than headings"),
        (CLEAN.replace("0.7", '"1,000"'), "line 2: the level '1,000'"),
        (CLEAN.replace("30", "nan"), "line 3: the elevation 'nan'"),
        (CLEAN.replace("azimuth", "azimut"), "meant to be `azimuth`"),
        (CLEAN.replace("level", "Label"), "two columns"),
        (CLEAN.replace("Pièce", '"Pièce'), "unexpected end of data"),
        ("file,label,format\na.png,good,2\n", "newer"),
        ("file,label,boxes\na.png,NG,1 2 3\n", "not a box"),
        ("file,label,split\na.png,OK,later\n", "split 'later'"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(tmp_path, encoding):
    with pytest.raises(DataError, match="not UTF-8"):
        read(tmp_path, CLEAN, encoding)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    part=st.text("aÉ7 =+-@'\",;|\t\n<", min_size=1, max_size=8).filter(lambda text: text == text.strip()),
    boxes=st.lists(st.tuples(*[st.integers(1, 9999)] * 4), max_size=3),
    relabelled=st.booleans(),
)
def test_rows_survive_writing_and_no_cell_is_a_formula(tmp_path_factory, part, boxes, relabelled):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    rows = [Row("=1.png", part, True, "@dent", 45, 0, 0.7, "m.png", tuple(boxes), "test", relabelled), *ROWS]
    write_manifest(path, rows)
    assert read_manifest(path) == rows
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell.startswith(tuple("=+-@"))]


def test_a_row_is_not_appended_where_its_light_would_be_lost(tmp_path):
    read(tmp_path, "file,part,label\n")
    with pytest.raises(DataError, match="no `elevation` column"):
        append_row(tmp_path / "manifest.csv", ROWS[0])
