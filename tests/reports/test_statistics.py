"""The statistics against published figures and independent libraries."""

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats
from sklearn.datasets import make_moons
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.svm import SVC
from statsmodels.stats.multitest import multipletests

from reports.analysis import bootstrap
from reports.analysis.comparison import Comparison
from reports.analysis.estimate import Estimate, holm, over_rows, over_splits
from reports.analysis.fits import Fit
from reports.analysis.ranks import rank
from reports.store.schemas import METRICS
from tests.reports.runs import prediction_rows, scored


def fit(actual, predicted, metric, labels, split=("test", 0), rows=None):
    rows = np.arange(len(actual)) if rows is None else rows
    table = pa.Table.from_pylist(prediction_rows(rows, actual, predicted, labels))
    return Fit(split, scored(actual, predicted)[metric], 4 * len(rows), len(rows), table)


def compare(correct, groups=None):
    """Methods on one test set, each given by which rows it gets right."""
    fits = {}
    for name, right in correct.items():
        table = pa.table({"row": np.arange(len(right)), "correct": right})
        fits[name] = {("test", 0): Fit(("test", 0), right.mean(), 100, len(right), table)}
    return Comparison(fits, "accuracy", "ab", False, groups)


def test_the_corrected_t_test_gives_scikit_learns_worked_example():
    """'Statistical comparison of models using grid search' has t = 0.750, one-sided p = 0.227."""
    X, y = make_moons(noise=0.352, random_state=1, n_samples=100)
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    rbf, linear = (
        cross_val_score(SVC(kernel=kernel), X, y, cv=folds, scoring="roc_auc")
        for kernel in ("rbf", "linear")
    )
    estimate = over_splits(rbf - linear, 10 / 90, step=0.1)
    assert estimate.value / estimate.variance**0.5 == pytest.approx(0.750, abs=5e-4)
    assert estimate.p_value / 2 == pytest.approx(0.227, abs=5e-4)


def test_splits_that_share_nothing_give_students_test():
    values = np.random.default_rng(0).normal(0.01, 0.02, 8)
    estimate, student = over_splits(values, 0, step=0.01), stats.ttest_1samp(values, 0)
    assert estimate.p_value == pytest.approx(student.pvalue)
    assert estimate.interval() == pytest.approx(tuple(student.confidence_interval()))


def test_seeds_alone_give_students_test():
    values = np.array([0.02, 0.05, 0.01, 0.03])
    estimate = over_rows(values, np.tile(values[:, None], 50), units=100, step=0)
    assert estimate.p_value == pytest.approx(stats.ttest_1samp(values, 0).pvalue)


def test_equal_differences_of_one_row_are_no_proof():
    assert over_splits(np.full(2, 0.05), 1, step=0.05).p_value > 0.5
    assert over_splits(np.full(5, 0.9), 0.25, step=0.05).p_value < 0.001
    four_more = compare({"a": np.arange(200) < 104, "b": np.arange(200) < 100})
    assert stats.binomtest(4, 4).pvalue > 0.05
    assert not four_more.has_winner


@pytest.mark.parametrize(("rare_rows", "has_winner"), [(1, False), (2, False), (12, True)])
def test_a_few_rows_of_a_rare_class_prove_no_lead_in_macro_f1(rare_rows, has_winner):
    actual = np.append(np.arange(200) % 2, [2] * rare_rows)
    fits = {
        name: {("test", 0): fit(actual, predicted, "macro_f1", "abc")}
        for name, predicted in [("finds them", actual), ("misses them", actual % 2)]
    }
    assert Comparison(fits, "macro_f1", "abc", False, None).has_winner == has_winner


