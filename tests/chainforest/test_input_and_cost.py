"""The input that each method gets, and the defaults that are too costly to run."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.naive_bayes import CategoricalNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

import chainforest
from chainforest import method_costs as costs
from chainforest.data import FORMS, Dataset, Encoder, Feature
from chainforest.data.dataset import EmbeddedFeature, Embedder
from chainforest.methods import METHODS
from chainforest.models.saving import save_model
from chainforest.portable.cells import SPARSE_BELOW_DENSITY
from chainforest.running.execute.executor import Executor
from chainforest.running.plan import estimates as affording
from chainforest.running.plan.tasks import Skipped
from stacking.distance_learners import MOST_KERNEL_ROWS
from tests.chainforest.test_planning import planned
from tests.model_fixtures import NEW_MESSAGES, fitted_model, messages_table

TOPICS = {"card": "lost my card", "loan": "want a new loan", "fees": "why this charge"}


def noise(rows, labels=None):
    random = np.random.default_rng(0)
    X, features = random.normal(size=(rows, 20)).astype(np.float32), (Feature(""),) * 20
    if labels is None:
        return Dataset("noise", "multi-class", X, np.arange(rows) % 2, features, ("a", "b"))
    Y = (random.random((rows, labels)) < 0.05).astype(np.uint8)
    return Dataset("noise", "multi-label", X, Y, features, tuple(map(str, range(labels))))


def messages():
    topics = np.resize(list(TOPICS), 90)
    texts = [f"hello {n} times, {TOPICS[topic]} please" for n, topic in enumerate(topics)]
    return chainforest.load_dataset(pd.DataFrame({"text": texts, "topic": topics}), target="topic")


def skipped(data, **options):
    plan, _ = planned(data, **{"methods": None, "holdout": 0.2, **options})
    return {task.method: task.reason for task in plan if isinstance(task, Skipped)}


def test_every_method_states_a_cost_that_grows_with_the_rows():
    small = costs.Size(2000, 50, 50, 5, 5, is_multi_label=False)
    assert costs.KERNEL_ROWS == MOST_KERNEL_ROWS
    for method in (m for m in METHODS if m.name != "majority" and not m.extra):
        settings = method.estimator_class()(**method.params).get_params()
        less, more = (method.cost(replace(small, rows=n), settings) for n in (2000, 200_000))
        assert 0 < less.seconds * 5 < more.seconds, method.name
        assert 0 < less.gigabytes < more.gigabytes, method.name


def test_only_defaults_that_are_out_of_proportion_are_skipped():
    assert skipped(noise(19_000)) == skipped(noise(3000, labels=20)) == {}
    assert "past 16,000 training rows" in skipped(noise(21_000))["svm-trees"]
    large = skipped(noise(150_000, labels=20))
    assert "its 2 fits on a split would take about" in large["powerset-svm"]
    assert not {"linear", "lightgbm", "chain-lr", "majority"} & set(large)


def test_the_class_shares_of_many_categorical_columns_count():
    X = np.random.default_rng(0).integers(3, size=(2000, 300)).astype(np.float32)
    y, classes = np.arange(2000) % 30, tuple(map(str, range(30)))
    numbers = Dataset("survey", "multi-class", X, y, (Feature(""),) * 300, classes)
    assert "lightgbm-features" not in skipped(numbers)
    answers = replace(numbers, features=(Feature("", tuple("abc")),) * 300)
    assert "would take about" in skipped(answers)["lightgbm-features"]


def test_a_sparse_file_that_the_boosters_take_as_dense_costs_as_much():
    size, settings = costs.Size(2000, 50, 50, 5, 5, is_multi_label=False), {"folds": None}
    full, half, thin = (
        costs.boosting_on_features(replace(size, filled=n), settings).seconds for n in (50, 25, 4)
    )
    assert costs.SPARSE_BELOW_DENSITY == SPARSE_BELOW_DENSITY
    assert full == half > 2 * thin


def test_the_folds_of_a_rule_and_the_trials_count_but_not_splits_or_a_budgets_trials(monkeypatch):
    forest = next(m for m in METHODS if m.name == "forest")
    methods = [replace(forest, cost=lambda size, settings: costs.Cost(size.rows * 2.5))]
    for module in ("methods", "running.plan.members"):
        monkeypatch.setattr(f"chainforest.{module}.EVERY_METHOD", methods)
    data = noise(100)  # so a fit takes 200 s
    assert skipped(data) == skipped(data, holdout=None, repeats=4) == skipped(data, trials=2) == {}
    assert skipped(data, trials=20, budget="1h") == {}
    assert skipped(data, trials=20)["forest"].startswith("its 21 fits on a split would take about")
    assert skipped(data, metric="macro_f1")["forest"] == (
        "its 6 fits on a split would take about 17 minutes on one core; "
        "name it in --methods to run it"
    )


def test_on_large_data_the_defaults_outside_the_ensemble_share_their_time():
    reasons = skipped(noise(75_000))
    assert "defaults outside the ensemble share 5 minutes" in reasons["cascade-mean"]
    assert not {"cascade-log", "majority", "forest"} & set(reasons)
    assert skipped(noise(75_000), methods="cascade-mean,cascade-linear,cascade-log") == {}


def test_more_repeats_change_no_earlier_key():
    data = replace(noise(90_000), groups=np.sqrt(np.arange(90_000)).astype(int) // 30)

    def keys(repeats):
        plan, _ = planned(data, methods=None, holdout=0.25, repeats=repeats)
        return [getattr(row, "reason", None) or row.key for row in plan if not row.split.repeat]

    assert keys(1) == keys(4)


@pytest.mark.parametrize("form", FORMS)
def test_a_size_counts_embeddings(form):
    data = messages()
    embedded = replace(data, features=(EmbeddedFeature(*data.features[0]),))
    embedded.features[0].embedder = Embedder("model", "digest", 384)
    plain, wider = (
        affording.CostEstimator(own, np.arange(60)).size(form) for own in (data, embedded)
    )
    assert (wider.columns, wider.filled) == (plain.columns + 384, plain.filled + 384)


def test_a_costly_method_that_is_named_runs_on_all_rows_after_a_warning():
    (task,), warnings = planned(noise(21_000), methods="svm-trees", holdout=0.2)
    assert len(task.rows.train) == 16_800
    assert "svm-trees runs as asked, but past 16,000 training rows" in warnings[0]


def test_a_skipped_default_is_a_row_until_its_results_are_stored(
    plain_executor, tmp_path, monkeypatch, capsys
):
    cheap = [m for m in METHODS if m.name in ("forest", "majority")]
    monkeypatch.setattr("chainforest.running.plan.members.EVERY_METHOD", cheap)
    monkeypatch.setattr(affording, "MOST_SECONDS", 0.1)

    def forest_row(**options):
        run = chainforest.run(noise(40), tmp_path, holdout=0.5, workers=1, **options)
        return run.results.set_index("method").loc["forest"]

    row = forest_row()
    assert row["status"] == "skipped"
    assert f"Skipped: forest on noise: {row['error']}" in capsys.readouterr().err
    assert row["error"] in (tmp_path / "report.html").read_text()
    assert forest_row(methods="forest")["accuracy"] == forest_row()["accuracy"]


@pytest.mark.parametrize(
    ("method", "is_warned"),
    [
        ("sklearn.svm:SVC", True),
        (CalibratedClassifierCV(KNeighborsClassifier()), True),
        ({"method": "sklearn.svm:SVC", "input": "scaled"}, False),
        ({"method": "sklearn.svm:SVC", "input": "dense"}, False),
        (make_pipeline(StandardScaler(), SVC()), False),
        (ExtraTreesClassifier(), False),
    ],
)
def test_a_scale_sensitive_estimator_on_raw_columns_gets_a_warning(method, is_warned):
    wine = chainforest.load_dataset(*load_wine(return_X_y=True))
    assert ('input = "scaled"' in "".join(planned(wine, methods=[method])[1])) == is_warned
    assert not planned(noise(200), methods=[method])[1]


def test_scaled_input_is_what_is_scored_and_exported(plain_executor, tmp_path):
    X, y = load_wine(return_X_y=True)
    methods = [{"method": "sklearn.svm:SVC", "name": f, "input": f} for f in ("dense", "scaled")]
    run = chainforest.run(
        chainforest.load_dataset(X, y), tmp_path, methods=methods, workers=1, holdout=0.5
    )
    assert run.leaderboard["method"].tolist() == ["scaled", "dense"]
    assert run.leaderboard["score"].diff().iloc[1] < -0.2
    chainforest.export(run.path, tmp_path / "model", trust_code=True)
    assert (chainforest.load_model(tmp_path / "model").predict(X).iloc[:, 0] == y).mean() > 0.98


def test_text_is_encoded_once_for_a_splits_methods(plain_executor, tmp_path, monkeypatch):
    class Picky(DummyClassifier):
        def fit(self, X, y):
            assert sparse.issparse(X) == (self.constant == "sparse")
            return super().fit(X, y)

    data = messages()
    methods = [
        {"method": "forest", "params": {"n_estimators": 10}, "space": {}},
        {"name": "dense", "method": Picky(constant="dense")},
        {"name": "sparse", "method": Picky(constant="sparse"), "input": "sparse"},
    ]
    encoded, encode = [], Executor._encode

    def counted(self, rows, forms):
        encoded.append(forms)
        return encode(self, rows, forms)

    monkeypatch.setattr(Executor, "_encode", counted)
    run = chainforest.run(data, tmp_path / "run", methods=methods, folds=3, workers=1)
    assert set(run.results["status"]) == {"ok"}
    assert encoded == [["dense", "sparse", "words"]] * 3
    assert run.leaderboard.loc[0, ["method", "score"]].tolist() == ["forest", 1]
    chainforest.export(run.path, tmp_path / "model")
    answer = chainforest.load_model(tmp_path / "model").predict({"text": "I want a new loan"})
    assert answer["topic"].tolist() == ["loan"]


@pytest.mark.parametrize("columns", [["age", "a:b"], [1, 2]])
def test_a_column_transformer_finds_the_users_columns(columns):
    frame = pd.DataFrame({"city": list("abc") * 10, "age": np.arange(30.0), "a:b": 100.0})
    data = chainforest.load_dataset(frame.assign(old=frame["age"] > 14), target="old")
    names = [name.replace(":", "_") if isinstance(name, str) else name for name in columns]
    pipeline = make_pipeline(make_column_transformer(("passthrough", names)), SVC())
    form = planned(data, methods={"method": pipeline, "input": "frame"})[0][0].contender.form
    X = Encoder(data.features, form).fit(data.X).transform(data.X)
    np.testing.assert_array_equal(pipeline[0].fit_transform(X), frame[["age", "a:b"]])


@pytest.mark.parametrize(
    ("method", "form"),
    [
        ("sklearn.naive_bayes:MultinomialNB", "words"),
        (CalibratedClassifierCV(MultinomialNB()), "words"),
        (make_pipeline(SelectKBest(chi2, k=50), MultinomialNB()), "words"),
        (make_pipeline(MinMaxScaler(clip=True), CategoricalNB()), "dense"),
        ({"method": MultinomialNB(), "input": "sparse"}, "sparse"),
    ],
)
def test_an_estimator_that_takes_no_negative_values_can_fit_a_text(method, form):
    data = messages()
    contender = planned(data, methods=[method])[0][0].contender
    assert contender.form == form
    X = Encoder(data.features, form).fit(data.X, data.y).transform(data.X)
    contender.build(0, {}).fit(X, data.y)


def test_svm_gets_every_n_gram(tmp_path):
    data = chainforest.load_dataset(messages_table(), target="topic")
    contender = planned(data, methods="svm")[0][0].contender
    assert contender.form == "sparse"
    model = fitted_model("svm", contender.build(0, {}), data, contender.form)
    save_model(model, tmp_path / "model", {})
    answer = chainforest.load_model(tmp_path / "model").predict(NEW_MESSAGES[:3])
    assert answer["topic"].tolist() == ["card", "loan", "loan"]


def test_one_that_takes_no_sparse_input_either_is_refused_only_on_text():
    with pytest.raises(chainforest.InputError, match=r"'CategoricalNB': .* after MinMaxScaler"):
        planned(messages(), methods=[CategoricalNB()])
    plan, _ = planned(noise(40), methods=[CategoricalNB(), MultinomialNB()])
    assert {task.contender.form for task in plan} == {"dense"}


def test_an_estimator_without_tags_gets_dense_text():
    class Bare:
        fit = predict = set_params = lambda self, *arguments, **settings: self

        def get_params(self, deep=True):
            return {}

    assert planned(messages(), methods=[Bare()])[0][0].contender.form == "dense"


@pytest.mark.parametrize(
    "step", [HashingVectorizer(), make_column_transformer((TfidfVectorizer(), "text"))]
)
def test_a_vectorizer_is_refused_text_as_numbers(step):
    with pytest.raises(chainforest.InputError, match=r'Vectorizer needs raw text.*= "sparse"'):
        planned(messages(), methods={"method": make_pipeline(step, SVC()), "input": "sparse"})
