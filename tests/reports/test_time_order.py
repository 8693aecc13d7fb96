"""Rows that are neighbours in time are right or wrong together. `pytest -s` prints the rates."""

import os

import numpy as np
import pytest

from chainforest.core.metrics import METRICS
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.statistics.comparison import Comparison
from chainforest.core.target import Target
from reports.analysis.chance import beats_chance
from tests.reports.pages import report, table
from tests.reports.runs import Held

pytestmark = pytest.mark.usefixtures("undrawn")

RUNS = int(os.environ.get("SIMULATED_RUNS", 100))
# 5%, and two standard errors for the simulation's luck.
MOST = 0.05 + 2 * (0.05 * 0.95 / RUNS) ** 0.5
ROWS, TARGET = 400, Target("ab", False, 1)
# The file is not in time order.
TIME_RANKS = np.random.default_rng(0).permutation(ROWS)


def spells(rng, length, share=0.5):
    """0 or 1 for each row, drawn anew about every `length` rows in time."""
    spell = np.cumsum(rng.random(ROWS) < 1 / length)
    return (rng.random(ROWS + 1) < share).astype(int)[spell][TIME_RANKS]


def held(metric, y, decisions):
    outputs = Outputs(decisions, np.eye(2, dtype=np.float32)[decisions])
    return Held.of(METRICS[metric], Truth(y, 2, 1), outputs, ("time", 0), np.arange(ROWS), 1200)


def compared(metric, skills, length, seed, time_ranks):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=ROWS)
    fits = [held(metric, y, np.where(spells(rng, length, skill), y, 1 - y)) for skill in skills]
    fits.sort(key=lambda fit: -fit.score)
    by_method = {str(place): {fit.split: fit} for place, fit in enumerate(fits)}
    return Comparison(by_method, METRICS[metric], TARGET, None, time_ranks)


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1", "roc_auc"])
def test_equal_methods_that_err_in_spells_seldom_have_a_winner(metric):
    by_rows, by_blocks = (
        np.mean([compared(metric, [0.7, 0.7], 8, seed, ranks).has_winner for seed in range(RUNS)])
        for ranks in (None, TIME_RANKS)
    )
    print(f"\n{metric}, winner of 2 equal: {by_rows:.1%} by rows, {by_blocks:.1%} by blocks")
    assert by_blocks <= MOST < by_rows


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1", "roc_auc"])
def test_a_wide_lead_over_five_methods_is_still_found(metric):
    assert compared(metric, [0.95, *[0.65] * 5], 1, 0, TIME_RANKS).has_winner


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc"])
def test_luck_over_spells_is_not_learning(metric):
    def passes(seed, skill, time_ranks):
        rng = np.random.default_rng(seed)
        y, guess = spells(rng, 8), spells(rng, 8)
        fit = held(metric, y, np.where(rng.random(ROWS) < skill, y, guess))
        return beats_chance([fit], TARGET, METRICS[metric], 0.05, None, time_ranks)

    by_rows, noise, signal = (
        np.mean([passes(seed, *case) for seed in range(RUNS)])
        for case in ((0, None), (0, TIME_RANKS), (0.5, TIME_RANKS))
    )
    print(f"\n{metric}, luck: {by_rows:.1%} by rows, {noise:.1%} by blocks; signal {signal:.1%}")
    assert noise <= MOST < by_rows
    assert signal > 0.9


@pytest.mark.parametrize("period", [2, 24, 40])
def test_labels_that_follow_a_cycle_can_be_learned(period):
    y = (TIME_RANKS % period < period / 2).astype(int)
    assert beats_chance(
        [held("accuracy", y, y)], TARGET, METRICS["accuracy"], 0.01, None, TIME_RANKS
    )


def test_the_report_uses_the_stored_order_in_time_or_else_that_of_the_rows(run):
    test_rows = np.arange(200, 400)
    stored = np.r_[:200, run.rng.permutation(test_rows)]
    for name, split, facts, is_wrong in (
        ("random", "holdout", {}, test_rows >= 340),
        ("ordered", "time", {}, test_rows >= 340),
        ("timed", "time", {"time_ranks": stored.tolist()}, stored[test_rows] >= 340),
    ):
        run.dataset(name, **facts)
        run.fit(name, "a", lambda y, wrong=is_wrong: (y + wrong) % 3, split)
        run.fit(name, "b", 0.3, split)
    text = report(run).text
    board = table(run, "leaderboard").query("method == 'a'").set_index("dataset")
    width = board["high"] - board["low"]
    assert width["timed"] == pytest.approx(width["ordered"])
    assert width["ordered"] > 3 * width["random"]
    assert text.count("resamples blocks of test rows that are neighbours in time") == 2
    assert "The bootstrap drew blocks of neighbouring rows in time together." in text
