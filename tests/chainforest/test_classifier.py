import pickle
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.inspection import partial_dependence
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from chainforest import Classifier, load_model
from chainforest.models.assembling import VerdictWarning
from tests.estimators import AS_REPEATED_ROWS

pytestmark = pytest.mark.filterwarnings("ignore::chainforest.models.assembling.VerdictWarning")

# With their settings given, these two skip their searches.
LINEAR = {"method": "linear", "params": {"C": 1.0}}
KERNEL_RIDGE = {"method": "kernel-ridge", "params": {"gamma": 1.0, "alpha": 0.3}}
QUICK = [LINEAR, "discriminant"]
NO_REPEATS = dict.fromkeys(AS_REPEATED_ROWS, "a weight is relative, and repeats no row")


@pytest.fixture(autouse=True)
def no_ray_and_no_files(tmp_path, monkeypatch):
    (folder := tmp_path / "empty").mkdir()
    monkeypatch.chdir(folder)
    with patch("ray.init", lambda **_: pytest.fail("Ray was started")):
        yield
    assert not any(folder.iterdir())


@pytest.fixture(scope="module")
def numbers():
    X = np.random.default_rng(0).normal(size=(150, 3))
    return X, (X[:, 0] > 0).astype(np.int64)


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([Classifier(KERNEL_RIDGE)], expected_failed_checks=lambda _: NO_REPEATS)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_raw_frame_gives_arrays_and_survives_pickling(tmp_path):
    random = np.random.default_rng(0)
    y = pd.Series(random.choice(["No", "no", "NA"], 120), name="answer")
    words = {"No": "strongly against", "no": "rather against", "NA": "never been asked"}
    X = pd.DataFrame(
        {
            "id": range(120),
            "note": [f"the caller zq{n}x said they have {words[c]} it" for n, c in enumerate(y)],
            "day": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(900, size=120), "D"),
            "town": random.choice(["Leeds", "York", None], 120),
            "age": np.where(random.random(120) < 0.2, np.nan, random.normal(40, 9, 120)),
        }
    )
    fitted = Classifier(QUICK).fit(X, y)
    assert fitted.classes_.tolist() == ["NA", "No", "no"]
    assert list(fitted.feature_names_in_) == list(X)
    predicted, pickled = fitted.predict(X), pickle.dumps(fitted)
    assert isinstance(predicted, np.ndarray)
    assert (predicted == y).mean() > 0.95
    assert b"zq77x" not in pickled
    np.testing.assert_array_equal(pickle.loads(pickled).predict_proba(X), fitted.predict_proba(X))
    assert not hasattr(clone(fitted), "model_")
    fitted.model_.save(tmp_path / "model")
    assert load_model(tmp_path / "model").predict(X)["answer"].tolist() == predicted.tolist()


@pytest.mark.parametrize("classes", [[False, True], [10, 9], [-1.0, 1.0], ["2", "10"]])
def test_the_classes_keep_their_type(numbers, classes):
    X, codes = numbers
    fitted = Classifier("discriminant").fit(X, y := np.array(classes)[codes])
    assert fitted.classes_.dtype == fitted.predict(X).dtype == y.dtype
    assert fitted.score(X, y) > 0.9
    assert (fitted.classes_[fitted.predict_proba(X).argmax(axis=1)] == y).mean() > 0.9
    assert (fitted.model_.predict(X).iloc[:, 0] == y).mean() > 0.9


@pytest.mark.parametrize(("given", "kind"), [("boolean", "b"), ("Int64", "i"), (object, "b")])
def test_pandas_own_types_stay_booleans_and_integers(numbers, given, kind):
    X, codes = numbers
    y = pd.Series(codes > 0).astype(given)
    fitted = Classifier("discriminant", positive=y.max()).fit(X, y)
    assert fitted.predict(X).dtype.kind == kind
    assert fitted.model_.positive == str(fitted.classes_[1])


def test_a_matrix_of_other_values_than_0_and_1_is_refused(numbers):
    with pytest.raises(ValueError, match="only 0 and 1"):
        Classifier(LINEAR).fit(numbers[0], 1 + (numbers[0] > 0))


def test_labels_from_a_sparse_matrix(numbers):
    X = sparse.csr_array(numbers[0])
    Y = pd.DataFrame(numbers[0][:, :2] > 0, columns=["late", "large"], dtype="boolean")
    fitted = Classifier(LINEAR).fit(X, Y)
    assert fitted.classes_.tolist() == ["late", "large"]
    assert fitted.score(X, Y.astype(bool)) > 0.8
    assert fitted.predict_proba(X).shape == (150, 2)


def test_a_list_of_texts():
    texts = [f"order {n} was {['late and broken', 'quick and fine'][n % 2]}" for n in range(60)]
    fitted = Classifier(LINEAR).fit(texts, ["bad", "good"] * 30)
    assert fitted.predict(["it was quick and fine", "late and broken"]).tolist() == ["good", "bad"]


def test_it_works_inside_scikit_learns_tools(numbers):
    X, y = numbers
    pipeline = make_pipeline(StandardScaler(), Classifier(QUICK))
    assert cross_val_score(pipeline, X, y, cv=2, scoring="roc_auc").min() > 0.95
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    fitted = Classifier(QUICK).fit(frame, y)
    curves = {name: partial_dependence(fitted, frame, [name], grid_resolution=4) for name in "ab"}
    assert np.ptp(curves["a"]["average"]) > 0.8 > 0.2 > np.ptp(curves["b"]["average"])


def test_it_says_when_it_changes_the_metric_or_learns_nothing(numbers):
    X, _ = numbers
    with pytest.warns(UserWarning, match="the metric is f1"):
        assert Classifier(LINEAR).fit(X, X[:, 0] > 1.2).model_.metric == "f1"
    with pytest.warns(VerdictWarning, match="Nothing was learned"):
        Classifier(LINEAR).fit(X, np.arange(150) % 2)
