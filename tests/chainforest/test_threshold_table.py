"""The table from which to choose a cut, against scikit-learn and against `predict`."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn import metrics

import chainforest
from chainforest.core.deciding.calibration import Calibration
from chainforest.core.deciding.forms import AtLeast, ClassWeights
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.threshold_table import DEFAULT, Cut, cut_of, threshold_table
from reports.wording.thresholds import exactly
from tests.commands import in_process

COSTS = np.array([[0.0, 1.0], [10.0, 0.0]])
SCORES = {
    "rare": lambda rng: special.expit(rng.normal(-6, 1, 400)),
    "overconfident": lambda rng: special.expit(rng.normal(0, 30, 400)),
    "tied": lambda rng: rng.binomial(10, 0.3, 400) / 10,
    "tied singles": lambda rng: np.float32(rng.binomial(10, 0.6, 400) / 10),
    "singles": lambda rng: rng.random(400, np.float32),
}


def outputs_of(given):
    return Outputs((given >= 0.5).astype(int), np.column_stack([1 - given, given]).astype(float))


@pytest.mark.parametrize("kind", SCORES)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_each_printed_threshold_gives_its_rows_figures(kind, is_weighted):
    rng = np.random.default_rng(0)
    given, weights = SCORES[kind](rng), rng.gamma(2, size=400) if is_weighted else None
    y = (rng.random(400) < 0.5 * given / given.max()).astype(int)
    table = threshold_table(Truth(y, 2, 1, weights), outputs_of(given), DEFAULT, COSTS)
    scaled = np.ones(400) if weights is None else weights / weights.mean()
    for row in table.itertuples():
        flagged = given >= (2 if np.isnan(row.threshold) else float(exactly(row.threshold)))
        cells = metrics.confusion_matrix(y, flagged, sample_weight=scaled)
        assert (row.false_alarms, row.missed, row.found) == pytest.approx(cells.ravel()[1:])
        assert row.cost == pytest.approx((cells * COSTS).sum() / 400)
        ratios = metrics.precision_recall_fscore_support(
            y, flagged, average="binary", sample_weight=weights, zero_division=np.nan
        )[:3]
        expected = (*ratios, ratios[0] / np.average(y, weights=weights))
        assert (row.precision, row.recall, row.f1, row.lift) == pytest.approx(expected, nan_ok=True)
    assert (table["flagged"].diff().dropna() > 0).all()
    assert table["flagged"].iloc[[0, -1]].tolist() == pytest.approx([0, 1])
    assert len(table) > 6
    hindsight = min(scaled @ COSTS[y, (given >= cut) * 1] for cut in [*np.unique(given), 2])
    assert table["cost"].min() == pytest.approx(hindsight / 400)


def test_only_the_models_own_cut_may_flag_nothing():
    given = SCORES["rare"](np.random.default_rng(0))
    truth, outputs = Truth(np.arange(400) % 2, 2, 1), outputs_of(given)
    table = threshold_table(truth, outputs, DEFAULT)
    assert table.query("flagged == 0 or in_use")["note"].tolist() == ["default"]
    assert (table["flagged"] <= 0.2).sum() > len(table) / 2
    table = threshold_table(truth, outputs, Cut(0.0123456789, "chosen"))
    assert table.query("flagged == 0 or in_use")["threshold"].tolist() == [0.0123]


def test_equal_probabilities_give_one_row():
    table = threshold_table(Truth(np.arange(4) % 2, 2, 1), outputs_of(np.full(4, 0.3)), DEFAULT)
    assert table["note"].tolist() == ["default"]


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("slope", [2, 0.1])
@pytest.mark.parametrize("weights", [[0.25, 0.75], [0.75, 0.25]])
def test_a_calibrated_rule_is_shown_as_the_threshold_that_decides_alike(positive, slope, weights):
    lines = Calibration(False, 1e-7, np.full(2, slope), np.array([0.07, -0.02]))
    rule, given = ClassWeights(lines, np.array(weights)), special.expit(np.arange(-15, 15, 0.3))
    decided = rule.apply(outputs := outputs_of(given))
    table = threshold_table(Truth(decided, 2, positive), outputs, cut_of(rule, positive))
    [row] = table.query("in_use").itertuples()
    assert (row.note, row.missed, row.false_alarms) == ("chosen", 0, 0)


def test_a_rule_may_be_saved_or_follow_no_threshold():
    assert cut_of(AtLeast(None, 1, 0.2123), 1) == (0.2123, "saved")
    assert cut_of(ClassWeights(None, np.array([1.0, 0.0])), 1) == (None, "chosen")


def test_a_tie_at_a_rules_threshold_stays_unflagged():
    given, rule = np.array([0.25, 0.5, 0.5, 0.75]), ClassWeights(None, np.ones(2))
    table = threshold_table(Truth(np.arange(4) % 2, 2, 1), outputs_of(given), cut_of(rule, 1))
    assert table.query("in_use")[["threshold", "flagged_rows"]].to_numpy().tolist() == [[0.7, 1]]


def test_evaluate_gives_the_thresholds_that_predict_takes(plain_executor, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(size=400)})
    rows["y"] = np.where(rows["x"] + rng.normal(0, 0.5, 400) > 1, "churn", "stay")
    asked = {"target": "y", "methods": ["discriminant"], "quiet": True}
    model = chainforest.fit(rows[:200], out="m.model", costs="churn -> stay = 10", **asked)
    (new := rows[200:]).to_csv("new.csv", index=False)
    flags = ("--thresholds", "--thresholds-out", "t.csv")
    said = in_process("evaluate", "m.model", "new.csv", *flags).stdout
    table = pd.read_csv("t.csv")
    for row in table.dropna(subset="threshold").itertuples():
        flagged = model.predict(new, threshold=row.threshold)["y"] == "churn"
        found = flagged & (new["y"] == "churn")
        assert (flagged.sum(), found.sum()) == (row.flagged_rows, row.found)
        assert f" {exactly(row.threshold)} " in said
    scores = model.evaluate(new, quiet=True)
    assert table.query("in_use")["cost"].item() == pytest.approx(scores["cost"].item())
    assert pd.DataFrame(scores.attrs["thresholds"])["found"].equals(table["found"])
    rows.assign(y=rows["y"].mask(rows["x"] < -1, "new")).to_csv("three.csv", index=False)
    chainforest.fit("three.csv", out="three.model", **asked)
    refused = in_process(
        "evaluate", "three.model", "three.csv", "--keep-trained", "--thresholds", expect=2
    )
    assert "binary model with probabilities" in refused.stderr
