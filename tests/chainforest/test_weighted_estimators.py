"""A user's estimator gets the rows' weights if it can learn from them, and is named if not."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import chainforest
from chainforest.core.context import Context, with_weights
from chainforest.core.fit_arguments import fit_with_context
from chainforest.core.weighting.routing import learns_from_weights
from chainforest.models.assembling import VerdictWarning
from chainforest.standard.linear import LinearClassifier
from tests.chainforest.test_weighted_methods import SITES, contradicting_rows

LINE, NEIGHBOURS = LogisticRegression(), KNeighborsClassifier()
BOOSTED = AdaBoostClassifier(n_estimators=2, random_state=0)  # it refuses metadata routing
SCALED = Pipeline([("scale", StandardScaler()), ("last", LINE)])
SAID = "cannot learn from weights, so it is fitted without them and scored with them."


class PlainFit(LinearClassifier):
    def fit(self, X, y):
        return super().fit(X, y)


class Swallowing(LogisticRegression):
    def fit(self, X, y, **ignored):
        return super().fit(X, y)


def fitted(estimator, kind, routing=False):
    X, y, weights = contradicting_rows(kind)
    context = with_weights(Context(units=np.arange(160) // 20), weights)
    with config_context(enable_metadata_routing=routing), warnings.catch_warnings(action="error"):
        fit_with_context(estimator := clone(estimator), X, y, context)
    return estimator, y[:4]


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    ("estimator", "kind"),
    [
        (LINE, "multi-class"),
        (make_pipeline(StandardScaler(), SCALED), "multi-class"),
        (make_pipeline(StandardScaler(), LinearClassifier(1.0)), "multi-class"),
        (GridSearchCV(BOOSTED, {"n_estimators": [1]}, cv=2), "multi-class"),
        (GridSearchCV(SCALED, {"last__C": [1]}, cv=2), "multi-class"),
        (VotingClassifier([("a", LINE), ("b", BOOSTED), ("c", "drop")]), "multi-class"),
        (VotingClassifier([("a", LINE), ("b", SCALED)]), "multi-class"),
        (StackingClassifier([("a", LINE)], cv=2), "multi-class"),
        (CalibratedClassifierCV(SCALED, cv=2), "multi-class"),
        (TunedThresholdClassifierCV(LINE, cv=2, thresholds=5), "multi-class"),
        (BaggingClassifier(KNeighborsClassifier(25), 2, random_state=0), "multi-class"),
        (OneVsRestClassifier(LinearClassifier(1.0)), "multi-label"),
        (make_pipeline(StandardScaler(), OneVsRestClassifier(LINE)), "multi-label"),
        (MultiOutputClassifier(LINE), "multi-label"),
        (MultiOutputClassifier(SCALED), "multi-label"),
        (ClassifierChain(LINE), "multi-label"),
    ],
)
def test_the_weights_reach_it(estimator, kind, routing):
    assert learns_from_weights(estimator)
    estimator, heavy = fitted(estimator, kind, routing)
    np.testing.assert_array_equal(estimator.predict(SITES), heavy)


@pytest.mark.parametrize("scoring", [None, "accuracy"])
def test_a_search_over_a_pipeline_scores_by_weight(scoring):
    search, _ = fitted(GridSearchCV(SCALED, {"last__C": [1]}, cv=2, scoring=scoring), "multi-class")
    assert search.best_score_ == pytest.approx(40 / 43)


@pytest.mark.parametrize(
    ("estimator", "kind"),
    [
        (NEIGHBOURS, "multi-class"),
        (PlainFit(1.0), "multi-class"),
        (Swallowing(), "multi-class"),
        (make_pipeline(StandardScaler(), NEIGHBOURS), "multi-class"),
        (GridSearchCV(SCALED, {"last": [LINE, NEIGHBOURS]}, cv=2), "multi-class"),
        (VotingClassifier([("a", LINE), ("b", NEIGHBOURS)]), "multi-class"),
        (CalibratedClassifierCV(NEIGHBOURS, cv=2), "multi-class"),
        (MultiOutputClassifier(NEIGHBOURS), "multi-label"),
        (OneVsRestClassifier(NEIGHBOURS), "multi-label"),
        (OneVsRestClassifier(BOOSTED), "multi-label"),
    ],
)
def test_one_that_cannot_take_them_is_fitted_without(estimator, kind):
    assert not learns_from_weights(estimator)
    X, y, _ = contradicting_rows(kind)
    expected = clone(estimator).fit(X, y).predict(SITES)
    np.testing.assert_array_equal(fitted(estimator, kind)[0].predict(SITES), expected)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    X, y, weights = contradicting_rows("multi-class")
    X = X + np.random.default_rng(0).normal(0, 0.01, X.shape)
    file = tmp_path_factory.mktemp("weighted") / "rows.csv"
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y, "w": weights}).to_csv(file, index=False)
    return file


def test_a_run_and_its_exports_use_the_weights_or_say_so(table, plain_executor, tmp_path, capsys):
    methods = [
        "linear",
        {"method": OneVsRestClassifier(SCALED), "name": "routed"},
        {"method": KNeighborsClassifier(25), "name": "near"},
    ]
    options = {"target": "y", "weights": "w", "methods": methods, "holdout": 0.3}
    run = chainforest.run(table, tmp_path / "run", **options)
    said = "".join(capsys.readouterr())
    assert f"near {SAID}" in said
    assert f"routed {SAID}" not in said
    assert f"near {SAID}" in (tmp_path / "run" / "report.html").read_text()
    board = run.leaderboard.set_index("method")
    assert board["note"].dropna().to_dict() == {"near": "it cannot learn from weights"}
    assert board.loc["near", "score"] < 0.5 < 0.85 < board.loc[["linear", "routed"], "score"].min()

    for name in ("linear", "routed"):
        with warnings.catch_warnings(action="ignore"):
            chainforest.export(run, tmp_path / "model", method=name)
        model = chainforest.load_model(tmp_path / "model", trust_code=True)
        assert model.predict(SITES)["y"].astype(int).tolist() == [0, 0, 1, 1]
    with pytest.warns(VerdictWarning) as caught:
        chainforest.export(run, tmp_path / "model", method="near")
    assert f"near {SAID}" in [str(warning.message) for warning in caught]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_fit_names_a_member_that_cannot_learn_from_them(table, plain_executor, capsys):
    methods = ["linear", "sklearn.neighbors:KNeighborsClassifier"]
    model = chainforest.fit(table, target="y", weights="w", methods=methods)
    assert f"KNeighborsClassifier {SAID}" in capsys.readouterr().err
    assert model.predict(SITES)["y"].astype(int).tolist() == [0, 0, 1, 1]


def test_a_classifier_warns_that_it_cannot_learn_from_them():
    with pytest.warns(VerdictWarning) as caught:
        chainforest.Classifier([NEIGHBOURS], cv=2).fit(*contradicting_rows("multi-class"))
    assert any(SAID in str(warning.message) for warning in caught)
