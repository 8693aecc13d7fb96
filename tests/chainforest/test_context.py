"""Estimators keep to a fit's context when they deal validation rows."""

import sys
from importlib.util import find_spec

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from chainforest.core import folds
from chainforest.core.context import Context
from chainforest.core.fit_arguments import context_arguments, context_parameter
from chainforest.data.splitter import Splitter
from chainforest.methods import METHODS, MULTI_CLASS, MULTI_LABEL, find_method
from chainforest.standard import kernel_ridge
from chainforest.standard.linear import LinearClassifier
from chainforest.standard.ridge import leave_one_out
from rbcc.structure.residuals import label_residuals
from stacking import CascadeClassifier, StackedForestClassifier
from stacking.forest import Piece

QUICK = {"n_estimators": 4, "epochs": 2, "max_steps": 30, "hidden_size": 8, "max_layers": 2}
QUICK |= {"residual": "probability", "dag": "chow-liu", "n_networks": 1, "device": "cpu"}
USABLE = [method for method in METHODS if not method.extra or find_spec(method.extra)]


def patients(count=40, visits=3, seed=0):
    """Shuffled near copies with classes of pure noise. Patients overlap in time."""
    random = np.random.default_rng(seed)
    units = random.permutation(np.repeat(np.arange(count), visits))
    X = random.normal(size=(count, 5))[units] + 0.03 * random.normal(size=(len(units), 5))
    y = random.integers(2, size=(count, 3))[units]
    return X, y, Context(units, units + random.integers(3, size=len(units)))


def built(method, **settings):
    estimator = method.estimator_class()(**method.params)
    return estimator.set_params(
        **{n: v for n, v in settings.items() if n in estimator.get_params()}
    )


def assert_kept_to(context, found):
    assert found
    for train, held in found:
        assert not np.isin(context.units[held], context.units[train]).any()
        assert context.times is None or context.times[train].max() < context.times[held].min()


@pytest.fixture
def dealt(monkeypatch):
    """The dealer, first argument, context and folds of each call for folds."""
    calls = []
    for name in ("validation_folds", "feature_folds", "block_folds"):
        dealer = getattr(folds, name)

        def spy(*arguments, dealer=dealer):
            calls.append(
                (dealer.__name__, arguments[0], arguments[-1], found := dealer(*arguments))
            )
            return found

        for method in USABLE:
            method.estimator_class()
        for module in list(sys.modules.values()):
            if getattr(module, "__dict__", {}).get(name) is dealer:
                monkeypatch.setattr(module, name, spy)
    return calls


@pytest.mark.parametrize("ordered", [False, True], ids=["groups", "groups in time"])
@pytest.mark.parametrize("method", USABLE, ids=lambda method: f"{method.name} {method.kind}")
def test_no_validation_row_shares_a_group_with_training_or_comes_before_it(method, ordered, dealt):
    X, Y, context = patients()
    context, estimator = context if ordered else Context(context.units), built(method, **QUICK)
    estimator.fit(
        X, Y if method.kind == MULTI_LABEL else Y[:, 0], **context_arguments(estimator, context)
    )
    assert np.isfinite(estimator.predict_proba(X)).all()
    assert bool(dealt) == bool(context_parameter(estimator))
    for dealer, y, given, found in dealt:
        assert (given.times is not None) == ordered
        assert_kept_to(given, found)
        if dealer != "block_folds":  # a unit has one class, if the context is of the same rows
            assert len(set(zip(given.units, y, strict=True))) == len(set(given.units))


@pytest.mark.parametrize("field", ["units", "times"])
@pytest.mark.parametrize("name", ["svm", "lightgbm", "mlp", "kernel-ridge", "blend"])
def test_near_copies_do_not_make_a_method_sure_of_noise(name, field):
    (X, Y, context), (X_new, Y_new, _) = patients(60, 5), patients(300, 1, seed=1)
    estimator = built(find_method(name, MULTI_CLASS), n_estimators=60)
    estimator.fit(X, Y[:, 0], context=Context(**{field: context.units}))
    assert log_loss(Y_new[:, 0], estimator.predict_proba(X_new)) < 0.85


def test_a_few_copies_leave_kernel_ridge_as_it_is_without_them():
    X, _, _ = patients(200, 1)
    y, units = X[:, 0] * X[:, 1] > 0, np.r_[np.arange(200), 0, 1]
    plain = kernel_ridge.KernelRidgeClassifier().fit(X, y)
    copied = kernel_ridge.KernelRidgeClassifier().fit(X[units], y[units], context=Context(units))
    X_new = patients(100, 1, seed=1)[0]
    assert abs(plain.predict_proba(X_new) - copied.predict_proba(X_new)).mean() < 0.01


