"""The numbers behind the confusion matrix, the curves and the thresholds, against scikit-learn."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

import chainforest
from chainforest.core.deciding.forms import ClassWeights
from chainforest.core.outputs import Outputs, Truth
from reports.analysis.curves import calibration, curves
from reports.analysis.study import studies
from reports.figures.confusion import _shown, _written
from reports.tables.mistakes import Mistakes
from reports.wording.phrases import percent
from tests.reports.pages import report, table

pytestmark = pytest.mark.usefixtures("undrawn")


@pytest.fixture(params=["two classes", "classes", "labels"])
def task(request):
    """Its truth and probabilities, which have many ties, and both as scikit-learn takes them."""
    rng, size = np.random.default_rng(0), 2 if request.param == "two classes" else 5
    given = rng.dirichlet(np.full(size, 0.5), 500).round(2)
    if request.param == "labels":
        y = (rng.random(given.shape) < given).astype(int)
        return Truth(y, size), given, (y.ravel(), given.ravel())
    y = (given + rng.random(given.shape)).argmax(axis=1)
    if size == 2:
        return Truth(y, size, 0), given, (y == 0, given[:, 0])
    return Truth(y, size), given, (np.eye(size)[y].ravel(), given.ravel())


def test_the_curves_are_scikit_learns(task):
    truth, given, cells = task
    found = curves(truth, Outputs(truth.y, given))
    false, true, _ = metrics.roc_curve(*cells, drop_intermediate=False)
    corners = set(map(tuple, np.column_stack([false, true]).round(12)))
    assert set(map(tuple, found.roc.round(12))) <= corners
    assert metrics.auc(*found.roc.T) == pytest.approx(metrics.roc_auc_score(*cells))
    assert found.roc_auc == pytest.approx(metrics.roc_auc_score(*cells))
    precision, recall, _ = (own[::-1] for own in metrics.precision_recall_curve(*cells))
    rises = np.flatnonzero(np.diff(recall)) + 1
    assert found.precision_recall == pytest.approx(np.column_stack([recall, precision])[rises])
    assert found.average_precision == pytest.approx(metrics.average_precision_score(*cells))


def test_the_calibration_is_scikit_learns(task):
    truth, given, cells = task
    if truth.y.ndim == 1 and truth.positive is None:
        cells = given.argmax(axis=1) == truth.y, given.max(axis=1)
    found = calibration(truth, given)
    expected = np.transpose(calibration_curve(*cells, n_bins=10))
    assert found[["observed", "probability"]].to_numpy() == pytest.approx(expected)
    assert found["cases"].sum() == len(cells[0])


def test_rows_of_one_class_have_no_curve():
    assert curves(Truth(np.ones(4, int), 2, 1), Outputs(np.ones(4), np.full((4, 2), 0.5))) is None


def cross_validated(run, labels, kind="multi-class", fit=None, **facts):
    """Two repeats of two folds. Returns the first repeat's rows, as the run has stored them."""
    run.dataset("d", labels, kind, **facts)
    for repeat, k in np.ndindex(2, 2):
        place = f"fold-{k}", repeat, np.arange(k, 400, 2)
        run.fit("d", "a", 0.7, *place, **{"gives": "probabilities", **(fit or {})})
    page = report(run)
    stored = pd.read_parquet(run.place / "predictions.parquet").query("repeat == 0")
    return page, stored.set_index("row")


@pytest.mark.parametrize("classes", [3, 100])
def test_the_confusion_is_scikit_learns(run, classes):
    labels = [f"c{number}" for number in range(classes)]
    _, stored = cross_validated(run, labels)
    sides = (stored[side].str[0] for side in ("actual", "predicted"))
    expected = pd.DataFrame(metrics.confusion_matrix(*sides, labels=labels), labels, labels)
    pairs = table(run, "confusion")
    assert pairs["rows"].tolist() == [
        expected.loc[own.actual, own.predicted] for own in pairs.itertuples()
    ]
    assert pairs["rows"].is_monotonic_decreasing
    assert pairs["rows"].sum() == (~stored["correct"]).sum()
    folder = run.written()
    [study] = studies(folder.tables(), folder.rankings)
    names, drawn, _ = _shown(study, Mistakes(study, "a"))
    kept = [name for name in names if name in labels]
    assert (len(kept), pairs["actual"][0] in kept) == (min(classes, 10), True)
    assert (drawn[: len(kept), : len(kept)] == expected.loc[kept, kept].to_numpy()).all()
    assert drawn[: len(kept)].sum(axis=1).tolist() == expected.loc[kept].sum(axis=1).tolist()


