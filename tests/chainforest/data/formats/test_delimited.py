import csv
import gzip
import io
from math import nan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chainforest.data import Feature, limits, load_dataset
from chainforest.data.formats import delimited, text_file

CLEAN = (
    "size,mass,colour,kind\n"
    "1.5,1200,red,cat\n"
    "-0.25,,dark blue,dög\n"
    "3.75,40,red,cat\n"
    "10.5,7,green,dög\n"
)
HEADER, BODY = CLEAN.split("\n", 1)
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture(params=["small", "large"])
def either_size(request, monkeypatch):
    """A file larger than one block takes another path: in segments, straight to numbers."""
    if request.param == "large":
        monkeypatch.setattr(text_file, "_BLOCK_BYTES", 32)
        monkeypatch.setattr(delimited, "_SEGMENT_BYTES", 50)


def test_a_clean_table(write, assert_cells, either_size):
    data = load_dataset(write(CLEAN), target="kind")
    assert (data.name, data.kind, data.target) == ("table", "multi-class", "kind")
    assert data.features[1:] == (Feature("mass"), Feature("colour", ("dark blue", "green", "red")))
    assert_cells(data.X, [[1.5, 1200, 2], [-0.25, nan, 0], [3.75, 40, 2], [10.5, 7, 1]])
    assert (data.labels, data.y.tolist(), data.y.dtype) == (("cat", "dög"), [0, 1, 0, 1], np.int64)


TWINS = {
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace("dark blue", '"dark blue"').replace(",,", ",?,").replace(",", "  "),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "sep line": "sep=;\n" + SEMICOLONS,
    "title": "Animals, by size\n\n" + CLEAN,
    "padded title": "Animals,,,\r\nExported,2024,,\r\n,,,\r\n\r\n" + CLEAN,
    "numpy header": "# " + CLEAN,
    "blank rows": CLEAN.replace("cat\n", "cat\n\n  \n") + ",,,\n",
    "bare separators": CLEAN + ",,,\n,,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "stray spaces": CLEAN.replace(",", " , ").replace("dark blue", "dark\u00a0blue"),
    "space before a quote": CLEAN.replace("dark blue", ' "dark blue"'),
    "line break in a value": CLEAN.replace("dark blue", '"dark\nblue"'),
    "full-width letter": CLEAN.replace("cat", "ｃat", 1),
    "loose accent": CLEAN.replace("ö", "o\u0308", 1),
    "typographic minus": CLEAN.replace("-", "−"),
    "accountant's minus": CLEAN.replace("-0.25", "(0.25)"),
    "currency": CLEAN.replace("1200", "$1200").replace("40", "$40"),
    **{f"missing as {m}": CLEAN.replace(",,", f",{m},") for m in ["NA", "#DIV/0!", "none", " ?"]},
}


