"""Weights and the user's folds, from a command to its report, its model and that model's scores."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.tree import DecisionTreeClassifier

import chainforest
from chainforest.errors import InputError
from chainforest.fitting.api import metric_for
from tests.commands import in_process, table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LINEAR = {"method": "linear", "params": {"C": 1.0}}
QUICK = {"methods": [LINEAR], "quiet": True}


def visits(seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=90).round(6)
    y = np.where(x + random.normal(size=90) > 0, "yes", "no")
    site = np.tile(["Leeds", "<York>", "Hull"], 30)
    return pd.DataFrame({"x": x, "y": y, "w": random.uniform(1, 9, 90).round(2), "site": site})


def test_weights_of_1_and_rows_of_weight_0_change_no_key_and_no_score(plain_executor, tmp_path):
    rows = visits()[["x", "y"]]
    wrong = rows[:9].assign(y=["yes", "maybe", None] * 3, w=0)
    padded = pd.concat([wrong, rows.assign(w=1)], ignore_index=True)
    results = [
        chainforest.run(data, tmp_path / str(n), holdout=0.3, **QUICK).results[["key", "accuracy"]]
        for n, data in enumerate(
            [chainforest.load_dataset(rows), chainforest.load_dataset(padded, weights="w")]
        )
    ]
    pd.testing.assert_frame_equal(*results)
    plain = chainforest.Classifier(LINEAR).fit(rows[["x"]], rows["y"])
    weighted = chainforest.Classifier(LINEAR).fit(padded[["x"]], padded["y"], padded["w"])
    assert weighted.classes_.tolist() == ["no", "yes"]
    assert weighted.model_.expected == plain.model_.expected


def test_rows_of_weight_0_need_no_labels():
    rows = visits()
    X, Y = rows[["x"]], pd.DataFrame({"a": rows["y"] == "yes", "b": rows["x"] > 1}, dtype=float)
    Y.iloc[0], classifier = np.nan, chainforest.Classifier("majority")
    weighted = classifier.fit(X, Y, sample_weight=np.arange(90) > 0).predict_proba(X)
    assert weighted.tolist() == classifier.fit(X[1:], Y[1:]).predict_proba(X).tolist()


def test_a_run_scores_by_the_columns_names_them_and_exports_with_weights(plain_executor, tmp_path):
    (rows := visits()).to_csv(file := tmp_path / "visits.csv", index=False)
    tree = {"method": "sklearn.tree:DecisionTreeClassifier", "params": {"max_depth": 1}}
    roles = {"weights": "w", "fold_column": "site"}
    run = chainforest.run(file, tmp_path / "run", methods=[tree], quiet=True, **roles)
    scores = run.results.set_index("split")["accuracy"]
    assert list(scores.index) == ["fold-<York>", "fold-Hull", "fold-Leeds"]
    train, test = rows[rows["site"] != "Hull"], rows[rows["site"] == "Hull"]
    stump = DecisionTreeClassifier(max_depth=1).fit(train[["x"]], train["y"], train["w"])
    right = accuracy_score(test["y"], stump.predict(test[["x"]]), sample_weight=test["w"])
    assert scores["fold-Hull"] == pytest.approx(right)
    assert table(run.path, "datasets")["weights"][0].tolist() == rows["w"].tolist()
    page = Path(run.report).read_text().replace("&#39;", "'")
    assert "3 folds from column 'site'" in page
    assert "weighted by column 'w'" in page
    assert "<York>" not in page
    model = chainforest.export(run.path, tmp_path / "m.model", trust_code=True)
    stump.fit(rows[["x"]], rows["y"], rows["w"])
    assert model.predict_proba(rows[["x"]]).to_numpy() == pytest.approx(
        stump.predict_proba(rows[["x"]])
    )
    assert roles.items() <= model.provenance["reading"].items()


def test_a_run_with_a_splitter_resumes_and_exports_without_it(plain_executor, tmp_path, capsys):
    data, out = chainforest.load_dataset(visits()[["x", "y"]]), tmp_path / "run"
    first = chainforest.run(data, out, folds=ShuffleSplit(2, train_size=0.4), **QUICK)
    chainforest.run(data, out, folds=ShuffleSplit(2, train_size=0.4), methods=[LINEAR])
    assert "0 tasks to run, 2 done before" in capsys.readouterr().err
    in_process("report", out)
    page = Path(first.report).read_text()
    assert "2 folds from ShuffleSplit" in page
    assert "in time" not in page
    assert chainforest.export(out, tmp_path / "m.model").method == "linear"
    other = chainforest.run(data, out, folds=KFold(2), **QUICK)
    assert not set(other.results["key"]) & set(first.results["key"])


def test_fit_is_scored_on_the_given_folds():
    rows = visits()
    X, y = rows[["x"]], rows["y"]
    assert chainforest.fit(X, y, folds=TimeSeriesSplit(2), **QUICK).expected.rows == 60
    held = [(np.arange(20, 90), np.arange(20))]
    both = chainforest.Classifier([LINEAR, "discriminant"], cv=held).fit(X, y)
    assert both.model_.expected.rows == 20
    with pytest.raises(InputError, match="test some rows more than once"):
        chainforest.fit(X, y, folds=ShuffleSplit(9), **QUICK)
    with pytest.raises(InputError, match="so a number of folds cannot"):
        chainforest.fit(rows, target="y", fold_column="site", folds=3, **QUICK)


@pytest.fixture(scope="module")
def model():
    return chainforest.fit(visits(), weights="w", fold_column="site", **QUICK)


def test_evaluate_uses_the_models_weights_or_says_that_it_cannot(model):
    rows = visits(1)
    rows.loc[:1, ["y", "w"]] = [["maybe", 0], [None, 0]]
    scores, left = model.evaluate(rows, unlabelled="refuse", quiet=True), rows[2:]
    predicted = np.ravel(model.predict(left))
    right = accuracy_score(left["y"], predicted, sample_weight=left["w"])
    assert scores["accuracy"][0] == pytest.approx(right)
    assert scores["promised"][0] == model.expected.score
    assert "88 rows, weighted by 'w'" in scores.attrs["summary"]
    assert "Left out for having the weight 0: 2 of 90" in scores.attrs["summary"]
    given = model.evaluate(left[["x"]], left["y"], sample_weight=left["w"], quiet=True)
    assert given["accuracy"][0] == pytest.approx(right)
    for plain in (model.evaluate(left[["x", "y"]]), model.evaluate(left, weights="")):
        assert plain["accuracy"][0] == pytest.approx(accuracy_score(left["y"], predicted))
        assert "That score was weighted, and today's is not" in plain.attrs["summary"]
        assert np.isnan(plain["promised"][0])
    other = model.evaluate(left.assign(v=1 / left["w"]), weights="v", quiet=True)
    assert "That score was weighted by 'w', and today's by 'v'" in other.attrs["summary"]
    assert np.isnan(other["promised"][0])


def test_like_uses_the_models_columns_where_the_rows_have_them(model, capsys):
    assert chainforest.fit(visits(), like=model).expected == model.expected
    assert "Using --weights 'w', as the model did" in capsys.readouterr().err
    plain = chainforest.fit(visits()[["x", "y"]], like=model)
    assert "the model had --weights 'w', which the rows lack" in capsys.readouterr().err
    assert plain.expected == chainforest.fit(visits()[["x", "y"]], **QUICK).expected
    with pytest.raises(InputError, match="no column 'v'"):
        chainforest.fit(visits(), like=model, weights="v")


def test_classes_that_weights_even_out_keep_accuracy():
    X, y = np.sin(np.arange(200))[:, None], np.arange(200) % 25 == 0
    assert metric_for(chainforest.load_dataset(X, y))[0] == "f1"
    assert metric_for(chainforest.load_dataset(X, y, sample_weight=1 + 23 * y)) is None


@pytest.mark.parametrize(("weight", "is_doubted"), [(0.02, False), (50, True)])
def test_a_class_is_seldom_predicted_by_weight(weight, is_doubted):
    x = np.linspace(0, 1, 400)
    y, is_clear = (np.arange(400) % 2 == 0) & (x < 0.97), x >= 0.97
    # A few rows show class 1 clearly. Its other rows are light, or outweighed where they stand.
    weights = np.where(is_clear, 3, 1) * np.where(y, weight, np.where(is_clear, 1, 1 + weight * 2))
    stump = {"method": DecisionTreeClassifier(max_depth=1, min_samples_leaf=5)}
    fitted = chainforest.Classifier([stump], "accuracy").fit(x[:, None], y | is_clear, weights)
    doubts = fitted.model_.expected.doubts
    assert any("rows by weight" in doubt for doubt in doubts) == is_doubted
    assert any("predicts" in doubt for doubt in doubts) == is_doubted


def test_values_for_a_loaded_data_set_are_refused_with_the_way_to_give_them():
    data = chainforest.load_dataset(visits(), target="y")
    for function in (chainforest.run, chainforest.fit):
        with pytest.raises(InputError, match=r"load_dataset\(…, sample_weight=values\)"):
            function(data, sample_weight=np.arange(90))
