import gzip
from math import nan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import arff

from chainforest.data import Feature, load_dataset, make_splits


@pytest.fixture
def write_arff(write):
    def write_file(attributes, rows, relation="r", name="set.arff"):
        header = [f"@relation {relation}", *(f"@attribute {text}" for text in attributes), "@data"]
        return write("\n".join([*header, *rows, ""]), name)

    return write_file


FOUR_FLAGS = [f"{name} {{0,1}}" for name in "abcd"]


def test_sparse_numbers(write_arff, assert_cells):
    attributes = ["a numeric", "b REAL", "c integer", "k {x,y}"]
    data = load_dataset(write_arff(attributes, ["{1 2.5, 3 y}", "{0 ?}", "{}", "1,2,3,y"]))
    assert_cells(data.X, [[0, 2.5, 0], [nan, 0, 0], [0, 0, 0], [1, 2, 3]])
    assert (data.X.format, data.X.indices.dtype) == ("csr", np.int32)
    assert data.y.tolist() == [1, 0, 0, 1]


def test_an_omitted_nominal_is_the_first_value(write_arff, assert_cells):
    path = write_arff(['c {red,"dark blue"}', "k {x,y}"], ["{}", '{0 "dark blue",1 y}'])
    data = load_dataset(path)
    assert data.features == (Feature("c", ("red", "dark blue")),)
    assert_cells(data.X, [[0], [1]])


def test_a_sparse_test_file_is_matched_by_name_and_value(write_arff, assert_cells):
    train = write_arff(["c {red,blue}", "n numeric", "k {x,y}"], ["{1 2}", "{0 blue,2 y}"])
    test = write_arff(
        ["k {y,x}", "n numeric", "c {blue,red,pink}"],
        ["{1 3}", "{0 x,2 red}", "{2 pink}"],
        name="other.arff",
    )
    data = load_dataset(train, test=test)
    assert_cells(data.X, [[0, 2], [1, 0], [1, 3], [0, 0], [2, 0]])
    assert data.y.tolist() == [0, 1, 1, 0, 1]


def test_quoted_names_match_a_nested_xml(write, write_arff):
    write(
        '<labels xmlns="http://mulan.sourceforge.net/labels">'
        '<label name="dog\'s toy"><label name="a b"/></label></labels>',
        "set.xml",
    )
    attributes = ["'x 1' numeric", r"'dog\'s toy' {0,1}", '"a b"{0,1}']
    data = load_dataset(write_arff(attributes, ["1,0,1"], "'r: -C 1'", "set-train.arff"))
    assert data.labels == ("dog's toy", "a b")
    assert data.features == (Feature("x 1"),)


@pytest.mark.parametrize(("count", "labels"), [(2, [1, 0]), (-2, [0, 1])])
def test_meka_label_count(write_arff, count, labels):
    data = load_dataset(write_arff(FOUR_FLAGS, ["1,0,0,1"], f"'x: -C {count}'"))
    assert data.y.tolist() == [labels]


def test_flags_without_an_xml_warn_that_they_may_be_labels(write_arff):
    data = load_dataset(write_arff(FOUR_FLAGS, ["1,0,0,1", "0,0,1,0"]))
    assert (data.kind, data.target) == ("multi-class", "d")
    assert "--labels" in data.warnings[0]


def test_a_label_that_the_arff_lacks_is_named(write, write_arff, refusal):
    write('<labels><label name="d"/><label name="ghost"/></labels>', "set.xml")
    assert "no column 'ghost'" in refusal(write_arff(FOUR_FLAGS, ["1,0,0,1"]))


def test_an_entity_bomb_is_refused(write, write_arff, refusal):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    bomb = f'<!DOCTYPE l [<!ENTITY e0 "x">{entities}]><labels><label name="&e9;"/></labels>'
    write(bomb, "set.xml")
    assert "entities" in refusal(write_arff(FOUR_FLAGS, ["1,0,0,1"]))


def test_nominal_numbers_are_categories(write_arff, assert_cells):
    data = load_dataset(write_arff(["n {2,10,1}", "k {x,y}"], ["1,x", "10,y", "?,y"]))
    assert data.features[0].categories == ("2", "10", "1")
    assert_cells(data.X, [[2], [1], [nan]])