def test_leaving_out_a_unit_equals_a_fit_without_it():
    X, Y, _ = patients(12, 1)
    kernel, units = X @ X.T, np.array([0, 1, 2, 0, 3, 4, 5, 4, 4, 6, 7, 8])
    found = leave_one_out(kernel.copy(), Y, 0.5, units)[1]
    for held in units == np.unique(units)[:, None]:
        weights = np.linalg.solve((kernel + 0.5 * np.eye(12))[~held][:, ~held], Y[~held])
        np.testing.assert_allclose(found[held], kernel[held][:, ~held] @ weights)


def test_the_nystrom_method_leaves_out_whole_groups(monkeypatch):
    monkeypatch.setattr(kernel_ridge, "EXACT_ROWS", 100)
    monkeypatch.setattr(kernel_ridge, "CENTRES", 100)
    (X, Y, context), (X_new, Y_new, _) = patients(60, 5), patients(300, 1, seed=1)
    estimator = kernel_ridge.KernelRidgeClassifier(3.0, alpha=0.1)
    leaky = log_loss(Y_new[:, 0], estimator.fit(X, Y[:, 0]).predict_proba(X_new))
    estimator.fit(X, Y[:, 0], context=Context(context.units))
    assert log_loss(Y_new[:, 0], estimator.predict_proba(X_new)) < 0.8 < leaky


@pytest.mark.parametrize("field", ["units", "times"])
@pytest.mark.parametrize(
    "method",
    [
        m
        for m in USABLE
        if m.kind == MULTI_CLASS and (m.default or m.extra) and m.name != "majority"
    ],
    ids=lambda method: method.name,
)
def test_a_class_of_the_last_group_alone_is_still_learned(method, field):
    y = np.r_[np.arange(60) % 2 * 2, np.ones(40, int)]
    X = np.eye(3)[y] + 0.05 * np.random.default_rng(0).normal(size=(100, 3))
    context = Context(**{field: np.minimum(np.arange(100) // 10, 6)})
    estimator = built(method, n_estimators=20, max_layers=2).fit(X, y, context=context)
    assert np.isfinite(estimator.predict_proba(X)).all()
    # A meta-learner cannot learn a class that no out-of-fold tree has seen.
    if not isinstance(estimator, StackedForestClassifier):
        assert estimator.score(X, y) > 0.9


@pytest.mark.parametrize(
    "context",
    [Context(np.zeros(20)), Context(np.arange(20) // 10), Context(times=np.zeros(20))],
    ids=["one group", "a group for each class", "one time"],
)
def test_a_context_that_allows_no_fold_is_ignored(context):
    found = folds.validation_folds(np.arange(20) // 10, 5, np.inf, 0, context)
    assert sorted(np.concatenate([held for _, held in found])) == list(range(20))


def test_fewer_groups_than_folds_give_a_fold_for_each():
    context = Context(np.arange(30) // 10)
    found = folds.validation_folds(np.arange(30) % 2, 5, np.inf, 0, context)
    assert len(found) == 3
    assert_kept_to(context, found)


def test_in_time_order_votes_come_from_earlier_rows_however_the_forest_is_cut():
    X, Y, _ = patients()
    context, y = Context(times=np.arange(120)), Y[:, 0]
    job = CascadeClassifier(n_estimators=4).begin(X, y, context=context)
    votes = Piece.join([job.grow(range(1)), job.grow(range(1, 4))]).votes
    changed = CascadeClassifier(n_estimators=4).begin(
        X, np.r_[y[:100], 1 - y[100:]], context=context
    )
    np.testing.assert_array_equal(votes, changed.grow().votes)
    assert (votes[:20] == 0.5).all()
    assert job.voted_rows().tolist() == list(range(20, 120))


def test_the_papers_residuals_keep_their_halves():
    X, Y, context = patients()
    expected = label_residuals(X, Y, "error-halves")[0]
    np.testing.assert_array_equal(label_residuals(X, Y, "error-halves", context)[0], expected)


def test_a_pipeline_passes_the_context_to_our_estimator_alone(dealt):
    X, Y, context = patients()
    pipeline = make_pipeline(StandardScaler(), make_pipeline(LinearClassifier()))
    pipeline.fit(X, Y[:, 0], **context_arguments(pipeline, context))
    assert [call[2] for call in dealt] == [context]
    assert context_arguments(make_pipeline(LogisticRegression()), context) == {}


def test_a_context_of_other_rows_is_refused():
    X, Y, context = patients()
    with pytest.raises(ValueError, match="units of 120 rows, but X has 100"):
        LinearClassifier().fit(X[:100], Y[:100, 0], context=context)


def test_only_groups_copies_or_times_make_a_context():
    y, pairs = np.arange(8) % 2, np.arange(8) // 2
    assert Splitter(y).context is Splitter(y, np.arange(8)).context is None
    assert Splitter(y, np.zeros(8, int), copies=pairs).context.units is pairs
    assert Splitter(y, times=pairs).context.times is pairs
