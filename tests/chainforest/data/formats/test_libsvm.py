from math import nan

import pytest

from chainforest.data import load_dataset, read_features


def names(data):
    return [feature.name for feature in data.features]


@pytest.mark.parametrize("name", ["set.svm", "set.txt", "set"])
def test_multi_label_rows(write, assert_cells, name):
    text = "# note\r\n10,2 3:1e-1 1:2 # why\r\n 2:nan\r\n\r\n2, 7\tqid:4\t1:-.5\r\n7\r\n \r\n"
    data = load_dataset(write(text, name))
    assert (data.labels, names(data)) == (("2", "7", "10"), ["1", "2", "3"])
    assert data.y.tolist() == [[1, 0, 1], [0, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 0]]
    assert_cells(data.X, [[2, 0, 0.1], [0, nan, 0], [-0.5, 0, 0], [0, 0, 0], [0, 0, 0]])


def test_one_label_in_every_row_is_a_class_unless_told_otherwise(write, refusal):
    train, test = write("+1 1:1\n-1 1:2\n1.0 1:3\n", "a.svm"), write("1,-1 1:4\n", "b.svm")
    data = load_dataset(train)
    assert (data.kind, data.labels, data.y.tolist()) == ("multi-class", ("-1", "1"), [1, 0, 1])
    assert "--labels label" in refusal(train, test=test)
    assert load_dataset(train, test=test, labels="label").y[2:].tolist() == [[0, 1], [1, 1]]
    assert "Leave out --labels" in refusal(train, labels="last:1")
    assert "Leave out --target" in refusal(test, target="label")
    assert "in the same way" in refusal(train, test=write("1,label\n4,1\n"), header_row=1)


def test_a_test_file_is_matched_by_index(write, assert_cells):
    train = write("1 0:1 2:3\n2 1:2\n", "a.svm")
    narrow, wide = write("1 1:5\n", "b.svm"), write("2 2:6 9:1\n", "c.svm")
    assert_cells(load_dataset(train, test=narrow).X, [[1, 0, 3], [0, 2, 0], [0, 5, 0]])
    data = load_dataset(train, test=wide, drop="1")
    assert_cells(data.X, [[1, 3], [0, 0], [0, 6]])
    assert "such as 9" in data.warnings[0]
    assert_cells(read_features(write("2:8\n", "new.svm"), data.features), [[0, 8]])


def test_a_first_line_of_counts(write, refusal):
    data = load_dataset(write("2 4 9\n3 1:1\n5 2:1\n", "train.txt"))
    assert (data.kind, names(data)) == ("multi-label", ["0", "1", "2", "3"])
    assert "3 rows are announced, but 1 follow" in refusal(write("3 4 9\n3 1:1\n", "train.txt"))


def test_doubts_are_announced(write):
    warnings = load_dataset(write("1 1:1\n 1:2\n2 1:3", "set.svm")).warnings
    assert "line 2 has no label" in warnings[0]
    assert "cut short" in warnings[1]


def test_a_table_of_times_is_not_libsvm(write):
    assert load_dataset(write("at kind\n9:30 a\n9:45 b\n", "set.txt")).labels == ("a", "b")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1 1000000000000:1", "past the limit"),
        ("1 2:1 2:3", "two values for the index 2"),
        ("1 2:", "'2:' is not an index and a value"),
        ("1 -2:1", "'-2:1'"),
        ("1 2:1,5", "'2:1,5'"),
        ("1 2 3:1", "'2' is not"),
        ("1 2:1e39", "32-bit"),
    ],
)
def test_a_bad_row_is_named_by_its_line(write, refusal, row, cause):
    message = refusal(write(f"2 1:1\n\n{row}\n", "set.svm"))
    assert "set.svm, line 3" in message
    assert cause in message
