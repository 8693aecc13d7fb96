"""Values at the ends of single precision, in training rows and in new ones."""

import numpy as np
import pytest
from scipy import sparse

from chainforest.methods import METHODS
from rbcc import BDClassifier
from rbcc.scaling import FeatureScaler
from stacking.columns import InputColumns
from tests.estimators import installed
from tests.generators import classed_rows, labelled_rows
from tests.model_fixtures import small_estimator

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

HUGE = np.float32(3.3e38)


def extreme(X, is_sparse):
    """Column 0 is at both ends, mostly the upper one. Column 1 is tiny, so new values dwarf it."""
    X = X.copy()
    X[:, 0], X[:, 1] = np.where(X[:, 0] > -0.5, HUGE, -HUGE), X[:, 1] * 1e-6
    if is_sparse:
        return sparse.csr_array(np.hstack([X, np.eye(len(X), dtype=np.float32)]))
    return X


def far_rows(X):
    rows = np.random.default_rng(0).choice([-HUGE, HUGE], (8, X.shape[1]))
    return sparse.csr_array(rows) if sparse.issparse(X) else rows


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("spread", ["deviation", "range"])
def test_a_column_at_both_ends_is_scaled_like_any_other(spread, is_sparse):
    X = extreme(labelled_rows()[0], is_sparse)
    scaler = FeatureScaler(spread).fit(X)
    assert scaler.keep_sparse == is_sparse
    found, far = (sparse.csr_array(scaler.transform(x)).toarray() for x in (X, far_rows(X)))
    column = sparse.csr_array(X).toarray()[:, 0].astype(float)
    size = column.std() if spread == "deviation" else np.finfo(np.float32).max
    np.testing.assert_allclose(found[:, 0], (column - column.mean()) / size, rtol=1e-5)
    assert found.dtype == np.float32
    assert np.isfinite(far).all()


def test_the_median_of_huge_values_is_one_of_them():
    X = np.array([[HUGE], [HUGE], [np.nan]], np.float32)
    assert (InputColumns().fit(X).transform(X) == HUGE).all()


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("method", METHODS, ids=lambda method: f"{method.kind}-{method.name}")
def test_every_method_gives_probabilities(method, is_sparse):
    X, y = labelled_rows(60, 2) if method.kind == "multi-label" else classed_rows(60)
    X = extreme(X, is_sparse)
    estimator = small_estimator(installed(method)).fit(X, y)
    for rows in (X, far_rows(X)):
        probabilities = estimator.predict_proba(rows)
        assert ((probabilities >= 0) & (probabilities <= 1)).all()
        assert np.isin(estimator.predict(rows), y).all()


def test_a_network_without_scaling_takes_huge_new_values():
    X, Y = labelled_rows()
    network = BDClassifier.paper(epochs=20, learning_rate=0.5).fit(X, Y)
    assert np.isfinite(network.predict_proba(far_rows(X))).all()
