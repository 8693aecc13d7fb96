import math
import time
import warnings
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import chainforest
from chainforest import InputError, fit, load_model
from chainforest.core.decisions import RULES
from chainforest.core.metrics import METRICS
from chainforest.core.outputs import Truth
from chainforest.data.columns.encoding import encoder
from chainforest.ensemble.combining import ClassCombiner
from chainforest.ensemble.opinions import Opinions
from chainforest.experiment import MethodEntry
from chainforest.fitting.combining import OutOfFold
from chainforest.fitting.like import _methods
from chainforest.fitting.storage import store_in
from chainforest.models.assembling import VerdictWarning
from chainforest.running.estimators.contenders import make_contender
from tests.chainforest.ensemble.test_probes import defaults, fitted, table  # noqa: F401
from tests.commands import in_process

pytestmark = [
    pytest.mark.usefixtures("plain_executor"),
    pytest.mark.filterwarnings("ignore::chainforest.models.assembling.VerdictWarning"),
]
FIXTURES = Path(__file__).parents[1] / "fixtures"
LINEAR = {"method": "linear", "params": {"C": 1.0}}  # which saves its search
QUICK = [LINEAR, "discriminant"]
ONE = {"methods": "discriminant", "target": "churn"}


class Awkward(ClassifierMixin, BaseEstimator):
    """It can be slow, or fail on a number of rows."""

    def __init__(self, seconds=0.0, fails_on=0):
        self.seconds, self.fails_on = seconds, fails_on

    def fit(self, X, y):
        time.sleep(self.seconds)
        if len(y) == self.fails_on:
            raise ValueError("too many rows")
        self.inner_ = LogisticRegression().fit(X, y)
        self.classes_ = self.inner_.classes_
        return self

    def predict(self, X):
        return self.inner_.predict(X)

    def predict_proba(self, X):
        return self.inner_.predict_proba(X)


@contextmanager
def watched(most=math.inf):
    """The rows of each logistic regression's fit. After the `most`, Ctrl-C is pressed."""
    rows, usual = [], LogisticRegression.fit

    def counted(self, X, y):
        if len(rows) == most:
            raise KeyboardInterrupt
        rows.append(len(y))
        return usual(self, X, y)

    with patch.object(LogisticRegression, "fit", counted):
        yield rows


def customers(rows=200, cut=0.0, noise=0.5, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 2)).round(3), columns=["spend", "age"])
    frame["plan"] = random.choice(["basic", "plus", "max"], rows)
    churns = frame["spend"] + noise * random.normal(size=rows) > cut
    return frame.assign(churn=np.where(churns, "yes", "no"))


@pytest.fixture
def file(tmp_path):
    customers().to_csv(path := tmp_path / "train.csv", index=False)
    return path


def names(model):
    return [member.name for member in model.estimator.members]


def doubts(model):
    return " ".join(model.expected.doubts)


def test_the_command_saves_a_model_with_its_promise_and_nothing_else(file, tmp_path):
    out, methods = tmp_path / "churn.model", "linear,discriminant"
    done = in_process("fit", file, "--target", "churn", "--methods", methods, "--out", out)
    assert {path.name for path in tmp_path.iterdir()} == {"train.csv", "churn.model"}
    model, new = load_model(out), customers(3000, seed=1)
    expected = model.expected
    assert (model.method, expected.metric, expected.rows) == ("ensemble", "accuracy", 200)
    assert {*names(model)} <= {"linear", "discriminant"}
    assert f"{expected.score:.3f} (95% interval {expected.low:.3f} to" in done.stdout
    assert "Doubt" not in done.stdout
    assert "to predict 'churn'" in done.stderr
    assert "refitted on all the rows" in done.stderr
    assert expected.low < (model.predict(new)["churn"] == new["churn"]).mean() < expected.high
    from_python = fit(pd.read_csv(file), target="churn", methods=methods)
    assert from_python.expected == expected
    pd.testing.assert_frame_equal(from_python.predict_proba(new), model.predict_proba(new))


def test_one_method_gives_its_own_model_from_five_folds_and_one_refit():
    with watched() as rows:
        model = fit(customers(), target="churn", methods=Awkward(), metric="f1")
    assert Counter(rows) == {160: 5, 200: 1}
    assert isinstance(model.estimator, Awkward)
    assert model.decision


