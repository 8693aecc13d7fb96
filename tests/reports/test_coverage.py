"""The section on accuracy against the share of rows answered, and the verdict's sentence."""

import shutil

import numpy as np
import pytest

from tests.reports.browser import chromium, run_faults
from tests.reports.pages import report, table

HEADING = "Accuracy against the share of rows answered"


def abstain(run, method, cut, split="test", rows=None):
    """Its last 80% are right, and surer than the others."""
    run.fit("data", method, 0.8, split, 0, rows, gives="probabilities")
    record = run.records[-1][2]
    for place, row in enumerate(sorted(record["predictions"], key=lambda row: row["correct"])):
        row["confidence"] = place / len(record["predictions"])
    record |= {"min_accuracy": 0.95, "cut": cut, "best_accuracy": 0.912}


def test_a_run_without_confidences_draws_its_probabilities(run):
    run.dataset("data", kind="multi-label")
    run.fit("data", "a", 0.8, gives="probabilities")
    text, points = report(run).text, table(run, "coverage")
    assert HEADING in text
    assert "Confidence is the product" in text
    assert points[["answered", "accuracy"]].iloc[-1].tolist() == [1, 0.8]
    assert not points["chosen"].any()


def test_decisions_alone_have_no_section(run):
    run.dataset("data")
    run.fit("data", "a", 0.8)
    assert HEADING not in report(run).text


@pytest.mark.parametrize(
    ("cuts", "said", "is_doubt"),
    [
        ((0.25, 0.5), "answers 62.5% of the test rows, and 100.0% of those are right", False),
        ((0.0, 0.0), "That misses it by more than chance explains.", True),
        ((0.5, None), "On 1 of the 2 splits it cannot reach that accuracy", True),
        ((None, None), "answers none. The best that can be reached is 91.2%", True),
    ],
)
def test_the_verdict_pools_the_splits_each_by_its_own_cut(
    run, plain_executor, cuts, said, is_doubt
):
    run.dataset("data")
    for fold, cut in enumerate(cuts):
        abstain(run, "a", cut, f"fold-{fold + 1}", np.arange(fold, 400, 2))
    assert said in report(run).text
    [line] = [line for line in (run.place / "verdict.txt").read_text().split("\n") if said in line]
    assert line.startswith("Doubt:") == is_doubt


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_chosen_cut_is_clean_in_chromium_and_names_stay_text(run):
    run.dataset("data")
    abstain(run, "<img src=x>_with_a_very_long_name_for_a_method_of_the_users_own", 0.3)
    abstain(run, "b", None)
    assert "img" not in report(run).tags
    assert table(run, "coverage").query("chosen")["answered"].tolist() == [0.7]
    with chromium() as browser:
        assert run_faults(browser, run.place) == []
