"""Keys, goals and inner folds, none of which needs Ray."""

import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import SGDClassifier

from chainforest import InputError, load_dataset
from chainforest.data.splitter import Splitter
from chainforest.predicting import predict
from chainforest.running.execute.records import scored_record
from chainforest.running.messages import plan_warnings
from chainforest.running.plan.planning import plan_tasks
from chainforest.sources import Source, resolve_experiment


def rows(classes=("no", "no", "yes"), count=60, **changes):
    X = (np.arange(count * 2).reshape(count, 2) * 7 % 11).astype(np.float32)
    return replace(load_dataset(X, np.resize(classes, count), name="rows"), **changes)


def planned(data, **options):
    experiment = resolve_experiment(data, {"methods": "forest", **options})
    sources = [Source(experiment.datasets[0], data)]
    plan = plan_tasks(experiment, sources)
    return plan, list(plan_warnings(experiment, sources, plan))


def test_keys_stay_as_they_are():
    """A change here orphans every user's stored work. The first three are format 1's."""
    data = rows(train_rows=40)
    (plain,), (tuned,) = planned(data)[0], planned(data, trials=3)[0]
    (ruled,) = planned(data, metric="f1", trials=3)[0]
    assert [plain.key, tuned.key, tuned.search_key] == [
        "57fd2b0aa739632cb1ce85bc997f5ed6",
        "abe94caeb19dfc4324312ec746727011",
        "f56d0f4ac309af6cab8c50f1e638a429",
    ]
    assert [plain.fits({})[0].key, ruled.key, ruled.fits({"max_features": 1.0})[1].key] == [
        "b922015b4a224fa6cec0656fdae58846",
        "d87c497f7563a4790e19544c95633dc2",
        "3bf4bebde9d3421caa3fa69c88f22f2d",
    ]


def test_a_fits_key_holds_no_metric_and_no_default():
    (plain,), (ruled,) = (
        planned(rows(), holdout=0.3)[0],
        planned(rows(), holdout=0.3, metric="f1")[0],
    )
    assert plain.key != ruled.key
    assert plain.fits({})[0].key == ruled.fits(ruled.contender.defaults())[0].key
    assert plain.fits({"max_features": 1})[0].key != plain.fits({"max_features": 1.0})[0].key


@pytest.mark.parametrize(
    ("metric", "folds"),
    [("accuracy", 0), ("roc_auc", 0), ("micro_f1", 0), ("balanced_accuracy", 0), ("macro_f1", 5)],
)
def test_inner_folds_are_planned_only_for_a_rule_that_needs_them(metric, folds):
    plan, _ = planned(rows(), holdout=0.3, metric=metric, methods="forest,majority")
    assert [len(task.folds) for task in plan] == [folds] * 2
    assert plan[0].folds == plan[1].folds
    if folds:
        held = np.concatenate([fold.held for fold in plan[0].folds])
        np.testing.assert_array_equal(np.sort(held), plan[0].rows.train)


def test_the_paper_recipes_keep_their_own_decisions():
    for recipe in ("rbcc-paper", "stacking-paper"):
        assert not resolve_experiment(recipe, {"metric": "macro_f1"}).decision_rules


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("n_groups", [3, 20])
def test_inner_folds_respect_groups_and_time(ordered, n_groups):
    groups = np.arange(60) * n_groups // 60
    found = Splitter(np.arange(60) % 2, groups, np.arange(60) if ordered else None).inner_folds(
        5, 0
    )
    assert len(found) == min(5, n_groups - ordered)
    for fit, held in found:
        assert not set(groups[fit]) & set(groups[held])
        assert not ordered or fit.max() < held.min()


def test_an_inner_fold_never_learns_from_one_class():
    found = Splitter(np.array([0] * 25 + [1, 0] * 18), times=np.arange(61)).inner_folds(5, 0)
    assert [len(fit) for fit, _ in found] == [30, 41, 51]
    assert Splitter(np.array([0])).inner_folds(5, 0) == []