def test_generated_features_are_made_once_for_each_fold_and_once_for_the_refits():
    entry = {"method": "lightgbm", "input": "generated", "params": {"n_estimators": 5}}
    members = [entry | {"name": "a"}, entry | {"name": "b", "params": {"n_estimators": 6}}]
    whole = {"method": "ensemble", "members": ["a", "b"], "params": {"prune": False}}
    with patch.object(encoder, "generate", wraps=encoder.generate) as generate:
        assert names(fit(customers(), target="churn", methods=[*members, whole])) == ["a", "b"]
    assert generate.call_count == 6


def test_an_interrupted_fit_goes_on_from_its_finished_fits(file, tmp_path):
    whole = {"method": "ensemble", "members": ["a", "b"], "params": {"prune": False}}
    methods = [("a", Awkward()), ("b", Awkward(fails_on=1)), whole]
    options = {"target": "churn", "methods": methods, "out": tmp_path / "m"}
    with watched(most=11), pytest.raises(KeyboardInterrupt):
        fit(file, **options)
    assert not (tmp_path / "m").exists()
    with watched() as rows:
        fit(file, **options)
    assert rows == [200]
    assert names(load_model(tmp_path / "m", trust_code=True)) == ["a", "b"]
    assert not (tmp_path / "m.fits").exists()


def test_fits_of_a_file_that_has_changed_are_not_used(file, tmp_path):
    options = {"target": "churn", "methods": Awkward(), "out": tmp_path / "m"}
    with watched(most=5), pytest.raises(KeyboardInterrupt):
        fit(file, **options)
    file.write_text(file.read_text().replace(",yes", ",no", 1))
    with watched() as rows:
        fit(file, **options)
    assert len(rows) == 6


def test_a_second_fit_leaves_the_first_ones_folder_alone(file, tmp_path):
    with store_in(tmp_path / "m.fits") as store:
        store.put_estimator("key", LogisticRegression())
        with pytest.raises(InputError, match="is writing to"):
            fit(file, **ONE, out=tmp_path / "m")
        assert store.get_estimator("key", trust_code=True)


@pytest.mark.parametrize(("is_round", "fits_of_svm"), [(False, 1), (True, 6)])
def test_a_costly_member_is_fitted_only_if_its_probe_shows_a_gain(
    fitted,  # noqa: F811
    is_round,
    fits_of_svm,
    capsys,
):
    model = fit(table(is_round))
    assert ("svm" in names(model)) == is_round
    assert ("svm is left out: on a sample" in capsys.readouterr().err) != is_round
    assert sum(name == "svm" for name, _ in fitted) == fits_of_svm


@pytest.mark.parametrize("rows", [160, 200])
def test_a_member_that_fails_in_a_fold_or_its_refit_is_left_out(rows, capsys):
    whole = {"method": "ensemble", "members": ["bad", "linear"], "params": {"prune": False}}
    methods = [("bad", Awkward(fails_on=rows)), LINEAR, whole]
    model = fit(customers(), target="churn", methods=methods)
    assert names(model) == ["linear"]
    assert "bad is left out: it failed: ValueError: too many rows" in capsys.readouterr().err
    assert "lacks bad, which failed" in doubts(model)
    with pytest.raises(InputError, match=r"No model could be fitted.*too many rows"):
        fit(customers(), target="churn", methods=Awkward(fails_on=rows))


def test_a_budget_leaves_out_the_slow_member_and_says_so():
    methods = [LINEAR, ("slow", Awkward(seconds=0.6))]
    model = fit(customers(), target="churn", methods=methods, budget=6)
    assert names(model) == ["linear"]
    assert "The budget left out slow" in doubts(model)


