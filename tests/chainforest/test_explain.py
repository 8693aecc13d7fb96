"""`explain`: permutation importance by the user's own columns."""

import warnings
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from chainforest import InputError, load_dataset, load_model
from chainforest.data import Feature, TextFeature
from chainforest.models.explaining import ExplanationWarning, effort, shuffling
from chainforest.models.explaining.shuffling import Shuffler
from chainforest.models.saving import save_model
from chainforest.models.trained_rows import row_digests
from chainforest.standard.lightgbm import LightGBMClassifier
from tests.commands import in_process
from tests.model_fixtures import FIXTURES, fitted_model, user_table

pytestmark = pytest.mark.filterwarnings("ignore:This model does not record")
NAMES = ["=cmd|' /C calc'!A0", "<script>alert(1)</script>", r"$\frac{a}$ & $5", "宽度" * 40]


def trained(estimator, *source, form="scaled", **roles):
    data = load_dataset(*source, **roles)
    model = fitted_model("own", estimator, data, form)
    return replace(model, trained_rows=row_digests(data.X, data.features))


def orders(n_rows, seed):
    """`late` depends on the size, the colour, a word of the note and the date's year."""
    random = np.random.default_rng(seed)
    size, noise = random.normal(size=(2, n_rows))
    colour, shop = random.choice(["red", "green", "blue", "grey"], (2, n_rows))
    is_urgent, days = random.random(n_rows) < 0.5, random.integers(0, 1460, n_rows)
    fillers = random.choice(["one", "two", "box", "door", "left", "blue", "wet"], (n_rows, 3))
    notes = [" ".join([*own, "urgent" * int(u)]) for own, u in zip(fillers, is_urgent, strict=True)]
    logit = size + 2 * (colour == "red") + 2 * is_urgent + days / 400 - 3.3
    return pd.DataFrame(
        {
            **{"noise": noise, "shop": shop, "size": size, "colour": colour, "note": notes},
            "sent": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
            "late": np.where(logit > 0, "yes", "no"),
        }
    )


@pytest.fixture(scope="module")
def model():
    return trained(LogisticRegression(), orders(400, 0), target="late", text="note")