def test_the_pages_figures_are_weighted_as_scikit_learns(run):
    weights = np.random.default_rng(0).lognormal(5, 1, 400)
    page, stored = cross_validated(run, "ab", positive="b", weights=weights)
    stored = stored.sort_index()
    actual, predicted = (stored[side].str[0] == "b" for side in ("actual", "predicted"))
    given, weighted = np.stack(stored["probabilities"])[:, 1], {"sample_weight": weights}
    confusion = metrics.confusion_matrix(actual, predicted, **weighted) / weights.mean()
    pairs = table(run, "confusion").sort_values("actual")
    assert pairs["weight"].tolist() == pytest.approx([confusion[0, 1], confusion[1, 0]])
    assert pairs["rows"].sum() == (actual != predicted).sum()
    wrong = 1 - metrics.accuracy_score(actual, predicted, **weighted)
    assert f"({percent(wrong)} of the weight)" in page.text

    [curve] = table(run, "curves").itertuples()
    assert curve.roc_auc == pytest.approx(metrics.roc_auc_score(actual, given, **weighted))
    gaps = pd.Series(weights * (given - actual)).groupby(np.ceil(10 * given)).sum()
    assert curve.calibration_error == pytest.approx(gaps.abs().sum() / weights.sum())

    both = pd.read_parquet(run.place / "predictions.parquet")
    sides = (both[side].str[0] for side in ("actual", "predicted"))
    f1 = metrics.f1_score(*sides, average=None, sample_weight=weights[both["row"]])
    assert table(run, "labels")["f1"].tolist() == pytest.approx(f1)
    assert table(run, "labels")["test_rows"].sum() == 400


def test_labels_are_confused_where_one_stands_in_for_another(run):
    run.dataset("d", "wxyz", "multi-label")
    actual, predicted = run.fit("d", "a", lambda own: own[:, [1, 0, 2, 3]])
    text = report(run).text
    counts = metrics.multilabel_confusion_matrix(actual, predicted)
    pairs = table(run, "confusion").set_index(["actual", "predicted"])["rows"]
    assert pairs.to_dict() == {("w", "x"): counts[0, 1, 0], ("x", "w"): counts[1, 1, 0]}
    assert "Worst labels" in text
    assert "its mistakes cannot be ordered by confidence" in text


def test_the_surest_mistakes_are_named_by_their_rows(run):
    page, stored = cross_validated(run, "abc")
    wrong = stored[~stored["correct"]]
    given = pd.Series(
        [own.probabilities["abc".index(own.predicted[0])] for own in wrong.itertuples()],
        wrong.index,
    )
    expected, found = given.sort_values(ascending=False)[:100], table(run, "mistakes")
    assert found["row"].tolist() == expected.index.tolist()
    assert found["probability"].to_numpy() == pytest.approx(expected.to_numpy())
    assert found["actual"].tolist() == wrong.loc[found["row"], "actual"].str[0].tolist()
    assert f"<tr><td>{expected.index[0]}<td" in page.html


def test_labels_have_mistakes_of_both_kinds_with_their_rows_in_the_test_file(run):
    run.dataset("d", "xyz", "multi-label", first_test_row=200)
    actual, predicted = run.fit("d", "a", 0.2, gives="scores")
    report(run)
    scores, found = run.matrices["key0"]["decision_scores"], table(run, "mistakes")
    added, missed = (found[found["mistake"] == kind] for kind in ("predicted", "missed"))
    assert added["decision_score"].tolist() == pytest.approx(
        np.sort(scores[predicted > actual])[::-1][:50]
    )
    assert missed["decision_score"].tolist() == pytest.approx(
        np.sort(scores[predicted < actual])[:50]
    )
    assert actual[missed["file_row"], missed["label"].map("xyz".index)].all()
    assert (found["row"] - found["file_row"] == 200).all()


