"""The statistics against published figures and independent libraries."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats
from sklearn.datasets import make_moons
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.svm import SVC
from statsmodels.stats.multitest import multipletests

from chainforest.core.label_means import LabelMean
from chainforest.core.measures.costs import cost_metric
from chainforest.core.measures.user_metric import user_metric
from chainforest.core.metrics import METRICS, metrics_for
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.statistics import bootstrap
from chainforest.core.statistics.comparison import Comparison
from chainforest.core.statistics.estimate import Estimate, holm, over_rows, over_splits
from chainforest.core.statistics.unseen import unseen_effects
from chainforest.core.target import Target
from reports.analysis.fits import ScoredFit
from reports.analysis.ranks import rank
from tests.reports.runs import Held, prediction_rows


def fit(metric, truth, outputs):
    """One that is read back from its table of predictions, as the report reads it."""
    rows = np.arange(len(truth.y))
    table = pa.Table.from_pylist(prediction_rows(rows, truth.y, outputs.decisions, "abcde"))
    matrices = outputs.probabilities, outputs.scores
    score = metric.score(truth, outputs)
    return ScoredFit(("test", 0), score, 100, len(rows), table, lambda: matrices, truth.weights)


def target(truth):
    return Target(list("abcde"[: truth.n_labels]), truth.y.ndim == 2, truth.positive)


def compared(metric, truth, outputs, groups=None):
    """Methods on one test set, best first."""
    rows, split = np.arange(len(truth.y)), ("test", 0)
    fits = {
        name: {split: Held.of(metric, truth, own, split, rows, 100)}
        for name, own in outputs.items()
    }
    return Comparison(fits, metric, target(truth), groups, None, truth.weights is not None)


def compare(correct, groups=None):
    """Each method is given by which rows it gets right."""
    outputs = {name: Outputs(right.astype(int)) for name, right in correct.items()}
    truth = Truth(np.ones(len(correct["a"]), int), 2)
    return compared(METRICS["accuracy"], truth, outputs, groups)


def skewed(kind, rows=40, weights=None):
    """The truth and two methods. Resamples lose the rare label, and never have the last."""
    rng, shares = np.random.default_rng(0), [0.5, 0.3, 0.17, 0.03, 0]
    if kind == "two classes":
        shares = [0.7, 0.3]
    y, *decisions = rng.choice(len(shares), (3, rows), p=shares)
    if kind == "multi-label":
        y, *decisions = (rng.random((3, rows, 5)) < shares).astype(np.int8)
    hints = y if y.ndim == 2 else np.eye(len(shares))[y]
    noisy = ((rng.integers(1, 6, (2, *hints.shape)) + 2 * hints) / 8).astype(np.float32)
    truth = Truth(y, len(shares), 1 if kind == "two classes" else None, weights)
    return truth, *map(Outputs, decisions, noisy)


WEIGHTS = {"equal": None, "uneven": np.random.default_rng(0).lognormal(3, 1, 40)}
KINDS = ["two classes", "multi-class", "multi-label"]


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
    outputs = {"finds them": Outputs(actual), "misses them": Outputs(actual % 2)}
    assert compared(METRICS["macro_f1"], Truth(actual, 3), outputs).has_winner == has_winner


@pytest.mark.parametrize("metric", ["f1", "balanced_accuracy", "roc_auc", "average_precision"])
@pytest.mark.parametrize(("rare_rows", "has_winner"), [(1, False), (3, False), (12, True)])
def test_a_few_positive_rows_prove_no_lead(metric, rare_rows, has_winner):
    actual = np.append([0] * 200, [1] * rare_rows)
    sure = np.eye(2, dtype=np.float32)[actual]
    outputs = {"finds them": Outputs(actual, sure), "misses them": Outputs(0 * actual, 1 - sure)}
    assert compared(METRICS[metric], Truth(actual, 2, 1), outputs).has_winner == has_winner


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["macro_f1", "f1", "balanced_accuracy", "mcc"])
@pytest.mark.parametrize("weights", WEIGHTS)
def test_each_swap_is_scored_as_the_metric_scores_it(kind, name, weights):
    metric, (truth, *both) = METRICS[name], skewed(kind, weights=WEIGHTS[weights])
    sampler = bootstrap.Bootstrap(np.arange(40) // 2, metric, target(truth))
    fits = [fit(metric, truth, own) for own in both]
    assert all(sampler.scores(own) is not None for own in fits)
    found, decisions = sampler.swapped_leads(*fits), np.array([own.decisions for own in both])
    for number in range(4):
        side = bootstrap._swaps(20)[number, sampler._unit].astype(int)
        first, second = (
            metric.score(truth, Outputs(decisions[own, np.arange(40)])) for own in (side, 1 - side)
        )
        assert found[number] == pytest.approx(first - second)


@pytest.mark.parametrize("right", [0, 310, 495, 500])
def test_an_accuracys_interval_is_wilsons(right):
    wilson = stats.binomtest(right, 500).proportion_ci(method="wilson")
    assert compare({"a": np.arange(500) < right}).interval("a") == pytest.approx(wilson, abs=0.003)


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_heavy_rows_that_are_all_right_leave_the_interval_of_the_effective_size(scale):
    right, weights = np.arange(500) < 300, np.where(np.arange(500) < 10, 100.0, 1)
    truth = Truth(np.ones(500, int), 2, weights=scale * weights)
    low, high = compared(METRICS["accuracy"], truth, {"a": Outputs(1 * right)}).interval("a")
    assert truth.size == pytest.approx(1490**2 / 100_490)
    assert low < 0.6 < 1290 / 1490 < high < 1


@pytest.mark.parametrize("wrong_weight", [None, 1e-3])
def test_a_weighted_score_at_or_next_to_1_has_the_interval_of_the_effective_size(wrong_weight):
    weights = np.append(wrong_weight or 1, np.where(np.arange(499) < 10, 100.0, 1))
    truth, right = (
        Truth(np.ones(500, int), 2, weights=weights),
        np.arange(500) >= bool(wrong_weight),
    )
    low, _ = compared(METRICS["accuracy"], truth, {"a": Outputs(1 * right)}).interval("a")
    assert low == pytest.approx(stats.binomtest(22, 22).proportion_ci(method="wilson")[0], abs=0.03)


@pytest.mark.parametrize("false_alarms", [0, 1])
def test_a_low_cost_leaves_room_for_four_costly_mistakes(false_alarms):
    truth = Truth(1 * (np.arange(300) >= 200), 2, 1)
    outputs = Outputs(truth.y | (np.arange(300) < false_alarms))
    _, high = compared(
        cost_metric([["b", "a", 10]], target(truth)), truth, {"a": outputs}
    ).interval("a")
    assert high == pytest.approx(4 * 10 / 300, abs=0.01)


@pytest.mark.parametrize("found", [0, 8, 9])
def test_balanced_accuracy_is_as_unsure_as_wilson_of_its_rare_class(found):
    truth, said = Truth(1 * (np.arange(3000) < 9), 2, 1), Outputs(1 * (np.arange(3000) < found))
    interval = compared(METRICS["balanced_accuracy"], truth, {"a": said}).interval("a")
    recall = np.array(stats.binomtest(found, 9).proportion_ci(method="wilson"))
    wider_by = (interval - (1 + recall) / 2) * [-1, 1]
    assert -0.01 < wider_by.min() <= wider_by.max() < 0.07


@pytest.mark.parametrize(("false_alarms", "has_winner"), [(25, False), (70, True)])
def test_a_users_own_costs_need_as_clear_a_lead_as_ours(false_alarms, has_winner):
    def loss(y_true, y_pred):
        return np.mean((y_true != y_pred) * np.where(y_true, 10, 1))

    truth = Truth(1 * (np.arange(300) < 9), 2, 1)
    outputs = {"a": Outputs(truth.y), "b": Outputs(1 * (np.arange(300) < 9 + false_alarms))}
    ours, users = (
        cost_metric([["b", "a", 10]], target(truth)),
        user_metric(loss, truth, np.arange(2)),
    )
    assert [compared(m, truth, outputs).has_winner for m in (ours, users)] == [has_winner] * 2


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weights", WEIGHTS)
def test_unseen_rows_move_counts_as_they_move_the_metric(kind, weights):
    truth, outputs, _ = skewed(kind, weights=WEIGHTS[weights])
    for metric in (METRICS[name] for name in ("f1", "micro_f1", "balanced_accuracy", "mcc")):
        given = truth, outputs, metric.score(truth, outputs)
        assert unseen_effects(metric, *given) == pytest.approx(
            unseen_effects(plain(metric), *given)
        )


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision"])
@pytest.mark.parametrize(
    ("positives", "weight", "low"), [(9, 1, 0.9), (9, 30, 0.9), (150, 1, 0.987)]
)
def test_a_perfect_ranking_of_few_rows_is_unsure(metric, positives, weight, low):
    y = 1 * (np.arange(300) < positives)
    truth = Truth(y, 2, 1, np.where(y, weight, 1.0) if weight > 1 else None)
    found = compared(METRICS[metric], truth, {"a": Outputs(y, np.eye(2)[y])}).interval("a")
    assert found == pytest.approx((low, 1), abs=0.001)


def test_a_perfect_correlation_still_has_an_interval():
    y = np.arange(50) % 2
    low, high = compared(METRICS["mcc"], Truth(y, 2), {"a": Outputs(y)}).interval("a")
    assert (low, high) == pytest.approx((0.857, 1), abs=0.001)


def test_an_interval_from_two_splits_stays_between_0_and_1():
    low, high = Estimate(0.95, 0.03**2, 1).share_interval(100)
    assert 0 < low < 0.5
    assert 0.95 < high < 1


def test_holm_matches_statsmodels_and_passes_over_missing_tests():
    p_values = np.random.default_rng(0).random(30) ** 3
    adjusted = holm(np.insert(p_values, 4, np.nan))
    assert np.isnan(adjusted[4])
    assert np.delete(adjusted, 4) == pytest.approx(multipletests(p_values, method="holm")[1])


def plain(metric):
    """The same metric, with a function whose form the bootstrap cannot know."""
    return replace(metric, function=lambda truth, outputs: metric.function(truth, outputs))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weights", WEIGHTS)
def test_each_resample_is_scored_as_the_metric_scores_it(kind, weights):
    truth, outputs, _ = skewed(kind, weights=WEIGHTS[weights])
    exact = [own for own in metrics_for(truth.kind) if not isinstance(own.function, LabelMean)]
    for metric in [*exact, plain(METRICS["roc_auc"])]:
        sampler = bootstrap.Bootstrap(np.arange(40) // 2, metric, target(truth))
        found = sampler.scores(fit(metric, truth, outputs))[0]
        for resample in range(6):
            rows = np.repeat(np.arange(40), sampler._drawn[resample, sampler._unit].astype(int))
            expected = metric.score(truth.rows(rows), outputs.rows(rows))
            assert found[resample] == pytest.approx(expected), metric.name


@pytest.mark.parametrize(
    ("name", "weighted"),
    [("roc_auc", roc_auc_score), ("average_precision", average_precision_score)],
)
@pytest.mark.parametrize("weights", WEIGHTS)
def test_a_rows_influence_is_the_slope_of_scikit_learns_weighted_score(name, weighted, weights):
    truth, outputs, _ = skewed("two classes", weights=WEIGHTS[weights])
    each = 1 if truth.weights is None else truth.weights
    before, *after = (
        weighted(truth.y, outputs.probabilities[:, 1], sample_weight=each * (1 + 1e-6 * more))
        for more in [np.zeros(40), *np.eye(40)]
    )
    moves, parts = METRICS[name].function.influences(truth, outputs)
    assert moves == pytest.approx((np.array(after) - before) / 1e-6, abs=1e-6)
    assert parts.sum() == pytest.approx(before)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["roc_auc", "average_precision"])
def test_first_order_resamples_follow_the_exact_ones(kind, name):
    truth, outputs, _ = skewed(kind, rows=600)
    quick, exact = (
        bootstrap.Bootstrap(np.arange(600) // 2, own, target(truth)).scores(
            fit(own, truth, outputs)
        )[0]
        for own in (METRICS[name], plain(METRICS[name]))
    )
    assert np.corrcoef(quick[: len(exact)], exact)[0, 1] > 0.97
    assert quick[: len(exact)].std() == pytest.approx(exact.std(), rel=0.06)


def test_a_log_loss_may_pass_1_and_its_interval_is_students():
    truth, outputs, _ = skewed("multi-class", rows=400)
    outputs = Outputs(outputs.decisions, outputs.probabilities / 4)
    losses = -np.log(outputs.probabilities[np.arange(400), truth.y], dtype=float)
    low, high = stats.ttest_1samp(losses, 0).confidence_interval()
    found = compared(METRICS["log_loss"], truth, {"a": outputs}).interval("a")
    assert low > 1
    assert found == pytest.approx((low, high), abs=0.04 * (high - low))


def test_lost_probabilities_leave_a_score_untested():
    metric, (truth, *both) = METRICS["roc_auc"], skewed("two classes")
    first, second = (fit(metric, truth, own) for own in both)
    lost = replace(second, rankings=lambda: (None, None))
    comparison = Comparison({"a": {0: first}, "b": {0: lost}}, metric, target(truth), None)
    assert comparison.paired_tests[0].verdict == "not tested"
    assert np.isnan([comparison.interval(name) for name in "ab"]).tolist() == [[0, 0], [1, 1]]


@pytest.mark.parametrize("rows", [400, 1_000_000])
def test_the_bootstrap_agrees_with_the_paired_t_test(rows):
    rng = np.random.default_rng(0)
    first = rng.random(rows) < 0.8
    second = np.where(rng.random(rows) < 0.3, rng.random(rows) < 0.7, first)
    [duel] = compare({"a": first, "b": second}).paired_tests
    low, high = stats.ttest_rel(first * 1.0, second * 1.0).confidence_interval()
    assert (duel.low, duel.high) == pytest.approx((low, high), abs=0.04 * (high - low))


def test_copies_within_a_group_add_no_certainty():
    first, second = np.random.default_rng(0).random((2, 60)) < 0.7
    copies = {"a": first.repeat(20), "b": second.repeat(20)}
    [duel] = compare(copies, groups=np.arange(60).repeat(20)).paired_tests
    low, high = stats.ttest_rel(first * 1.0, second * 1.0).confidence_interval()
    assert (duel.low, duel.high) == pytest.approx((low, high), abs=0.04 * (high - low))
    assert compare(copies, groups=np.zeros(1200, int)).paired_tests[0].verdict == "not tested"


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
