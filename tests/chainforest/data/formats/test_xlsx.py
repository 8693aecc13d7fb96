import zipfile
from datetime import datetime
from math import nan

import pytest
from openpyxl import Workbook

from chainforest.data import load_dataset

ROWS = [
    ["size", "day", "ok", "kind"],
    [1.234, datetime(2024, 1, 2), True, "cat"],
    [None, datetime(2024, 1, 3, 9, 30), False, 7],
    [40, datetime(2024, 1, 2), True, "cat"],
]
TWIN = (
    "size,day,ok,kind\n1.234,2024-01-02,TRUE,cat\n,2024-01-03 09:30:00,FALSE,7\n"
    "40,2024-01-02,TRUE,cat\n"
)


@pytest.fixture
def write_book(tmp_path):
    def write_file(rows=None, merge=(), hidden=(), replace=None, **sheets):
        book = Workbook()
        book.remove(book.active)
        for title, content in (sheets or {"Sheet": rows}).items():
            sheet = book.create_sheet(title)
            sheet.sheet_state = "hidden" if title in hidden else "visible"
            for row in content:
                sheet.append(row)
        for area in merge:
            sheet.merge_cells(area)
        path = tmp_path / "book.xlsx"
        book.save(path)
        if replace:
            with zipfile.ZipFile(path) as archive:
                parts = {name: archive.read(name) for name in archive.namelist()}
            assert replace[0] in parts["xl/worksheets/sheet1.xml"]
            with zipfile.ZipFile(path, "w") as archive:
                for name, part in parts.items():
                    archive.writestr(name, part.replace(*replace) if "sheet1" in name else part)
        return path

    return write_file


@pytest.mark.parametrize(
    "book",
    [
        {"rows": ROWS},
        {"rows": [["Animals"], [], *ROWS[:2], [], [" "], *ROWS[2:]], "merge": ["A1:D1"]},
        {"rows": [[], *([None, None, *row] for row in ROWS)]},
        {"rows": [*ROWS[:2], ["#N/A", *ROWS[2][1:]], [" 40 ", *ROWS[3][1:]]]},
        {"rows": ROWS, "replace": (b'ref="A1:D4"', b'ref="A1:B2"')},
        {"Notes": [["Exported by", "Kim"]], "Data": ROWS, "Empty": []},
        {"Data": ROWS, "Old": ROWS + ROWS[1:], "hidden": ["Old"]},
    ],
    ids=["plain", "title", "offset", "text", "wrong size", "notes", "hidden"],
)
def test_a_sheet_equals_its_csv(write, write_book, book):
    twin = load_dataset(write(TWIN), target="kind")
    assert load_dataset(write_book(**book), target="kind").fingerprint == twin.fingerprint


def test_the_choice_of_sheet_is_announced_and_can_be_made(write_book, refusal):
    path = write_book(Small=ROWS[:3], Large=ROWS)
    assert "'Large' was read, and not 'Small'" in load_dataset(path, target="kind").warnings[0]
    assert len(load_dataset(path, target="kind", sheet="small").y) == 2
    assert "Did you mean 'Small'?" in refusal(path, sheet="Smal")


@pytest.mark.parametrize(
    ("text", "options", "value"),
    [("2,5", {}, 2.5), ("2.5", {}, 2.5), ("2.500", {"decimal": ","}, 2500), ("n/a", {}, nan)],
)
def test_a_true_number_is_never_rescaled(write_book, assert_cells, text, options, value):
    path = write_book([["a", "b", "k"], [1.234, 5.678, "x"], [text, 2, "y"]])
    assert_cells(load_dataset(path, **options).X, [[1.234, 5.678], [value, 2]])


def test_true_numbers_do_not_settle_the_mark_of_typed_ones(write_book, refusal):
    path = write_book([["a", "b", "k"], [1.5, "1,234", "x"], [2.5, "7", "y"]])
    assert "line 2, column 'b': the mark in '1,234'" in refusal(path)


def test_a_merged_cell_holds_for_all_its_rows(write_book, assert_cells):
    path = write_book([["a", "k"], [1, "x"], [2], [None, "y"]], merge=["B2:B3", "A3:A4"])
    data = load_dataset(path)
    assert_cells(data.X, [[1], [2], [2]])
    assert data.y.tolist() == [0, 0, 1]


def test_a_formula_gives_its_result_and_must_have_one(write_book, refusal, assert_cells):
    rows = [["a", "k"], [1, "x"], ["=A2*2", "y"]]
    assert "cell A3: the formula was never calculated" in refusal(write_book(rows))
    for cell, value in [(b"><f>A2*2</f><v>2</v>", 2), (b' t="str"><f>A2*2</f><v></v>', nan)]:
        path = write_book(rows, replace=(b"><f>A2*2</f><v />", cell))
        assert_cells(load_dataset(path).X, [[1], [value]])
        assert not any("formula" in warning for warning in load_dataset(path).warnings)
    path = write_book(rows, replace=(b"<v />", b"<v>0</v>"))
    assert "every formula gives 0" in load_dataset(path).warnings[0]


def test_rows_are_named_as_the_sheet_numbers_them(write_book, refusal, assert_cells):
    rows = [["Title"], [], ["a", "b", "k"], ["cm", "g"], [1, 2, "x"], [], [3, 4, "y"], [5, 6, "y"]]
    assert "--header-row 3 --data-row 5" in refusal(write_book(rows))
    assert_cells(load_dataset(write_book(rows), data_row=5).X, [[1, 2], [3, 4], [5, 6]])
    assert "line 9, column 'b'" in refusal(write_book([*rows, [7, "8O", "x"]]), data_row=5)
    late = [*rows, *[[1, 2, "x"]] * 250, [1, 2, "x", "note"]]
    assert "line 259, column 4" in refusal(write_book(late), data_row=5)
    assert "no table here" in refusal(write_book([]))


def test_an_entity_bomb_is_refused(write_book, refusal):
    bomb = b'<!DOCTYPE w [<!ENTITY a "x"><!ENTITY b "&a;&a;">]><worksheet '
    assert "damaged" in refusal(write_book(ROWS, replace=(b"<worksheet ", bomb)))


def test_an_escaped_line_end_is_the_character(write_book):
    rows = [["note_x000D_", "k"], ["one_x000D_\ntwo", "a"], ["box_x1200_a", "b"], ["_x000D_", "a"]]
    [feature] = load_dataset(write_book(rows), target="k", text="note").features
    assert feature.categories == ("one\r\ntwo", "box_x1200_a")


def test_a_strict_workbook_is_named(write_book, tmp_path, refusal):
    usual = b"http://schemas.openxmlformats.org/officeDocument/2006/"
    strict, path = b"http://purl.oclc.org/ooxml/officeDocument/", tmp_path / "strict.xlsx"
    with zipfile.ZipFile(write_book(ROWS)) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(usual, strict))
    assert "is a Strict Open XML workbook" in refusal(path)