NEW = orders(300, 1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("has_target", [True, False])
def test_the_columns_that_matter_come_first_and_each_counts_once(model, has_target):
    table = model.explain(NEW if has_target else NEW.drop(columns="late"))
    assert list(table) == ["feature", "importance", "spread"]
    assert set(table["feature"][:4]) == {"size", "colour", "note", "sent"}
    assert set(table["feature"][4:]) == {"noise", "shop"}
    assert table["importance"][3] > 3 * table["importance"][4]
    assert (table["spread"][:4] > 0).all()
    measure = "fall in accuracy" if has_target else "mean change in probability"
    assert (table.attrs["measure"], table.attrs["trained_rows"]) == (measure, 0)


@pytest.mark.parametrize("has_target", [True, False])
def test_the_importances_follow_the_models_weights(model, has_target):
    """Far from the boundary in size, no other column decides."""
    is_far = NEW["size"].abs() > 1.8
    rows = NEW.assign(w=np.where(is_far, 1, 1e-9) * (np.arange(300) > 0))
    rows = rows if has_target else rows.drop(columns="late")
    weighted = replace(model, provenance={"reading": {"weights": "w"}})
    with pytest.warns(UserWarning, match="Rows of weight 0 were left out"):
        table = weighted.explain(rows)
    plain = weighted.explain(rows, weights="")
    assert (table.attrs["is_weighted"], table.attrs["all_rows"]) == (True, 299)
    assert plain.equals(model.explain(rows))
    ours, theirs = (found.set_index("feature")["importance"] for found in (table, plain))
    assert ours["size"] > 1.3 * theirs["size"]
    assert model.explain(rows[1:], sample_weight=rows["w"][1:]).equals(table)


def numbers(n_rows, width, seed):
    X = np.random.default_rng(seed).normal(size=(n_rows, width))
    return X, (2 * X[:, 1] + X[:, -1] > 0.5).astype(int)


@pytest.mark.parametrize(
    ("metric", "scoring"),
    [(None, "accuracy"), ("roc_auc", "roc_auc"), ("log_loss", "neg_log_loss")],
)
def test_the_importances_are_scikit_learns(metric, scoring):
    model, (X, y) = (
        trained(LogisticRegression(), *numbers(200, 3, 0), form="dense"),
        numbers(400, 3, 1),
    )
    ours = replace(model, metric=metric).explain(X, y, repeats=40).sort_values("feature")
    theirs = permutation_importance(
        model.estimator, X, y, scoring=scoring, n_repeats=40, random_state=0
    )
    np.testing.assert_allclose(ours["importance"], theirs.importances_mean, rtol=0.05, atol=0.003)
    np.testing.assert_allclose(ours["spread"], theirs.importances_std, rtol=0.5, atol=0.001)
    assert ours["feature"].tolist() == ["column 1", "column 2", "column 3"]


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_asking_about_the_changed_rows_alone_equals_asking_about_all(layout, monkeypatch):
    monkeypatch.setattr(shuffling, "ROWS_AT_ONCE", 40)
    random = np.random.default_rng(0)
    X = random.choice(np.float32([0, 0, 0, 1, 2.5, np.nan]), (30, 5))
    X[:, 4] = 0
    shuffles = [
        (np.array(own), random.permutation(30)) for own in ([4], [0], [3, 1], [4], [2], [4])
    ]
    shuffler = Shuffler(layout(X), lambda rows: sparse.csr_array(rows).toarray())
    for (columns, order), found in zip(shuffles, shuffler.answers(shuffles), strict=True):
        expected = X.copy()
        expected[:, columns] = X[order][:, columns]
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_very_wide_rows_are_screened_within_the_work_allowed(is_sparse, monkeypatch):
    monkeypatch.setattr(effort, "WORK", 100_000)
    monkeypatch.setattr(effort, "SCREENING_WORK", 25_000)
    monkeypatch.setattr(effort, "SHORTLIST", 10)
    X = (np.random.default_rng(0).random((1500, 3000 if is_sparse else 1000)) < 0.01).astype(float)
    X[:, [7, 500]], X[:, 3] = np.random.default_rng(1).random((1500, 2)) < 0.3, 0
    X, y = sparse.csr_array(X) if is_sparse else X, (X[:, 7] + X[:, 500] > 0).astype(int)
    model, asked = trained(LogisticRegression(), X[:800], y[:800], form="dense"), []
    ask = model.estimator.decision_function
    model.estimator.decision_function = lambda rows: asked.append(rows.shape[0]) or ask(rows)
    with pytest.warns(ExplanationWarning, match="listed last without an importance"):
        table = model.explain(X[800:], y[800:])
    assert set(table["feature"][:2]) == {"column 8", "column 501"}
    assert len(table) == X.shape[1]
    assert table.set_index("feature")["importance"]["column 4"] == 0
    assert table["importance"][-100:].isna().all()
    assert sum(asked) < 2 * effort.WORK


def test_long_files_are_sampled_and_the_seed_decides(model):
    first, again, other = (model.explain(NEW, rows=50, seed=seed) for seed in (1, 1, 2))
    assert (first.attrs["rows"], first.attrs["all_rows"]) == (50, 300)
    assert first.equals(again)
    assert not first.equals(other)


def test_it_says_how_many_rows_were_trained_on(model, tmp_path):
    save_model(model, tmp_path / "model", {})
    pd.concat([NEW, orders(400, 0)[:70]]).iloc[::-1, ::-1].to_csv(
        tmp_path / "some.csv", index=False
    )
    loaded = load_model(tmp_path / "model")
    with pytest.warns(ExplanationWarning, match="trained on 70 of these 370 rows") as caught:
        loaded.explain(tmp_path / "some.csv", rows=20)
    assert caught[0].filename == __file__
    with pytest.warns(ExplanationWarning, match="trained on all 400 of these rows"):
        loaded.explain(orders(400, 0), rows=20)


def test_rows_that_match_by_chance_are_not_called_training_rows():
    X = np.random.default_rng(0).integers(0, 2, (400, 8))
    with pytest.warns(ExplanationWarning, match="same values as .* may be chance"):
        trained(LogisticRegression(), X[:200], X[:200, 0]).explain(X[200:])


def test_a_rows_digest_never_changes():
    X = np.float32([[0, 1.5, 0], [np.nan, 0, 1], [-0.0, 0, np.nan]])
    features = [Feature("a"), Feature("b"), TextFeature("c", ("one text", "another"))]
    digests = row_digests(X, features).tolist()
    assert digests == [1449251801987897777, 14108842960133284011, 13217844290833904124]
    assert row_digests(sparse.csr_array(X), features).tolist() == digests


@pytest.mark.parametrize(
    "name", ["1/multi-class-forest", "1/multi-label-chain-lr", "2/multi-class-ensemble",
             "2/multi-label-ensemble", "2/multi-label-lightgbm"]
)  # fmt: skip
def test_stored_models_of_any_kind_and_age_are_explained(name):
    model = load_model(FIXTURES / f"models-{name}.model")
    with pytest.warns(ExplanationWarning, match="cannot tell whether these are among them"):
        table = model.explain(user_table())
    assert set(table["feature"]) == {"size", "colour"}
    assert table.attrs["trained_rows"] is None
    assert table.attrs["metric"] in ("accuracy", "subset_accuracy")
    assert table["importance"][0] > 0


def test_labels_are_read_from_columns_tags_or_y():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=list("abc"))
    Y = pd.DataFrame({"hot": X["a"] > 0, "wet": X["c"] > 0})
    tags = [";".join(Y.columns[row]) for row in Y.to_numpy()]
    estimator = OneVsRestClassifier(LogisticRegression())
    model = replace(trained(estimator, X.assign(tags=tags), labels="tags"), trained_rows=None)
    expected = model.explain(X.assign(tags=tags))
    assert expected["feature"][2] == "b"
    assert expected.attrs["measure"] == "fall in subset accuracy"
    for arguments in ([X.join(Y)], [X, Y.iloc[:, ::-1]], [X, Y.to_numpy()], [X, tags]):
        assert model.explain(*arguments).equals(expected)
    assert model.explain(X.assign(other=tags), target="other").equals(expected)
    with pytest.warns(UserWarning, match="some of the labels, but not 'wet'"):
        assert model.explain(X.assign(hot=Y["hot"])).attrs["metric"] is None