@pytest.mark.parametrize("variant", TWINS)
def test_an_ordinary_file_equals_its_clean_twin(write, variant, either_size):
    clean = load_dataset(write(CLEAN, "clean.csv"), target="kind")
    assert load_dataset(write(TWINS[variant]), target="KIND").fingerprint == clean.fingerprint


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "line 1: the file is empty"),
        (HEADER, "line 1: no rows"),
        (bytes(range(256)), "line 1: this is binary"),
        (b"\xd0\xcf\x11\xe0rest", "line 1: this is an old or a password-protected Excel"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        (CLEAN.encode("utf-16")[:-1], "line 5: this is not utf-16"),
        (CLEAN + "\n2.5,3", "line 7: the row has 2 fields"),
        (CLEAN + "2,5,3,red,cat\n", "line 6: the row has 5 fields"),
        (CLEAN + '2.5,3,red,"ca', "line 6: a quote opens"),
        (CLEAN.replace("40,red,cat", '40,red,"cat'), "line 4: a quote opens"),
        ("Title\n\n" + CLEAN.replace("40", "4O"), "line 6, column 'mass': '4O' is not a number"),
        (CLEAN.replace("40", "1e39"), "line 4, column 'mass': the value is infinite"),
        (CLEAN.replace("40", "-inf"), "line 4, column 'mass': the value is infinite"),
        (CLEAN.replace("40", "40%"), "line 4, column 'mass': '40%' is in another unit"),
        (CLEAN.replace("3.75", '"3,75"'), "line 4, column 'size': '3,75' is not a number"),
        (CLEAN + "15.5,1247,,\n", "line 6, column 'kind': the class is missing"),
        ("\n".join([HEADER, "cm,g,,", BODY]), "--header-row 1 --data-row 3"),
        ("\n".join([HEADER, "-,-,,", BODY]), "--header-row 1 --data-row 3"),
        ("\n".join([HEADER, "-,g,,", BODY]), "--header-row 1 --data-row 3"),
        (BODY, "--header-row 0"),
        ("n;kind\n1.234;a\n56;b\n", "line 2, column 'n': the mark in '1.234'"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_broken_or_ambiguous_file_gets_one_message(
    write, refusal, content, expected, either_size
):
    message = refusal(write(content), target="kind")
    assert "table.csv, line" in message
    assert expected in message


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("n;k\n1.234;a\n56;b\n", {"decimal": "comma"}, [[1234], [56]]),
        ("n;k\n1.234;a\n56;b\n", {"decimal": "."}, [[1.234], [56]]),
        ("1,a\n2,b\n", {"header_row": 0}, [[1], [2]]),
        ("400.5,k\n1,a\n2,b\n", {"header_row": 1}, [[1], [2]]),
        ("n,k\ncm,\n1,a\n2,b\n", {"data_row": 3}, [[1], [2]]),
        ("n:k\n1:a\n2:b\n", {"delimiter": ":"}, [[1], [2]]),
        ("n,k\n-999.0,a\nx,b\n2,b\n", {"missing": "-999,x"}, [[nan], [nan], [2]]),
        ("n,k\n30,a\n4,b\n", {"categorical": ["n"]}, [[1], [0]]),
        ("n,k\n12.5%,a\n50%,b\n", {}, [[0.125], [0.5]]),
        (",0,1,k\n0,5,6,a\n1,7,8,b\n", {"drop": "column 1"}, [[5, 6], [7, 8]]),
    ],
)
def test_options_settle_a_file(write, assert_cells, content, options, expected):
    assert_cells(load_dataset(write(content), **options).X, expected)


def test_guesses_are_announced(write):
    def warnings(content):
        return " ".join(load_dataset(write(content), target="kind").warnings)

    assert "--encoding" in warnings(TWINS["windows-1252"])
    assert "line 3 was taken as the header" in warnings(TWINS["title"])
    assert "'1.234' was read as a decimal" in warnings("n;kind\n1.234;a\n5.678;b\n")
    assert "'cat', 'cat.'" in warnings(CLEAN + "1,2,red,cat.\n")


def test_a_named_encoding(write):
    path = write("n,вид\n1,кот\n2,пёс\n".encode("cp1251"))
    assert load_dataset(path, target="вид", encoding="cp1251").labels == ("кот", "пёс")


def test_a_scale_with_one_word_is_categorical(write):
    data = load_dataset(write("doors,k\n" + "2,a\n3,b\n4,a\n5more,b\n" * 3), target="k")
    assert data.features[0].categories == ("2", "3", "4", "5more")


def test_late_surprises_in_a_large_file(write, monkeypatch, refusal):
    monkeypatch.setattr(text_file, "_BLOCK_BYTES", 1024)
    start = "x,g,k\n" + "".join(f"{n}.5,{n % 7},{n % 2}\n" for n in range(500))
    data = load_dataset(write(start + "1,16777216,0\n2,16777217,1\n"), target="k", groups="g")
    assert data.groups[-2:].tolist() == [7, 8]
    data = load_dataset(write((start + "Null,1,é\n").encode("cp1252")), target="k")
    assert np.isnan(data.X[-1, 0])
    assert data.labels == ("0", "1", "é")
    assert "line 502, column 'x'" in refusal(write(start + "oops,1,1\n"), target="k")


def test_a_segment_may_end_inside_a_quoted_value(write, monkeypatch):
    path = write('x,k\n1,a\n2,"b\n3,c"\n4,a\n')
    for size in range(1, 24):
        monkeypatch.setattr(delimited, "_SEGMENT_BYTES", size)
        assert load_dataset(path, target="k").labels == ("a", "b 3,c")


def test_limits(write, refusal, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DENSE_COLUMNS", 3)
    assert "limit of 3 columns" in refusal(write(CLEAN))
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 1 << 20)
    assert "line 1: the line is longer" in refusal(write(gzip.compress(b"1" * (2 << 20))))
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1 << 20)
    assert "more than the limit" in refusal(write(gzip.compress(b"1\n" * (1 << 20))))


