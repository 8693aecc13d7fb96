"""What is taken from a fitted estimator, and that the store gives it back."""

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from chainforest.core.prediction import Prediction
from chainforest.core.responses import NEVER_SEEN
from chainforest.core.target import Target
from chainforest.predicting import predict, predict_in_full
from chainforest.running.storage.fits import get_prediction, put_prediction
from rbcc import PowersetTreesClassifier, RCCClassifier
from reports.store.folder import RunFolder
from stacking import CascadeClassifier, ForestClassifier
from tests.generators import classed_rows, labelled_rows


@pytest.mark.parametrize("seen", [[0, 2], [0, 2, 3]])
@pytest.mark.parametrize("estimator", [GaussianNB(), ForestClassifier(n_estimators=5), SVC()])
def test_a_class_that_training_lacks_keeps_its_column(estimator, seen):
    X, y = classed_rows(n_classes=4)
    estimator.fit(X[np.isin(y, seen)], y[np.isin(y, seen)])
    found = predict(estimator, X, Target(range(4), is_multi_label=False))
    np.testing.assert_array_equal(found.decisions, estimator.predict(X))
    values = found.scores if found.probabilities is None else found.probabilities
    assert (values[:, 1] == (0 if found.scores is None else NEVER_SEEN)).all()
    assert (values.argmax(axis=1) == found.decisions).mean() > 0.95


@pytest.mark.parametrize("n_labels", [1, 2, 3])
@pytest.mark.parametrize(
    "estimator", [ExtraTreesClassifier(9), MultiOutputClassifier(LogisticRegression())]
)
@pytest.mark.filterwarnings("ignore:A column-vector")
def test_a_label_has_one_probability_however_it_is_returned(estimator, n_labels):
    X, Y = labelled_rows(n_labels=n_labels)
    found = predict(estimator.fit(X, Y), X, Target(range(n_labels), is_multi_label=True))
    np.testing.assert_array_equal(found.probabilities > 0.5, found.decisions)


def test_labels_have_scores_where_they_have_no_probabilities():
    X, Y = labelled_rows()
    found = predict(RidgeClassifier().fit(X, Y), X, Target(range(4), is_multi_label=True))
    np.testing.assert_array_equal(found.scores > 0, found.decisions)


@pytest.mark.parametrize("wrong", [np.full((90, 3), np.nan), np.full((90, 3), 2), np.ones(90)])
def test_unusable_probabilities_leave_the_decisions_and_a_note(wrong):
    X, y = classed_rows()
    estimator = GaussianNB().fit(X, y)
    estimator.predict_proba = lambda X: wrong
    found = predict(estimator, X, Target(range(3), is_multi_label=False))
    assert found.probabilities is None
    assert found.note.startswith("its probabilities are unusable: ValueError")
    np.testing.assert_array_equal(found.decisions, estimator.predict(X))


def test_scores_of_pairs_are_not_taken_for_those_of_classes():
    X, y = classed_rows()
    found = predict(SVC(decision_function_shape="ovo").fit(X, y), X, Target(range(3), False))
    assert found.scores is None


def test_many_labels_probabilities_take_about_two_bytes_each(tmp_path):
    exact = 1 / (1 + np.exp(np.random.default_rng(0).normal(8, 2, (500, 1000))))

    class Wide:
        def predict(self, X):
            return exact > 0.5

        def predict_proba(self, X):
            return exact.copy()

    found = predict(Wide(), exact, Target(range(1000), is_multi_label=True))
    np.testing.assert_allclose(found.probabilities, exact, rtol=2**-8)
    np.testing.assert_allclose(found.probabilities[exact > 0.01], exact[exact > 0.01], rtol=1e-7)
    put_prediction(RunFolder(tmp_path), "key", found)
    assert (tmp_path / "store/fits/key.parquet").stat().st_size < 2.3 * exact.size


@pytest.mark.parametrize(
    "estimator", [RCCClassifier(epochs=2, n_networks=1), PowersetTreesClassifier(5)]
)
def test_the_likeliest_label_sets_are_kept_and_stored(estimator, tmp_path):
    (X, Y), target = labelled_rows(), Target(range(4), is_multi_label=True)
    Y[:, 1] = 1
    found = predict_in_full(estimator.fit(X, Y), X, target)
    np.testing.assert_array_equal(found.decisions, estimator.predict(X))
    np.testing.assert_allclose(found.probabilities, estimator.predict_proba(X))
    put_prediction(store := RunFolder(tmp_path), "key", found)
    stored = get_prediction(store, "key", target)
    np.testing.assert_array_equal(stored.decisions, found.decisions)
    np.testing.assert_array_equal(stored.label_sets.sets.toarray()[::8], found.decisions)
    np.testing.assert_allclose(stored.label_sets.probabilities.sum(axis=1), 1, atol=1e-4)


def test_layers_and_checkpoints_are_stored(tmp_path):
    (X, y), target = classed_rows(), Target(range(3), is_multi_label=False)
    found = predict_in_full(CascadeClassifier(n_estimators=4).fit(X, y), X, target)
    put_prediction(store := RunFolder(tmp_path), "key-0", found)
    put_prediction(store, "key", Prediction(y, earlier=(found,), stopped=True))
    stored = get_prediction(store, "key", target)
    assert stored.stopped
    for name, value in vars(found.layers).items():
        np.testing.assert_array_equal(getattr(stored.earlier[0].layers, name), value)


def test_sure_answers_keep_their_order(tmp_path):
    (X, y), target = classed_rows(n_classes=2), Target(range(2), is_multi_label=False)
    estimator = GaussianNB().fit(X := X.astype(float), y)
    put_prediction(store := RunFolder(tmp_path), "key", predict(estimator, 2 * X, target))
    exact = estimator.predict_proba(2 * X)
    assert len(set(exact[:, 1].astype(np.float32))) < len(set(exact[:, 1]))
    np.testing.assert_array_equal(get_prediction(store, "key", target).probabilities, exact)
