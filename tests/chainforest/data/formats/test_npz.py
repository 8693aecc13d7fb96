import numpy as np
import pytest
from scipy import sparse

from chainforest.data import load_dataset, read_features
from chainforest.errors import InputError

X = np.array([[1.5, 0], [0, 2], [3, 4]])
Y = np.array([[1, 0], [1, 1], [0, 0]])


@pytest.fixture
def write_arrays(tmp_path):
    def write_file(*arrays, **named):
        np.savez(tmp_path / "set.npz", *arrays, **named)
        return tmp_path / "set.npz"

    return write_file


@pytest.mark.parametrize(
    "keys", ["X Y", "data target", "features labels", "arr_0 arr_1", "pixels y"]
)
def test_usual_names(write_arrays, assert_cells, keys):
    data = load_dataset(write_arrays(**dict(zip(keys.split(), (X, Y), strict=True))))
    assert_cells(data.X, X)
    assert data.y.tolist() == Y.tolist()


def test_names_of_columns_and_arrays_that_are_not_read(write_arrays, refusal):
    path = write_arrays(
        X=X, y=Y, feature_names=[b"a", b"b"], label_names=["p", "q"], fold=[1, 2, 3]
    )
    data = load_dataset(path, drop="a")
    assert ([feature.name for feature in data.features], data.labels) == (["b"], ("p", "q"))
    assert "'fold' was not read" in data.warnings[0]
    assert "2 different names" in refusal(write_arrays(X=X, y=Y, feature_names=["a"]))


def test_images_with_their_own_split(write_arrays, refusal, assert_cells):
    images = np.arange(12, dtype=np.uint8).reshape(3, 2, 2)
    path = write_arrays(x_train=images[:2], y_train=["b", "a"], x_test=images[2:], y_test=["b"])
    data = load_dataset(path)
    assert_cells(data.X, images.reshape(3, 4))
    assert (data.labels, data.y.tolist(), data.train_rows) == (("a", "b"), [1, 0, 1], 2)
    assert "test rows of its own" in refusal(path, test=path)
    with pytest.raises(InputError, match="both training and test rows"):
        read_features(path, data.features)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_scipys_file_with_labels_among_the_columns(tmp_path, assert_cells, layout):
    sparse.save_npz(tmp_path / "set.npz", sparse.csr_array(np.c_[X, Y]).asformat(layout))
    data = load_dataset(tmp_path / "set.npz", labels="last:2")
    assert_cells(data.X, X)
    assert (data.X.format, data.y.tolist()) == ("csr", Y.tolist())
    assert not any("not read" in warning for warning in data.warnings)


def test_a_pickle_is_never_loaded(write_arrays, refusal, tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    assert "pickled objects" in refusal(write_arrays(X=X, y=np.array([MakesAFile()] * 3)))
    assert not (tmp_path / "made").exists()


def test_unclear_or_impossible_arrays(write_arrays, refusal):
    assert "np.savez(file, X=X, y=y)" in refusal(write_arrays(a=X, b=Y))
    assert "holds both 'y', 'labels'" in refusal(write_arrays(X=X, y=Y, labels=Y))
    assert "has 2 rows, but the features have 3" in refusal(write_arrays(X=X, y=Y[:2]))
    assert "needs y" in refusal(write_arrays(X))
    parts = {"format": "csr", "data": [1.0], "indptr": [0, 1], "y": [1]}
    assert "damaged" in refusal(write_arrays(shape=[1, 2], indices=[10**9], **parts))
    assert "past the limit" in refusal(write_arrays(shape=[1, 10**12], indices=[0], **parts))


def test_names_hold_for_the_test_rows(write_arrays):
    names = {"feature_names": ["a", "b"], "label_names": ["p", "q"]}
    path = write_arrays(x_train=X, y_train=Y, x_test=X[:2], y_test=Y[:2], **names)
    data = load_dataset(path)
    assert (data.labels, data.y[3:].tolist()) == (("p", "q"), Y[:2].tolist())