@settings(max_examples=40)
@given(
    rows=st.lists(
        st.tuples(
            st.floats(width=32, allow_infinity=False),
            st.integers(-(10**6), 10**6),
            st.text("xé,;|\"'", max_size=4).map(lambda text: f"w{text}z"),
        ),
        min_size=2,
        max_size=20,
    ),
    delimiter=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n"]),
)
def test_round_trip(
    tmp_path_factory, assert_cells, rows, delimiter, mark, quoting, encoding, line_end
):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=line_end)
    writer.writerow(["real", "whole", "word", "kind"])
    for index, (real, whole, word) in enumerate(rows):
        writer.writerow([f"{real:.17e}".replace(".", mark), whole, word, "ab"[index % 2]])
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    path.write_bytes(text.getvalue().encode(encoding))
    data = load_dataset(path, target="kind")
    assert_cells(data.X[:, :2], [row[:2] for row in rows])
    assert [data.features[2].categories[int(code)] for code in data.X[:, 2]] == [r[2] for r in rows]


def test_tags_groups_and_a_default_class_keep_their_spelling(write, either_size):
    path = write("x,g,k\n" + "1,2.1,1.1\n2,2.10,1.10\n" * 4)
    for roles in ({}, {"labels": "last:1"}):
        data = load_dataset(path, groups="g", **roles)
        assert (data.labels, data.groups[:2].tolist()) == (("1.1", "1.10"), [0, 1])


def test_decimal_commas_among_mostly_text_are_no_delimiter(write):
    rows = "".join(f"-{n},44;red;{n}0,5;grey;one box;{'ab'[n % 2]}\n" for n in range(1, 31))
    data = load_dataset(write("noise;shop;size;colour;note;k\n" + rows), target="k")
    assert data.labels == ("a", "b")
    assert data.X[0, 0] == pytest.approx(-1.44)


def test_a_marker_with_a_decimal_comma(write, assert_cells, either_size):
    commas = write("weight;count;k\n-99,9;9;a\n1,5;8;b\n2,5;-99;b\n")
    data = load_dataset(commas, target="k", missing="-99,9")
    assert_cells(data.X, [[nan, 9], [1.5, 8], [2.5, -99]])
    assert "read as a decimal mark" in data.warnings[0]
    points = write("w,n,k\n-99,9,a\n1.5,8,b\n")
    assert_cells(load_dataset(points, target="k", missing="-99,9").X, [[nan, nan], [1.5, 8]])


@pytest.mark.parametrize("marker", ["-999", "<0.5"])
def test_a_marker_adds_to_the_usual_spellings(write, marker):
    data = load_dataset(write("c,k\nred,a\n?,b\nNA,a\nblue,b\n"), target="k", missing=marker)
    assert data.features[0].categories == ("blue", "red")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("n.d. n.d. n.d. n.d. 1.5 2.5 3.5", "list the other values in --missing"),
        ("<0.5 <0.5 <0.1 1.5", "list the other values in --missing"),
        ("900 1.201 902 1.203", "If it separates thousands"),
        ("2 1.201 3 4.203", None),
        ("red blue red 7", None),
    ],
)
def test_a_doubtful_column_is_announced(write, either_size, cells, expected):
    rows = "".join(f"{cell},{'ab'[n % 2]}\n" for n, cell in enumerate(cells.split()))
    warnings = load_dataset(write("measured,k\n" + rows), target="k", header_row=1).warnings
    found = " ".join(warning for warning in warnings if warning.startswith("In column"))
    assert expected in found if expected else not found


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (",a,b,\n0,1,2,x\n1,3,4,y\n2,5,7,z\n3,5,7,z\n", ["column 1", "a", "b"]),
        ('"a" "k"\n"1" 0.5 "x"\n"2" 1.5 "y"\n"3" 2.5 "x"\n', ["column 1", "a"]),
        ("a\tb\tk\nr1\t1\t2\tx\nr2\t3\t4\ty\nr3\t3\t4\ty\n", ["column 1", "a", "b"]),
    ],
)
def test_a_header_that_leaves_columns_unnamed(write, content, names):
    data = load_dataset(write(content))
    assert [feature.name for feature in data.features] == names
    assert len(data.y) == content.count("\n") - 1


def test_a_huge_cell_of_many_lines_is_refused_for_its_size(write, refusal, monkeypatch):
    monkeypatch.setattr("chainforest.data.limits.MAX_LINE_BYTES", 10_000)
    before = csv.field_size_limit(10_000)
    try:
        message = refusal(write('note,k\na,x\nb,y\n"' + "some words\n" * 1000 + '",x\n'))
    finally:
        csv.field_size_limit(before)
    assert "line 4: a quoted cell starts here and runs past the limit of 10,000" in message