@pytest.mark.parametrize(
    ("classes", "asked", "expected"),
    [
        (("no", "no", "yes"), None, "yes"),
        (("no", "yes", "yes"), None, "no"),
        (("no", "yes"), None, "yes"),
        (("no", "no", "yes"), "no", "no"),
        (("a", "A", "A"), "A", "A"),
        ((0, 0, 1), 0, "0"),
        ((0, 1, 1), 1.0, "1"),
        ((False, True, True), "TRUE", "true"),
        ((False, False, True), np.False_, "false"),
    ],
)
def test_the_positive_class(classes, asked, expected):
    data = rows(classes, train_rows=42)
    assert data.labels[planned(data, positive=asked)[0][0].goal.positive] == expected


def test_test_rows_do_not_choose_the_positive_class():
    data = rows(["a"] * 5 + ["b"] * 15 + ["a"] * 40, train_rows=20)
    assert planned(data)[0][0].goal.positive == 0


@pytest.mark.parametrize(
    ("classes", "message"),
    [("ab", "no class of rows. Its classes are 'a' and 'b'"), ("abc", "rows has 3 classes")],
)
def test_a_wrong_positive_class_is_refused(classes, message):
    with pytest.raises(InputError, match=message):
        planned(rows(list(classes)), positive="c")


def test_no_search_is_made_for_a_score_that_cannot_be_had():
    data = rows(["a", "b"] * 5 + ["a"] * 50, train_rows=40)
    (task,), warnings = planned(data, metric="roc_auc", trials=3, ordered=True)
    assert not task.trials
    assert "ROC AUC is undefined on a split's validation rows" in warnings[-1]


def test_the_flag_overrides_a_data_sets_positive_class(tmp_path):
    (tmp_path / "study.toml").write_text('datasets = [{ source = "digits", positive = "1" }]')
    experiment = resolve_experiment(tmp_path / "study.toml", {"positive": 2})
    assert (experiment.positive, experiment.datasets[0].positive) == ("2", None)


def test_a_search_that_can_change_the_outputs_is_planned_for_each():
    method = {"method": SGDClassifier(), "space": {"loss": ["log_loss"]}}
    for metric, has_folds in [("log_loss", False), ("balanced_accuracy", True)]:
        (task,), _ = planned(rows(), methods=[method], metric=metric, trials=2, holdout=0.3)
        assert (task.trials, bool(task.folds)) == (2, has_folds)
    predictions = [
        predict(
            fit.estimator().fit(data.X[own.train], data.y[own.train]), data.X[own.held], own.target
        )
        for fit in task.fits({"loss": "log_loss"})
        for own, data in [(fit.rows, fit.rows.data)]
    ]
    record = scored_record(task, {}, "fit", predictions)
    assert (record["outputs"], record["rule"][:11]) == ("probabilities", "'yes' above")


def test_a_stack_is_an_estimator_with_probabilities_before_it_is_fitted():
    stack = StackingClassifier([("sgd", SGDClassifier())])
    (task,), _ = planned(rows(), methods=[stack], metric="log_loss", holdout=0.3)
    assert task.can_have_metric


@pytest.mark.parametrize(("classes", "name"), [((1, 2), 1), (("a", "b"), "a"), ((0, 1), 0)])
def test_an_objects_class_weights_name_the_users_classes(classes, name):
    (task,), _ = planned(rows(classes), methods=SGDClassifier(class_weight={name: 9}), holdout=0.3)
    assert task.fits({})[0].estimator().class_weight == {0: 9}


@pytest.mark.parametrize("change", ["own.KERNEL = partial(pow, 3)", "own.M.fit = lambda *_: 1"])
def test_a_module_that_is_changed_in_memory_gets_another_key(tmp_path, monkeypatch, change):
    source = "from sklearn.dummy import DummyClassifier\nfrom functools import partial\n"
    source += "KERNEL = partial(pow, 2)\n" * ("KERNEL" in change)
    source += "class M(DummyClassifier):\n    def fit(self, X, y):\n        return KERNEL(2)\n"
    (tmp_path / "changing.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "changing", raising=False)

    def key():
        return planned(rows(), methods="changing:M")[0][0].key

    before = key()
    assert key() == before
    exec(change, {"own": sys.modules["changing"], "partial": partial})
    assert key() != before


def test_a_tuned_result_of_format_1_is_known_under_a_rule():
    options = {"metric": "macro_f1", "trials": 3, "holdout": 0.3}
    (ruled,), (own,) = (planned(rows(), **options, decision_rules=on)[0] for on in (True, False))
    assert ruled.key_without_rule == own.key != ruled.key