def test_rows_that_cannot_be_scored_are_left_out_with_a_warning(model):
    rows = NEW.assign(late=["maybe"] * 4 + [None] * 6 + NEW["late"][10:].tolist())
    with warnings.catch_warnings(record=True, action="always") as caught:
        table = model.explain(rows, metric="roc_auc")
    unlabelled, unknown = (str(own.message) for own in caught)
    assert "6 of 300" in unlabelled
    assert "4 rows were left out for a class that the model does not know: 'maybe'" in unknown
    score = roc_auc_score(NEW["late"][10:] == "yes", model.predict_proba(NEW[10:])["yes"])
    assert table.attrs["score"] == pytest.approx(score)
    assert model.explain(NEW.assign(late=None), rows=20).attrs["metric"] is None


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_without_a_header_a_feature_is_not_taken_for_the_target(tmp_path):
    X, y = numbers(60, 2, 0)
    np.savetxt(whole := tmp_path / "whole.csv", np.c_[y, X], "%g", ",")
    np.savetxt(bare := tmp_path / "bare.csv", X, "%g", ",")
    model = trained(LogisticRegression(), whole, target="column 1", header_row=0)
    assert model.explain(whole, header_row=0).attrs["metric"] == "accuracy"
    assert model.explain(bare, header_row=0).attrs["metric"] is None


