from math import nan

import numpy as np
import pytest
from scipy import sparse

from chainforest.data import Encoder, Feature

FEATURES = (
    Feature("size"),
    Feature("colour", ("a", "b", "c", "unseen")),
    Feature("flag", ("0", "1", "unseen")),
    Feature("blank"),
)
TRAIN = np.array([[0, 0, 0, nan], [3, 1, 1, nan], [nan, 2, 0, nan], [6, 0, 0, nan]], np.float32)
# Each category stands often enough to be learned.
TRAIN = np.tile(TRAIN, (6, 1))


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, sparse.csr_matrix])
def test_imputes_and_encodes_from_training_rows(container, assert_cells):
    rows = [[nan, 0, 1, 5], [100, 3, 2, nan], [0, nan, nan, 0], [1, 2, 0, 0]]
    X = container(np.array(rows, np.float32))
    encoded = Encoder(FEATURES).fit(container(TRAIN)).transform(X)
    assert type(encoded) is type(X)
    assert_cells(
        encoded,
        [[3, 1, 0, 0, 1, 0], [100, 0, 0, 0, 0.25, 0], [0, 0, 0, 0, 0.25, 0], [1, 0, 0, 1, 0, 0]],
    )
    assert_cells(X, rows)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_clean_input_is_not_copied(container):
    X = container(np.array([[0.5, 0], [2, 1]], np.float32))
    assert Encoder([Feature("x"), Feature("word", ("0", "1"))]).fit(X).transform(X) is X


def test_id_like_columns_do_not_blow_up():
    feature = Feature("id", tuple(map(str, range(5000))))
    unique = np.arange(5000, dtype=np.float32)[:, None]
    encoded = Encoder([feature]).fit(unique).transform(unique)
    assert (encoded.shape, encoded.sum()) == ((5000, 1), 0)
    assert Encoder([feature]).fit(unique // 5).transform(unique).shape == (5000, 100)


def test_the_fitted_state_is_plain_arrays():
    encoder = Encoder(FEATURES).fit(TRAIN)
    state = vars(encoder.plain_)
    assert encoder.features == FEATURES
    assert {array.dtype.kind for array in state.values()} == {"f", "i"}


def test_a_wrong_width_is_refused():
    with pytest.raises(ValueError, match="Expected 4 columns"):
        Encoder(FEATURES).fit(TRAIN[:, :2])


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("categories", ["ac", "abc", "acd", "0abc"])
def test_held_out_categories_change_no_encoding(container, categories, assert_cells):
    a, c = categories.index("a"), categories.index("c")
    for codes, expected in [([a, c, a, c, nan], [0, 1, 0, 1, 0.5]), ([c, c, nan], [0, 0, 0])]:
        X = container(np.array(codes, np.float32)[:, None])
        encoded = Encoder([Feature("g", tuple(categories))]).fit(X).transform(X)
        assert_cells(encoded, np.array(expected)[:, None])