def test_a_budget_that_allows_nothing_still_gives_the_quickest_model(capsys):
    model = fit(customers(), target="churn", methods="forest,linear", budget=0.01)
    assert (names(model), model.expected.rows) == (["linear"], 40)
    assert "Time is short" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--out", "train.csv"], "is not a model"),
        (["--out", "train.csv/m"], "cannot be written"),
        (["--out", "s3://bucket/m"], "local file"),
        (["--out", "taken"], "holds something else"),
        (["--out", "m", "--target", "chrun"], "churn"),
        (["--out", "m", "--methods", "lihgtgbm"], "lightgbm"),
        (["--out", "m", "--methods", "rbcc"], "does not suit"),
        (["--out", "m", "--metric", "jaccard"], "no metric"),
        (["--out", "m", "--budget", "soon"], "--budget"),
        (["--out", "m", "--like", "train.csv"], "not a chainforest model"),
    ],
)
def test_bad_input_is_refused_before_any_work(file, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken.fits/notes").mkdir(parents=True)
    before = set(tmp_path.rglob("*"))
    with patch("chainforest.fitting.api.Fitting", None):
        assert message in in_process("fit", file, *flags, expect=2).stderr
    assert set(tmp_path.rglob("*")) == before


def test_uneven_classes_get_a_metric_that_flags_somebody(capsys):
    rows = customers(600, cut=3.2, noise=1.8)
    model = fit(rows, target="churn", methods=LINEAR)
    assert "the metric is f1" in capsys.readouterr().err
    assert (model.metric, model.positive) == ("f1", "yes")
    assert (model.predict(rows)["churn"] == "yes").sum() > 10
    for metric in ("accuracy", "roc_auc"):
        with pytest.warns(VerdictWarning, match="predicts 'yes'.*--threshold"):
            fit(rows, target="churn", methods=LINEAR, metric=metric, quiet=True)
    assert not capsys.readouterr().err


def test_noise_and_a_leak_are_doubted():
    assert "Nothing was learned" in doubts(fit(customers(noise=99), target="churn", methods=QUICK))
    leaking = customers().assign(left=lambda rows: rows["churn"])
    assert "gives the target away" in doubts(fit(leaking, target="churn", methods=LINEAR))


def test_no_choice_sees_the_labels_of_the_rows_that_it_is_scored_on():
    random, rows = np.random.default_rng(0), np.arange(300)
    said = Opinions(random.dirichlet([1, 1], (300, 4)).transpose(0, 2, 1), (None,) * 4)
    y, found = random.integers(2, size=300), []
    for labels in (y, np.where(rows < 100, 1 - y, y)):
        parts = (said, Truth(labels, 2, 1), rows % 3, ClassCombiner(), METRICS["f1"], RULES["f1"])
        found.append(OutOfFold(*parts).learned(rows[100:], rows[:100]).outputs)
    np.testing.assert_array_equal(found[0].decisions, found[1].decisions)
    with patch.object(OutOfFold, "learned", autospec=True, side_effect=OutOfFold.learned) as spy:
        fit(customers(), target="churn", methods=QUICK, metric="f1")
    scored = [call.args[1:] for call in spy.call_args_list if len(call.args[1]) < 200]
    assert sorted(np.concatenate([asked for _, asked in scored])) == list(range(200))
    assert not any(np.isin(asked, learned).any() for learned, asked in scored)


def test_the_score_and_its_interval_respect_groups():
    random = np.random.default_rng(0)
    rows = customers(30, noise=99).assign(person=range(30)).loc[np.repeat(range(30), 10)]
    rows["spend"] += random.normal(0, 0.001, 300)
    options = {"target": "churn", "methods": KNeighborsClassifier()}
    assert fit(rows, drop="person", **options).expected.score > 0.95
    model = fit(rows, groups="person", **options)
    assert model.expected.high - model.expected.low > 0.25
    assert "Nothing was learned" in doubts(model)
    with pytest.raises(InputError, match="--groups allows no split"):
        fit(rows.assign(person=1), groups="person", **options)


def test_in_time_order_the_earliest_rows_are_not_scored():
    rows = customers(240).assign(day=pd.date_range("2020-01-01", periods=240))
    assert fit(rows, target="churn", time="day", methods=QUICK).expected.rows == 200


def test_a_tuned_model_is_scored_without_the_rows_of_its_search():
    entry = {"method": LogisticRegression(C=1e-9), "space": {"C": [1e-9, 1.0]}}
    model = fit(customers(), target="churn", methods=entry, trials=4, metric="log_loss")
    assert model.estimator.C == model.provenance["params"]["C"] == 1.0
    assert model.expected.rows == 150


def test_a_method_without_probabilities_has_no_log_loss():
    model = fit(customers(), target="churn", methods=LinearSVC(), metric="log_loss")
    assert model.expected.score is None
    assert "has no log loss" in doubts(model)


def test_like_takes_members_settings_metric_and_reading(tmp_path):
    for name, seed in (("old", 0), ("new", 1)):
        rows = customers(seed=seed).assign(shop=np.arange(200) % 20, extra=np.arange(200) % 7)
        rows.assign(code=np.arange(200) % 3).to_csv(tmp_path / f"{name}.csv", index=False)
    methods = [{"method": "forest", "name": "few", "params": {"n_estimators": 7}}, LINEAR]
    methods += [{"method": "ensemble", "members": ["few", "linear"], "params": {"prune": False}}]
    roles = {"target": "churn", "groups": "shop", "drop": "extra", "categorical": "code"}
    goal = {"methods": methods, "metric": "f1", "positive": "no", "out": tmp_path / "old"}
    old = fit(tmp_path / "old.csv", **roles, **goal)
    in_process("fit", tmp_path / "new.csv", "--like", tmp_path / "old", "--out", tmp_path / "new")
    new = load_model(tmp_path / "new")
    assert (names(new), new.metric, new.positive) == (["few", "linear"], "f1", "no")
    assert new.estimator.members[0].estimator.n_estimators == 7
    assert new.encoder.features == old.encoder.features
    assert new.provenance["reading"]["groups"] == "shop"
    assert not np.array_equal(new.trained_rows, old.trained_rows)
    assert fit(tmp_path / "new.csv", like=old, metric="log_loss").metric == "log_loss"


def test_like_keeps_its_columns_and_positive_class_beside_other_flags():
    rows = customers().assign(shop=np.arange(200) % 20)
    old = fit(rows, **ONE, groups="shop", metric="f1", positive="no")
    new = customers(cut=1).assign(left=lambda rows: rows["churn"])
    model = fit(new, like=old, target="churn", drop="age", groups="")
    assert ([f.name for f in model.encoder.features], model.positive) == (["spend", "plan"], "no")
    rows.loc[:30, "churn"] = "paused"
    assert fit(rows, like=old).labels == ("no", "paused", "yes")


def test_like_does_not_guess_a_target_that_had_no_name():
    rows = customers()
    old = fit(rows.drop(columns="churn"), rows["churn"].to_numpy(), methods="discriminant")
    with pytest.raises(InputError, match="Name their column with --target"):
        fit(rows[["churn", "spend", "age", "plan"]], like=old)


def test_like_keeps_the_groups_of_an_exported_model(tmp_path):
    customers().assign(shop=np.arange(200) % 20).to_csv(file := tmp_path / "a.csv", index=False)
    roles = {"target": "churn", "groups": "shop"}
    run = chainforest.run(file, tmp_path / "run", **roles, methods="discriminant", holdout=0.3)
    for source in (run, run.path):
        chainforest.export(source, tmp_path / "model")
        again = fit(file, like=tmp_path / "model")
        assert again.expected == fit(file, **roles, methods="discriminant").expected


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("models-[123]/*.model")), ids=str)
def test_every_stored_model_says_how_to_fit_it_again(path):
    if "catboost" in path.name:
        pytest.importorskip("catboost")
    with warnings.catch_warnings(action="ignore"):
        model = load_model(path)
    entries = [MethodEntry(**entry) for entry in _methods(model)]
    made = [make_contender(entry, model.kind, model.labels) for entry in entries]
    assert made[-1].name == model.method
    if model.method not in ("majority", "ensemble"):
        assert type(made[0].estimator) is type(model.estimator)


@pytest.mark.parametrize("name", ["models-1/multi-class-forest", "models-2/multi-label-linear"])
def test_an_old_model_is_fitted_again_and_saved_again(name, tmp_path):
    old, rows = load_model(FIXTURES / f"{name}.model"), pd.read_csv(FIXTURES / "models-1/rows.csv")
    old.save(tmp_path / "again")
    pd.testing.assert_frame_equal(load_model(tmp_path / "again").predict(rows), old.predict(rows))
    new = fit(rows.join(old.predict(rows)), like=old)
    assert (new.method, new.kind, new.target) == (old.method, old.kind, old.target)


def test_the_model_from_ray_is_the_one_from_this_process(shared_ray):
    rows, methods = customers(), [LINEAR, {"method": "forest", "params": {"n_estimators": 10}}]
    on_ray = fit(rows, target="churn", methods=methods, metric="f1")
    here = chainforest.Classifier(methods, "f1").fit(rows.iloc[:, :-1], rows["churn"])
    assert on_ray.expected == here.model_.expected
    np.testing.assert_allclose(on_ray.predict_proba(rows), here.model_.predict_proba(rows), 1e-5)