@pytest.mark.parametrize("splits", [{}, {"folds": 2}])
def test_a_mistake_is_found_in_the_users_file_past_dropped_rows(tmp_path, plain_executor, splits):
    files = {}
    for name, mislabelled in {"training": 31, "test": 12}.items():
        rows = pd.DataFrame({"x": np.arange(40) % 2 + np.arange(40) / 400, "y": ["n", "y"] * 20})
        rows.loc[[0, 7, 39], "y"] = None
        rows.loc[mislabelled, "y"] = "yn"[mislabelled % 2]
        rows.to_csv(files.setdefault(name, tmp_path / f"{name}.csv"), index=False)
    data = chainforest.load_dataset(
        files["training"], test=files["test"], target="y", unlabelled="drop"
    )
    chainforest.run(data, methods=["discriminant"], out=tmp_path / "run", quiet=True, **splits)
    found = pd.read_csv(tmp_path / "run/tables/mistakes.csv")
    expected = {("test", 12), ("training", 31)} if splits else {("test", 12)}
    assert set(zip(found["file"], found["file_row"], strict=True)) == expected


@pytest.mark.parametrize(("weights", "chosen"), [(None, 0.5), ([0.63, 0.37], 0.37)])
def test_the_thresholds_are_scikit_learns(run, weights, chosen):
    rule = weights and {"decision": json.dumps(ClassWeights(None, np.array(weights)).to_json())}
    page, stored = cross_validated(run, "yn", fit=rule, positive="y")
    y, given = stored["actual"].str[0] == "y", stored["probabilities"].str[0]
    found = table(run, "thresholds")
    for row in found.itertuples():
        flagged = given >= row.threshold
        expected = metrics.precision_recall_fscore_support(
            y, flagged, average="binary", zero_division=np.nan
        )
        own = (row.precision, row.recall, row.f1, row.flagged)
        assert own == pytest.approx((*expected[:3], flagged.mean()), nan_ok=True)
    assert found["threshold"][found["in_use"]].tolist() == pytest.approx([chosen], abs=1e-3)
    assert ("(chosen)" in page.text) == found["chosen"].any() == bool(weights)
    assert "0.5 (default)" in page.text
    [best] = found.query("not in_use").nlargest(1, "f1")["threshold"]
    assert f"chainforest predict d-cut.model FILE --threshold {best}" in page.text
    assert f"--method a --threshold {best} --out d-cut.model" in page.text
    assert table(run, "curves")["roc_auc"].item() == pytest.approx(metrics.roc_auc_score(y, given))


def test_decisions_that_follow_no_threshold_get_a_row_of_their_own(run):
    run.dataset("d", "ny", positive="y")
    actual, predicted = run.fit("d", "a", 0.8, gives="probabilities")
    run.matrices["key0"]["probabilities"][:20] = 0.1, 0.9
    assert "own decisions follow no threshold" in report(run).text
    [row] = table(run, "thresholds").query("in_use").itertuples()
    assert row.f1 == pytest.approx(metrics.f1_score(actual, predicted))


def test_a_tie_that_the_method_does_not_flag_is_not_counted_as_its_own(run):
    run.dataset("d", "ny", positive="y")
    actual, predicted = run.fit("d", "a", 0.8, gives="probabilities")
    run.matrices["key0"]["probabilities"][np.flatnonzero(predicted == 0)[:30]] = 0.5
    report(run)
    [row] = table(run, "thresholds").query("in_use").itertuples()
    assert row.f1 == pytest.approx(metrics.f1_score(actual, predicted))


def test_large_data_is_sampled_for_the_curves_alone(run, monkeypatch):
    monkeypatch.setattr("reports.analysis.pooling.MOST_CELLS", 600)
    _, stored = cross_validated(run, "abc")
    assert table(run, "calibration")["cases"].sum() == 200
    assert table(run, "confusion")["rows"].sum() == (~stored["correct"]).sum()


def test_a_count_fits_a_narrow_cell():
    counts = [999, 1000, 9949, 9950, 999_499, 999_500, 12_345_678]
    written = ["999", "1.0k", "9.9k", "10k", "999k", "1.0M", "12M", "<0.1", "0.3", "3", "12"]
    assert [_written(count, True) for count in (*counts, 0.01, 0.26, 3.0, 12.3)] == written
