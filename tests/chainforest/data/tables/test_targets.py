import numpy as np
import pytest

from chainforest.data import load_dataset

MATRIX = [[1, 1], [0, 1], [0, 0], [1, 0]]


def label_table(no, yes):
    rows = [f"{n},{(no, yes)[cat]},{(no, yes)[dog]}\n" for n, (cat, dog) in enumerate(MATRIX)]
    return "x,cat,dog\n" + "".join(rows)


@pytest.mark.parametrize(
    "spelling", ["0/1", "0.0/1.0", "false/true", "FALSE/True", "no/Yes", "N/Y", "-1/1", "−1/+1"]
)
def test_label_spellings(write, spelling):
    data = load_dataset(write(label_table(*spelling.split("/"))), labels="cat,dog")
    assert (data.kind, data.labels, data.target) == ("multi-label", ("cat", "dog"), None)
    assert (data.y.tolist(), data.y.dtype) == (MATRIX, np.uint8)


@pytest.mark.parametrize("both", ["cat;dog", "dog | cat", '"cat, dog"', "\"['cat', 'dog']\""])
def test_tags_give_the_same_matrix(write, both):
    data = load_dataset(write(f"x,tags\n0,{both}\n1,dog\n2,\n3,cat\n"), labels="tags")
    assert (data.labels, data.target, data.y.tolist()) == (("cat", "dog"), "tags", MATRIX)


def test_an_unclear_tag_separator_is_asked_for(write, refusal):
    path = write("x,tags\n0,cat dog\n1,dog\n2,\n3,cat\n")
    assert "--tag-separator" in refusal(path, labels="tags")
    assert load_dataset(path, labels="tags", tag_separator="space").y.tolist() == MATRIX
    assert "--tag-separator" in refusal(write("x,tags\n0,a;b\n1,a|b\n"), labels="tags")
    assert load_dataset(write("x,t\n0,sea cow\n1,cat\n"), labels="t").labels == ("cat", "sea cow")


@pytest.mark.parametrize("labels", ["cat, dog", ["cat", "dog"], "last:2", "???", "[cd]*", "xml"])
def test_ways_to_name_labels(write, labels):
    if labels == "xml":
        labels = write('<labels><label name="dog"/><label name="cat"/></labels>', "names.xml")
    assert load_dataset(write(label_table(0, 1)), labels=labels).y.tolist() == MATRIX


def test_one_label_keeps_its_axis(write):
    assert load_dataset(write("cat,x\n1,5\n0,6\n"), labels="first:1").y.tolist() == [[1], [0]]


@pytest.mark.parametrize(("cell", "cause"), [("2", "'2'"), ("", "empty"), ("-1", "'-1'")])
@pytest.mark.parametrize("labels", ["cat,dog", "dog"])
def test_a_third_or_empty_label_value_is_an_error(write, refusal, cell, cause, labels):
    message = refusal(write(label_table(0, 1) + f"4,1,{cell}\n"), labels=labels)
    assert "line 6, column 'dog'" in message
    assert cause in message


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ({}, "--target, or the label columns with --labels"),
        ({"labels": "cats,dog"}, "Did you mean 'cat'?"),
        ({"labels": "last:3"}, "leaves no feature"),
        ({"labels": "last:0"}, "a count from 1"),
        ({"labels": "cat", "target": "dog"}, "not both"),
        ({"labels": "cat,dog", "drop": "x"}, "no column is left"),
        ({"target": "cat", "drop": "y"}, "no column 'y', which --drop names"),
        ({"target": "cat", "delimter": ";"}, "Did you mean 'delimiter'?"),
        ({"target": "cat", "encoding": "klingon"}, "--encoding"),
    ],
)
def test_bad_usage(write, refusal, keywords, expected):
    assert expected in refusal(write(label_table(0, 1)), **keywords)


def test_classes_are_in_natural_order(write):
    data = load_dataset(write("x,k\n1,10\n2,2.0\n3,none\n4,2\n"), target="k")
    assert (data.labels, data.y.tolist()) == (("2", "10", "none"), [1, 0, 2, 0])


def test_letter_case_of_classes(write):
    path = write("x,k\n1,cat\n2,Cat\n3,cat\n4,dog\n")
    merged = load_dataset(path, target="k")
    assert (merged.labels, merged.y.tolist()) == (("cat", "dog"), [0, 0, 0, 1])
    assert "--letter-case keep" in merged.warnings[0]
    assert load_dataset(path, target="k", letter_case="keep").y.tolist() == [1, 0, 1, 2]
    letters = load_dataset(write("x,k\n1,a\n2,A\n"), target="k")
    assert letters.labels == ("A", "a")
    assert "--letter-case merge" in letters.warnings[0]


def test_a_class_that_is_spelled_like_a_missing_value(write, refusal):
    path = write("x,region\n1,EU\n2,NA\n")
    assert "--missing" in refusal(path, target="region")
    assert load_dataset(path, target="region", missing=["?"]).labels == ("EU", "NA")


def test_what_cannot_be_classes(write, refusal):
    measurements = "x,k\n" + "".join(f"{n},{n}.25\n" for n in range(30))
    assert "measurements or IDs" in refusal(write(measurements), target="k")
    assert "nothing to learn" in refusal(write("x,k\n1,a\n2,a\n"), target="k")


def tag_table(cells):
    return "x\tt\n" + "".join(f"{n}\t{cell}\n" for n, cell in enumerate(cells.split(" / ")))


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ("('cat', 'dog') / ('dog',) / () / ('cat',)", ("cat", "dog")),
        ("{'cat', 'dog'} / frozenset({'dog'}) / set() / {'cat'}", ("cat", "dog")),
        ("c('cat', 'dog') / dog / character(0) / cat", ("cat", "dog")),
        ("[cat|dog] / [dog] / [] / [np.str_('cat')]", ("cat", "dog")),
        ("cat;dog / dog / - / cat", ("cat", "dog")),
        ("cat;dog / dog / None / cat", ("cat", "dog")),
        ("[1 2] / [2] / [] / [1]", ("1", "2")),
        ("[0, 1] / [1] / [] / [0]", ("0", "1")),
        ("[1, 1] / [0, 1] / [0, 0] / [1, 0]", ("t.0", "t.1")),
        ("[1. 1.] / [0. 1.] / [0. 0.] / [1. 0.]", ("t.0", "t.1")),
    ],
)
def test_printed_collections_of_tags(write, cells, labels):
    path = write(tag_table(cells))
    data = load_dataset(path, test=path, labels="t")
    assert (data.labels, data.y.tolist()) == (labels, MATRIX * 2)


def test_doubtful_tags(write, refusal):
    assert "line 4" in refusal(write(tag_table("[1, 0, 0] / [0, 1, 0] / [1, 0]")), labels="t")
    path = write(tag_table("cat / none"))
    assert "'none' was read as no tags" in load_dataset(path, labels="t").warnings[0]
    assert load_dataset(path, labels="t", missing="?").labels == ("cat", "none")
