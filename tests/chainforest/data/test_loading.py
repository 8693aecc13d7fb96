import pickle
import subprocess
import sys
from dataclasses import replace
from math import nan

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from chainforest.data import Encoder, load_dataset, read_features
from chainforest.errors import InputError

TRAIN = "size,colour,kind\n1,red,dog\n2,blue,fox\n3,red,dog\n"


def test_a_test_file_is_matched_by_name(write, assert_cells):
    test = write("Kind,note,COLOUR,size\nfox,x,amber,4\nant,y,Red,5\n", "pets-test.csv")
    data = load_dataset(write(TRAIN, "pets-train.csv"), test=test, target="kind")
    assert (data.name, data.train_rows) == ("pets", 3)
    assert data.features[1].categories == ("blue", "red", "amber")
    assert_cells(data.X[3:], [[4, 2], [5, 1]])
    assert (data.labels, data.y.tolist()) == (("dog", "fox", "ant"), [0, 1, 0, 1, 2])
    assert any("'ant' occurs only in the test" in warning for warning in data.warnings)


@pytest.mark.parametrize("role", ["target", "labels"])
def test_a_test_file_changes_nothing_that_training_sees(write, role):
    def training_view(test):
        data = load_dataset(write(TRAIN), test=test, **{role: "kind"})
        X = Encoder(data.features).fit(data.X[:3]).transform(data.X[:3])
        return X.tolist(), data.y[:3].tolist(), data.labels[:2]

    test = write("size,colour,kind\n9,amber,ant\n8,RED,DOG\n7,RED,DOG\n6,aqua,DOG\n", "test.csv")
    assert training_view(test) == training_view(None)


def test_a_test_file_does_not_change_a_columns_type(write, refusal):
    test = write("size,colour,kind\nbig,red,dog\n", "test.csv")
    assert "test.csv, line 2, column 'size'" in refusal(write(TRAIN), test=test)
    test = write("size,kind\n1,dog\n", "test.csv")
    assert "test.csv has no column 'colour'" in refusal(write(TRAIN), test=test)


@pytest.mark.filterwarnings("ignore::chainforest.data.ReadingWarning")
def test_read_features(write, assert_cells):
    train = write("size,code,on,kind\n1,007,yes,a\n2,x,no,b\n3,y,no,a\n")
    features = load_dataset(train, target="kind").features
    expected = [[4, 0, 1], [nan, nan, 0]]
    new = write("on;id;Code;size\nYES;1;007;4,0\nno;2;99;\n", "new.csv")
    assert_cells(read_features(new, features), expected)
    frame = pd.DataFrame({"on": [True, False], "code": [7, 99], "size": [4, None]})
    assert_cells(read_features(frame, features), expected)
    assert_cells(read_features(np.array(expected), features), expected)
    assert_cells(read_features([[4, "007", "yes"], [None, "new", "no"]], features), expected)
    for source, message in [
        (frame.drop(columns="code"), "no column 'code'"),
        (np.ones((1, 2)), "2 feature columns"),
        (np.array([[1, 7, 0]]), "row 1, column 2: 7 is not the position"),
    ]:
        with pytest.raises(InputError, match=message):
            read_features(source, features)


def test_a_frame_equals_its_file(write):
    path = write(TRAIN + "4,,fox\n")
    frame = pd.read_csv(path)
    expected = load_dataset(path, target="kind").fingerprint
    assert load_dataset(frame, target="kind").fingerprint == expected
    assert load_dataset(frame[["size", "colour"]], frame["kind"]).fingerprint == expected
    typed = frame.astype({"size": "Int64", "colour": "category", "kind": object})
    assert load_dataset(typed, target="kind").fingerprint == expected