def test_a_method_without_probabilities_is_explained_by_its_decisions():
    model, (X, y) = trained(LinearSVC(), *numbers(200, 3, 0)), numbers(200, 3, 1)
    assert model.explain(X).attrs["measure"] == "share of predictions changed"
    assert model.explain(X, y, metric="roc_auc")["feature"][0] == "column 2"
    with pytest.raises(InputError, match="no probabilities, which log loss needs"):
        model.explain(X, y, metric="log_loss")


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (NEW[:1], {}, "One row cannot be shuffled"),
        (NEW, {"repeats": 1}, "--repeats takes a whole number from 2"),
        (NEW, {"seed": -1}, "--seed takes"),
        (NEW, {"metric": "roc"}, "'roc' is no metric of binary data"),
        (NEW, {"target": "lat"}, "no column 'lat'"),
        (NEW, {"y": np.ones((300, 2))}, "2 columns, but the model predicts one class"),
        (NEW.drop(columns="late"), {"metric": "f1"}, "--metric needs the true classes"),
        (NEW.drop(columns="size"), {}, "no column 'size'"),
        (NEW.assign(late="yes"), {"metric": "roc_auc"}, "ROC AUC of these 300 rows is undefined"),
        (NEW.assign(late="maybe"), {}, "Every row of X has a class that the model does not know"),
    ],
)
def test_bad_input_is_named(model, rows, options, message):
    with pytest.raises(InputError, match=message):
        model.explain(rows, **options)


def test_the_command_writes_a_table_and_a_picture_in_which_names_stay_text(tmp_path):
    X, y = numbers(100, 4, 0)
    pd.DataFrame(X, columns=NAMES).assign(y=y).to_csv(data := tmp_path / "data.csv", index=False)
    save_model(trained(LogisticRegression(), data, target="y"), saved := tmp_path / "model", {})
    done = in_process("explain", saved, data, "--out", tmp_path / "importance.csv")
    written = pd.read_csv(tmp_path / "importance.csv")["feature"].tolist()
    assert written[:2] == [NAMES[1], NAMES[3]]
    assert set(written[2:]) == {f"'{NAMES[0]}", NAMES[2]}
    picture = ElementTree.parse(tmp_path / "importance.svg")
    assert set(NAMES[:3]) <= {element.text for element in picture.findall(".//{*}text")}
    assert not picture.findall(".//{*}script")
    assert all(name in done.stdout for name in NAMES[:3])
    assert "Warning: The model was trained on all 100 of these rows" in done.stderr
    assert "20/20" in done.stderr
    in_process("explain", saved, data, "--picture", tmp_path / "own.png")
    assert (tmp_path / "own.png").read_bytes().startswith(b"\x89PNG")
    assert (
        "overwrite the input" in in_process("explain", saved, data, "--out", data, expect=2).stderr
    )
    assert (
        ".png or .pdf" in in_process("explain", saved, data, "--picture", "x.gif", expect=2).stderr
    )


def test_page_values_matter_most_to_online_shoppers(shared_data):
    rows = pd.read_csv(shared_data / "shoppers/online_shoppers_intention.csv", sep=";")
    estimator = LightGBMClassifier(60, learning_rate=0.1, folds=0)
    model = trained(estimator, rows[::2], form="frame", target="Revenue")
    with pytest.warns(ExplanationWarning, match="may be chance"):
        assert model.explain(rows[1::2], rows=1000)["feature"][0] == "PageValues"


@pytest.mark.filterwarnings("ignore::chainforest.models.explaining.ExplanationWarning")
def test_a_class_that_is_spelled_like_a_gap_is_scored(tmp_path):
    rows = pd.DataFrame({"x": np.linspace(0, 1, 40), "region": ["EU"] * 20 + ["NA"] * 20})
    rows.to_csv(tmp_path / "rows.csv", index=False)
    model = trained(LogisticRegression(), rows, target="region")
    assert model.explain(tmp_path / "rows.csv", quiet=True).attrs["all_rows"] == 40
