"""Experiment files, and the keys of the tasks planned from them."""

from dataclasses import replace

import numpy as np
import pytest

from chainforest import InputError
from chainforest.data.catalogue.built_in import digits
from chainforest.data.catalogue.names import RECIPES
from chainforest.running.plan.planning import plan_tasks
from chainforest.running.plan.tasks import Task
from chainforest.sources import load_sources, resolve_experiment


def planned(source, data_dir=None, **options):
    experiment = resolve_experiment(source, options)
    return plan_tasks(experiment, load_sources(experiment, source, data_dir))


@pytest.fixture
def from_file(tmp_path):
    def plan(text, **options):
        (tmp_path / "study.toml").write_text(text)
        return planned(tmp_path / "study.toml", **options)

    return plan


DIGITS, LABELS = 'datasets = ["digits"]\n', 'datasets = ["known-dag"]\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('dataset = ["digits"]', "unknown key 'dataset'. Did you mean 'datasets'?"),
        (
            'datasets = [{ sorce = "digits" }]',
            "datasets[1]: unknown key 'sorce'. Did you mean 'source'?",
        ),
        ('datasets = ["digit"]', "Did you mean 'digits'?"),
        ('datasets = ["digits", "digits"]', "Two data sets are called"),
        ('datasets = [{ source = "digits", methods = "fast" }]', "[method_sets]"),
        ("datasets = [", "not valid TOML"),
        ("", "datasets"),
        (DIGITS + "[tuning]\ntrails = 4", "tuning: unknown key 'trails'. Did you mean 'trials'?"),
        (DIGITS + 'splits.folds = "many"', "splits.folds: must be a valid integer"),
        (DIGITS + 'methods = ["cascade-lg"]', "Did you mean 'cascade-log'?"),
        (
            DIGITS + 'methods = [{ method = "forest", params.max_dept = 2 }]',
            "Did you mean 'max_depth'?",
        ),
        (
            DIGITS + 'methods = [{ method = "forest", params.max_depth = 0 }]',
            "'max_depth' parameter",
        ),
        (DIGITS + 'methods = [{ method = "forest", space.max_depth = [2, -1] }]', "Got -1"),
        (DIGITS + 'methods = [{ method = "forest", space.max_depth.low = 2 }]', "low, high"),
        (DIGITS + 'methods = [{ method = "majority", paper = true }]', "no paper"),
        (DIGITS + 'methods = ["fractions:Fraction"]', "not a scikit-learn estimator"),
        (LABELS + 'methods = [{ method = "rbcc", params.dag = [["y0", "y0"]] }]', "cycle: y0 → y0"),
        (
            LABELS + 'methods = [{ method = "rbcc", params.dag = [["y0", "z"]] }]',
            "unknown label, 'z'",
        ),
    ],
)
def test_a_faulty_file_gets_a_message_that_helps(from_file, text, message):
    with pytest.raises(InputError) as raised:
        from_file(text)
    assert message in str(raised.value)


def test_flags_override_the_file_and_pick_from_its_methods(from_file):
    text = (
        DIGITS
        + 'methods = [{ name = "tiny", method = "forest", params.n_estimators = 3 }, "majority"]'
    )
    tasks = from_file(text + "\nsplits.folds = 3", methods="tiny,svm-log", holdout=0.2, trials=4)
    assert [(t.contender.name, t.split.name, t.trials) for t in tasks] == [
        ("tiny", "holdout", 4),
        ("svm-log", "holdout", 4),
    ]
    assert tasks[0].contender.estimator.n_estimators == 3


def test_paths_start_from_the_files_folder(from_file, tmp_path):
    (tmp_path / "rows.csv").write_text("x,kind\n" + "1.5,a\n2.5,b\n" * 5)
    assert len(from_file('datasets = ["rows.csv"]\nmethods = ["majority"]')) == 5


def test_a_key_changes_with_all_that_decides_a_result_and_nothing_else():
    def key(data, method=None, **options):
        options = {"holdout": 0.5, "methods": [{"method": "forest", **(method or {})}], **options}
        return planned(data, **options)[0].key

    data = digits()
    same = [key(replace(data, name="other")), key(data, {"name": "trees"}), key(data, workers=1)]
    assert set(same) == {key(data)}
    different = [
        key(data),
        key(replace(data, X=data.X + np.eye(*data.X.shape, dtype=np.float32))),
        key(replace(data, y=np.roll(data.y, 1))),
        key(data, {"params": {"max_features": 1}}),
        key(data, {"params": {"max_features": 1.0}}),
        key(data, seed=1),
        key(data, holdout=0.4),
        key(data, trials=4),
        key(data, trials=5),
        key(data, trials=4, metric="macro_f1"),
        key(data, {"space": {"max_depth": [1, 2]}}, trials=4),
    ]
    assert len(set(different)) == len(different)


def test_a_key_changes_with_the_code_that_a_users_estimator_imports(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_front.py").write_text("from own_back import Model")
    keys = []
    for comment in ("", "", "edited"):
        source = f"from sklearn.svm import SVC\nclass Model(SVC): pass  # {comment}"
        (tmp_path / "own_back.py").write_text(source)
        keys.append(planned("digits", methods="own_front:Model")[0].key)
    assert keys[0] == keys[1] != keys[2]
    kernels = [
        {"method": "sklearn.svm:SVC", "params": {"kernel": k}} for k in (lambda a: a, lambda a: -a)
    ]
    assert len({planned("digits", methods=[method])[0].key for method in kernels}) == 2


def test_methods_share_splits_and_dags_and_tune_on_training_rows_alone():
    tasks = planned("known-dag", methods="rbcc,ts-rcc,bcc,bd", holdout=0.3, trials=4)
    assert len({(task.rows.key, task.validation.key) for task in tasks}) == 1
    assert len({t.rows.dag_key(request) for t in tasks for request in t.dag_requests}) == 3
    fit, held = tasks[0].validation.train, tasks[0].validation.held
    assert sorted([*fit, *held]) == tasks[0].rows.train.tolist()


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_published_figure_of_a_recipe_has_a_task(recipe, request):
    data_dir = None if recipe == "demo" else request.getfixturevalue("shared_data")
    tasks = [task for task in planned(recipe, data_dir) if isinstance(task, Task)]
    pairs = {(task.rows.data.name, task.contender.name) for task in tasks}
    published = resolve_experiment(recipe, {}).published
    assert tasks
    assert {(d, m) for d in published for m in published[d] if d != "voc2007"} <= pairs