@pytest.mark.parametrize(
    ("y", "labels", "expected"),
    [
        (["b", "a", "b"], ("a", "b"), [1, 0, 1]),
        (np.array([10.0, 2.0, 2.0]), ("2", "10"), [1, 0, 0]),
        (np.array([[2], [0], [1]]), ("0", "1", "2"), [2, 0, 1]),
        (np.array([[1], [0], [1]]), ("label_1",), [[1], [0], [1]]),
        (sparse.csr_matrix(np.eye(3, 2)), ("label_1", "label_2"), [[1, 0], [0, 1], [0, 0]]),
        (pd.DataFrame({"p": [True] * 3, "q": [0, 1, 0]}), ("p", "q"), [[1, 0], [1, 1], [1, 0]]),
        ([["q", "p"], [], {"q"}], ("p", "q"), [[1, 1], [0, 0], [0, 1]]),
    ],
)
def test_forms_of_y(y, labels, expected):
    data = load_dataset(np.eye(3), y)
    assert (data.labels, data.y.tolist()) == (labels, expected)


def test_arrays_with_a_test_pair_and_groups(assert_cells):
    data = load_dataset([[1], [2]], ["b", "c"], test=([[3]], ["a"]), groups=["z", "y", "z"])
    assert_cells(data.X, [[1], [2], [3]])
    assert (data.y.tolist(), data.groups.tolist(), data.train_rows) == ([0, 1, 2], [0, 1, 0], 2)
    assert any("share 1 of their groups" in warning for warning in data.warnings)


def test_bad_objects(refusal):
    assert "y has 2 rows" in refusal(np.eye(3), [0, 1])
    assert "needs y" in refusal(np.eye(3))
    assert "shape (3,)" in refusal(np.ones(3), [0, 1, 0])
    assert "row 2, column 1: the class is missing" in refusal(np.eye(3), [0, nan, 1])
    assert "row 2, column 1: the value is infinite" in refusal([[1], [1e300]], [0, 1])
    assert "no column names" in refusal(np.eye(3), target="kind")


def test_bad_paths(write, refusal, tmp_path):
    write(TRAIN, "pets.csv")
    assert "Did you mean 'pets.csv'?" in refusal(tmp_path / "pet.csv")
    assert "is a folder" in refusal(tmp_path)
    assert "Did you mean 'scene'?" in refusal("scenes")


def test_a_million_sparse_columns_stay_cheap():
    X = sparse.random_array((10_000, 1_000_000), density=5e-6, rng=np.random.default_rng(0))
    data = load_dataset(X, np.arange(10_000) % 2)
    assert (data.X.nnz, data.X.dtype, data.X.indices.dtype) == (50_000, np.float32, np.int32)
    assert len(pickle.dumps(data)) < 4_000_000
    assert Encoder(data.features).fit(data.X).transform(data.X) is data.X


def test_the_fingerprint_follows_content_only(write):
    data = load_dataset(write(TRAIN))
    assert replace(data, name="other", warnings=()).fingerprint == data.fingerprint
    changes = [
        {"X": data.X + 1},
        {"y": 1 - data.y},
        {"labels": ("a", "b")},
        {"features": data.features[::-1]},
        {"groups": np.arange(3)},
        {"train_rows": 2},
    ]
    assert len({replace(data, **change).fingerprint for change in [{}, *changes]}) == 7


def test_the_import_is_light():
    heavy = "{'pandas', 'pooch', 'pyarrow', 'ray', 'sklearn', 'torch'}"
    code = f"import sys, chainforest.data; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_y_is_not_left_among_the_features(write):
    frame = pd.read_csv(write(TRAIN))
    data = load_dataset(frame, frame["kind"])
    assert data.fingerprint == load_dataset(frame, target="kind").fingerprint
    assert "'kind' is also y" in data.warnings[0]
    for y in (frame["kind"].tolist(), frame["kind"] == "dog"):
        assert "'kind' has the name or the values of y" in load_dataset(frame, y).warnings[0]


def test_indexes_in_different_orders_are_refused(write, refusal):
    frame = pd.read_csv(write(TRAIN))
    X, y = frame[["size"]], frame["kind"]
    assert "different orders" in refusal(X[::-1], y)
    assert "different orders" in refusal(X, y, groups=frame["colour"][::-1])
    assert load_dataset(X.set_axis([7, 8, 9]), y).y.tolist() == [0, 1, 0]