@pytest.mark.parametrize("multi_label", [True, False])
def test_each_swap_is_scored_as_scikit_learn_scores_it(multi_label):
    rng, labels = np.random.default_rng(0), list("abcde")
    shares = [0.5, 0.3, 0.17, 0.03, 0]
    if multi_label:
        actual, *both = (rng.random((3, 40, 5)) < shares).astype(int)
    else:
        actual, *both = rng.choice(5, (3, 40), p=shares)
    sampler = bootstrap.Bootstrap(np.arange(40) // 2, "macro_f1", labels, multi_label)
    found = sampler.swapped_leads(*(fit(actual, own, "macro_f1", labels) for own in both))
    for number in range(4):
        side = bootstrap._swaps(20)[number, sampler._unit].astype(int)
        first, second = (
            scored(actual, np.array(both)[own, np.arange(40)])["macro_f1"]
            for own in (side, 1 - side)
        )
        assert found[number] == pytest.approx(first - second)


@pytest.mark.parametrize("right", [0, 310, 495, 500])
def test_an_accuracys_interval_is_wilsons(right):
    wilson = stats.binomtest(right, 500).proportion_ci(method="wilson")
    assert compare({"a": np.arange(500) < right}).interval("a") == pytest.approx(wilson, abs=0.003)


def test_an_interval_from_two_splits_stays_between_0_and_1():
    low, high = Estimate(0.95, 0.03**2, 1).share_interval(100)
    assert 0 < low < 0.5
    assert 0.95 < high < 1


def test_holm_matches_statsmodels_and_passes_over_missing_tests():
    p_values = np.random.default_rng(0).random(30) ** 3
    adjusted = holm(np.insert(p_values, 4, np.nan))
    assert np.isnan(adjusted[4])
    assert np.delete(adjusted, 4) == pytest.approx(multipletests(p_values, method="holm")[1])


@pytest.mark.parametrize(
    ("multi_label", "metric"),
    [*((True, name) for name in METRICS[:4]), *((False, name) for name in METRICS[2:])],
)
def test_each_resample_is_scored_as_scikit_learn_scores_it(multi_label, metric):
    rng, labels = np.random.default_rng(0), list("abcde")
    shares = [0.5, 0.3, 0.17, 0.03, 0]  # resamples lose the rare one, and never have the last
    if multi_label:
        actual, predicted = (rng.random((2, 40, 5)) < shares).astype(int)
    else:
        actual, predicted = rng.choice(5, (2, 40), p=shares)
    sampler = bootstrap.Bootstrap(np.arange(40) // 2, metric, labels, multi_label)
    found = sampler.scores(fit(actual, predicted, metric, labels))
    for resample in range(6):
        rows = np.repeat(np.arange(40), sampler._draws[resample, sampler._unit].astype(int))
        assert found[resample] == pytest.approx(scored(actual[rows], predicted[rows])[metric])


@pytest.mark.parametrize("rows", [400, 1_000_000])
def test_the_bootstrap_agrees_with_the_paired_t_test(rows):
    rng = np.random.default_rng(0)
    first = rng.random(rows) < 0.8
    second = np.where(rng.random(rows) < 0.3, rng.random(rows) < 0.7, first)
    [duel] = compare({"a": first, "b": second}).duels
    low, high = stats.ttest_rel(first * 1.0, second * 1.0).confidence_interval()
    assert (duel.low, duel.high) == pytest.approx((low, high), abs=0.04 * (high - low))


def test_copies_within_a_group_add_no_certainty():
    first, second = np.random.default_rng(0).random((2, 60)) < 0.7
    copies = {"a": first.repeat(20), "b": second.repeat(20)}
    [duel] = compare(copies, groups=np.arange(60).repeat(20)).duels
    low, high = stats.ttest_rel(first * 1.0, second * 1.0).confidence_interval()
    assert (duel.low, duel.high) == pytest.approx((low, high), abs=0.04 * (high - low))
    assert compare(copies, groups=np.zeros(1200, int)).duels[0].verdict == "not tested"


def test_friedman_gives_demsars_example():
    """Four variants of C4.5 on 14 data sets, with the p-value that SciPy's tests take from R."""
    auc = [
        [763, 599, 954, 628, 882, 936, 661, 583, 775, 1000, 940, 619, 972, 957],
        [768, 591, 971, 661, 888, 931, 668, 583, 838, 1000, 962, 666, 981, 978],
        [771, 590, 968, 654, 886, 916, 609, 563, 866, 1000, 965, 614, 975.1, 946],
        [798, 569, 967, 657, 898, 931, 685, 625, 875, 1000, 962, 669, 975, 970],
    ]
    ranking = rank(np.array(auc).T / 1000)
    assert ranking.mean_ranks == pytest.approx([3.143, 2.000, 2.893, 1.964], abs=5e-4)
    assert ranking.p_value == pytest.approx(0.0167215803)
    assert ranking.critical_difference == pytest.approx(1.25, abs=0.005)
    assert ranking.cliques() == [(3, 0)]


def test_critical_differences_follow_the_table_of_nemenyis_test():
    for k, quantile in enumerate([1.960, 2.343, 2.569, 2.728, 2.850, 2.949, 3.031, 3.102], 2):
        expected = quantile * (k * (k + 1) / 60) ** 0.5
        assert rank(np.zeros((10, k))).critical_difference == pytest.approx(expected, rel=5e-4)


def test_cliques_are_the_longest_runs_within_the_critical_difference():
    ranking = rank(np.tile([5.0, 4, 3, 2, 1], (6, 1)))
    assert 2 < ranking.critical_difference < 3
    assert ranking.cliques() == [(0, 2), (1, 3), (2, 4)]


def test_two_methods_need_six_wins_in_a_row():
    five, six = (rank(np.tile([1.0, 0], (count, 1))) for count in (5, 6))
    assert (five.p_value, six.p_value) == pytest.approx((2 / 32, 2 / 64))
    assert (five.differ(0, 1), six.differ(0, 1)) == (False, True)


def test_ties_do_not_overrule_the_sign_test():
    ranking = rank(np.tile([[1.0, 0], [1, 1]], (6, 1)))
    assert ranking.p_value == pytest.approx(2 / 64)
    assert (ranking.differ(0, 1), ranking.cliques()) == (True, [])