def test_comments_case_gzip_and_text_attributes(write, assert_cells):
    text = (
        "% about\r\n@RELATION r\r\n\r\n@ATTRIBUTE n\tNUMERIC % why\r\n@attribute s string\r\n"
        "@attribute k { '5%', \r\n 'a,b' }\r\n@DATA\r\n1 , '12', '5%' % one\r\n%\r\n?,?,'a,b'\r\n"
    )
    data = load_dataset(write(gzip.compress(text.encode()), "set.arff.gz"))
    assert data.name == "set"
    assert data.labels == ("5%", "a,b")
    assert data.features == (Feature("n"), Feature("s", ("12",)))
    assert_cells(data.X, [[1, 0], [nan, nan]])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("{1000000000000 1}", "past the last attribute"),
        ("{0 1,0 2}", "two values"),
        ("{0 1,1", "cut short"),
        ("{-1 1}", "not an index"),
        ("{0 1e39}", "32-bit"),
        ("1", "1 values"),
        ("1,z", "'z' is not one of 'x', 'y'"),
        ("one,x", "'one' is not a number"),
        (",x", "empty value"),
        ("1,'x", "stray quote"),
        ("1,?", "class is missing"),
    ],
)
def test_a_bad_row_is_named_by_its_line(write_arff, refusal, row, cause):
    message = refusal(write_arff(["a numeric", "k {x,y}"], ["1,y", "% note", row, "2,x"]))
    assert "set.arff, line 7" in message
    assert cause in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("@relation r\n@attribute a numeric", "line 2: the file ends before @data"),
        ("@relation r\n@attribute a numeric\n@data\n", "line 3: no rows"),
        ("@relation r\n@attribute a relational\n", "line 2: 'a' has the type"),
        ("@attribute a real\n@attribute a real\n", "line 2: a second attribute"),
        ("a,b\n1,2\n", "line 1: expected @relation"),
    ],
)
def test_a_bad_header_is_named_by_its_line(write, refusal, text, cause):
    assert cause in refusal(write(text, "set.arff"))


def test_agrees_with_scipy(shared_data, assert_cells):
    path = shared_data / "uci" / "segment.arff"
    rows = arff.loadarff(path)[0].tolist()
    data = load_dataset(path)
    assert_cells(data.X, [row[:-1] for row in rows])
    assert [data.labels[code] for code in data.y] == [row[-1].decode() for row in rows]


@settings(max_examples=30)
@given(
    categories=st.lists(st.text("ab ,'\"%{}\\?é", min_size=1, max_size=5), min_size=1, unique=True),
    rows=st.lists(
        st.tuples(st.floats(width=32, allow_infinity=False), st.integers(0, 99)), min_size=2
    ),
    is_sparse=st.booleans(),
)
def test_round_trip(tmp_path_factory, assert_cells, categories, rows, is_sparse):
    tokens = ["'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'" for text in categories]
    rows = [(number, code % len(tokens)) for number, code in rows]
    lines = ["@relation r", "@attribute n real", f"@attribute c {{{','.join(tokens)}}}"]
    lines += ["@attribute k {x,y}", "@data"]
    for index, (number, code) in enumerate(rows):
        cells = ["?" if np.isnan(number) else repr(number), tokens[code], "xy"[index % 2]]
        entries = [f"{i} {cells[i]}" for i in np.flatnonzero([number, code, index % 2])]
        lines.append(f"{{{', '.join(entries)}}}" if is_sparse else ",".join(cells))
    path = tmp_path_factory.getbasetemp() / "round-trip.arff"
    path.write_text("\n".join(lines), encoding="utf-8")
    data = load_dataset(path)
    assert data.features[1].categories == tuple(categories)
    assert_cells(data.X, rows)


@pytest.mark.parametrize("rows", [["1,y,{1}", "2,x, {0.5}"], ["{0 1,1 y},{1.0}", "{0 2} {3}"]])
def test_row_weights_are_left_out_with_a_warning(write_arff, assert_cells, rows):
    data = load_dataset(write_arff(["a numeric", "k {x,y}"], rows))
    assert_cells(data.X, [[1], [2]])
    assert data.y.tolist() == [1, 0]
    assert "weights, first on line 6" in data.warnings[0]


@pytest.mark.parametrize(
    ("split", "cut"), [("-split-number 391", 391), ("-split-percentage 50", 296)]
)
def test_mekas_split_is_named_with_flags_that_give_it(write_arff, split, cut):
    rows = [f"{n % 2},{n // 2 % 2},{n}.5" for n in range(593)]
    path = write_arff([*FOUR_FLAGS[:2], "x real"], rows, f"'Music: -C 2 {split}'")
    data = load_dataset(path)
    (warning,) = data.warnings
    share = float(warning.rpartition("--ordered --holdout ")[2].rstrip("."))
    assert len(make_splits(data, holdout=share, ordered=True)[0].train) == cut
    assert not any("-split" in warning for warning in load_dataset(path, test=path).warnings)


@pytest.mark.parametrize("row", ["{0},{1},{2},{3},{4}", "{{0 {0},1 {1},2 {2},3 {3},4 {4}}}"])
def test_a_mulan_file_with_ids_dates_and_reversed_label_values(write, write_arff, row):
    write(
        '<?xml version="1.0" encoding="utf-8"?><labels xmlns="http://mulan.sourceforge.net/labels">'
        '<label name="R&amp;B"><label name="R&amp;B/soul"></label></label></labels>',
        "set.xml",
    )
    attributes = ["name string", 'day date "yyyy-MM-dd HH:mm"', "x real", "R&B {1,0}"]
    rows = [
        row.format(f"'P {n}'", f"'2020-01-{n + 1:02} 10:00'", n % 7, n % 2, ("NO", "YES")[n < 3])
        for n in range(25)
    ]
    data = load_dataset(write_arff([*attributes, "R&B/soul {NO,YES}"], rows))
    assert data.labels == ("R&B", "R&B/soul")
    assert data.y.tolist() == [[n % 2, n < 3] for n in range(25)]
    assert data.id_columns == ("name",)
    assert "--drop day" in " ".join(data.warnings)
