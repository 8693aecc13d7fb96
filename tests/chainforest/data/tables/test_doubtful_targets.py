"""Headers, targets and test files that can be misread, on the files in fixtures/inputs."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from chainforest.data import load_dataset
from tests.commands import in_process

INPUTS = Path(__file__).parents[3] / "fixtures" / "inputs"
ADULT = "39, Private, <=50K\n50, State, >50K\n38, Private, <=50K\n53, State, >50K\n"


def warned(data, *words):
    return any(all(word in warning for word in words) for warning in data.warnings)


def one_column(cells):
    return "x\tt\n" + "".join(f"{n}\t{cell}\n" for n, cell in enumerate(cells.split(",")))


def test_the_flag_in_the_error_mends_test_classes_with_a_dot(write):
    files = [write(ADULT), "--test", write(ADULT.replace("K\n", "K.\n"), "test.csv")]
    command = ["inspect", *files, "--header-row", "0", "--json"]
    message = in_process(*command, expect=2).stderr
    assert "'<=50K.', '>50K.' where the training rows have '<=50K', '>50K'" in message
    flag = shlex.split(message[message.index("--rename-classes") :])
    counts = json.loads(in_process(*command, *flag).stdout)["label_counts"]
    assert counts == {"<=50K": 4, ">50K": 4}


def test_adult(shared_data, refusal):
    train, test = (shared_data / "adult" / f"adult-{part}.csv" for part in ("train", "test"))
    assert "'<=50K. -> <=50K, >50K. -> >50K'" in refusal(train, test=test, header_row=0)
    renames = {"<=50K.": "<=50K", ">50K.": ">50K"}
    data = load_dataset(train, test=test, header_row=0, rename_classes=renames)
    assert np.bincount(data.y[data.train_rows :]).tolist() == [12435, 3846]


@pytest.mark.parametrize("role", ["target", "labels"])
@pytest.mark.parametrize(
    ("cells", "renames", "shown"),
    [
        ("7,8", "7 -> cat, 8.0 -> sea cow", "'7', '8' where the training rows have 'cat', 'sea"),
        ("cat,sea_cow", "sea_cow->sea cow", "'sea_cow' where the training rows have 'sea cow'"),
        ("b'cat',sea cow", "b'cat' -> cat", "'b'cat'' where the training rows have 'cat'"),
    ],
)
def test_other_spellings_in_a_test_file(write, refusal, role, cells, renames, shown):
    train = write(one_column("cat,sea cow"))
    given = {"test": write(one_column(cells), "test.csv"), role: "t"}
    assert shown in refusal(train, **given)
    data = load_dataset(train, **given, rename_classes=renames)
    assert (data.labels, data.y[2:].tolist()) == (("cat", "sea cow"), data.y[:2].tolist())


def test_a_class_that_is_really_new_is_only_a_warning(write):
    data = load_dataset(write(one_column("A,B")), test=write(one_column("A+,B"), "test.csv"))
    assert warned(data, "'A+' occurs only in the test rows")


def test_renaming_merges_classes_and_notices_slips(write, refusal):
    path = write(one_column("cat,cats,dog"))
    data = load_dataset(path, rename_classes="cats -> cat; dgo -> dog")
    assert data.y.tolist() == [0, 0, 1]
    assert warned(data, "'dgo', which no row has")
    assert "takes pairs" in refusal(path, rename_classes="cats=cat")


@pytest.mark.parametrize(
    ("name", "y"),
    [
        ("missing-class.arff", [1, 1, 0, 0]),
        ("unlabelled-rows.arff", [[1, 0], [0, 1], [1, 1], [0, 0]]),
    ],
)
def test_unlabelled_rows_are_counted_or_left_out(refusal, name, y):
    message = refusal(INPUTS / name)
    assert "1 of 5 rows is unlabelled" in message
    assert "--unlabelled drop" in message
    data = load_dataset(INPUTS / name, unlabelled="drop")
    assert (data.y.tolist(), len(data.X)) == (y, 4)
    assert warned(data, "left out", "1 of 5")


@pytest.mark.parametrize("role", [{"target": "t"}, {"labels": "t"}])
def test_leaving_rows_out_equals_deleting_them(write, refusal, role):
    rows = "x,c,g,t\n1,red,a,cat\nNA,pink,z,?\n3,blue,b,dog\nmany,pink,,NA\n"
    path = write(rows)
    clean = write("x,c,g,t\n1,red,a,cat\n3,blue,b,dog\n", "clean.csv")
    assert "2 of 4 rows are unlabelled" in refusal(path, **role)
    data = load_dataset(path, test=path, groups="g", unlabelled="drop", **role)
    assert data.fingerprint == load_dataset(clean, test=clean, groups="g", **role).fingerprint
    assert "line 6" in refusal(write(rows + "inf,red,a,cat\n"), unlabelled="drop", **role)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, pd.DataFrame])
def test_unlabelled_rows_of_python_objects(assert_cells, refusal, form):
    X = form([[1.0], [2.0], [3.0]])
    data = load_dataset(X, ["a", None, "b"], groups=[5, 6, 7], unlabelled="drop")
    assert_cells(data.X, [[1], [3]])
    assert data.groups.tolist() == [0, 1]
    assert "leaves none" in refusal(X, [None] * 3, unlabelled="drop")


@pytest.mark.parametrize("content", [None, "a,b,plan\n1,1,\n4,2,?\n", "id,a,b\n7,1,1\n"])
def test_a_test_file_without_the_target(write, refusal, content):
    test = write(content) if content else INPUTS / "kaggle-test.csv"
    message = refusal(INPUTS / "kaggle-train.csv", target="plan", test=test)
    assert "without the target cannot be scored" in message
    assert "chainforest export runs/first --out best.model" in message
    assert f"chainforest predict best.model {test}" in message


def test_other_test_files_without_the_target(write, refusal):
    test = write("1, Private\n2, State\n", "test.csv")
    assert "--header-row 0 --out" in refusal(write(ADULT), test=test, header_row=0)
    train = write("x,y,cat,dog\n1,2,0,1\n")
    assert "cannot be scored" in refusal(train, test=write("x,y\n1,2\n", "t.csv"), labels="last:2")
    misspelt = write("a,b,plans\n1,1,basic\n")
    assert "Did you mean 'plans'?" in refusal(INPUTS / "kaggle-train.csv", test=misspelt)


def test_several_targets_of_classes(write, refusal):
    path = INPUTS / "multi-target.arff"
    message = refusal(path)
    assert "'first', 'second' have more than two values" in message
    assert "--target first --drop second" in message
    data = load_dataset(path, target="first", drop="second")
    assert (data.labels, len(data.features)) == (("A", "B", "NEG"), 1)
    assert not warned(data, "as targets")
    assert warned(load_dataset(path, target="first"), "'second' as targets", "--drop second")
    grades = write("x,a,b\n" + "".join(f"{n},{n % 2},{n % 3}\n" for n in range(9)))
    assert "--target b --drop a" in refusal(grades, labels="a,b")


def test_a_numeric_last_attribute(write, refusal):
    path = INPUTS / "class-first-numeric-last.arff"
    assert warned(load_dataset(path), "'f2' is not nominal", "--target diagnosis")
    assert not warned(load_dataset(path, target="diagnosis"), "nominal")
    measured = path.read_text() + "".join(f"0,1,{n}.5\n" for n in range(30))
    assert "--target diagnosis" in refusal(write(measured, "scans.arff"))


def test_tags_that_look_like_truth_values(write, refusal):
    assert load_dataset(INPUTS / "tags-t-f-n.csv", labels="tags").labels == ("F", "N", "T")
    languages = write(one_column("ja,no,si,ja"))
    assert warned(load_dataset(languages, labels="t"), "yes or no", "--tag-separator")
    assert load_dataset(languages, labels="t", tag_separator=";").labels == ("ja", "no", "si")
    assert "--tag-separator" in refusal(write(one_column("Y,N,M,Y")), labels="t")
    typed = load_dataset(write(one_column("Y,no,yes,N")), labels="t")
    assert (typed.y.ravel().tolist(), typed.warnings) == ([1, 0, 1, 0], ())


def test_tags_joined_by_an_ampersand():
    path = INPUTS / "tags-ampersand.csv"
    assert warned(load_dataset(path, labels="tags"), "'cat & dog'", "--tag-separator '&'")
    data = load_dataset(path, labels="tags", tag_separator="&")
    assert (data.labels, data.y[0].tolist()) == (("bird", "cat", "dog"), [0, 1, 1])


@pytest.mark.parametrize(
    ("cells", "is_doubtful"),
    [
        ("cat and dog,cat,dog", True),
        ("cat&dog,Cat,dog;bird", True),
        ("R&B,rock and roll,pop;jazz", False),
        ("C++,C,TCP/IP", False),
    ],
)
def test_other_joined_tags(write, cells, is_doubtful):
    data = load_dataset(write(one_column(cells)), labels="t")
    assert warned(data, "--tag-separator") == is_doubtful


def test_a_table_of_words_without_a_header(write):
    path = INPUTS / "headerless-words.csv"
    assert warned(load_dataset(path), "'cat'", "--header-row 0")
    assert len(load_dataset(path, header_row=0).y) == 12
    assert not warned(load_dataset(path, header_row=1), "--header-row")
    codes = write("A17,red,emu\nA18,blue,cat\nA19,green,dog\n")
    assert warned(load_dataset(codes), "'A17'", "--header-row 0")
    for table in ("name,colour,height,pet\n" + path.read_text(), "size,spam\n1,spam\n2,ham\n"):
        assert not warned(load_dataset(write(table)), "--header-row")
