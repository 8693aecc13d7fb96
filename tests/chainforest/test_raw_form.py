"""A user's pipeline gets the user's own values, and does what it does in plain scikit-learn."""

import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import chainforest
from chainforest.data import Encoder, limits, make_splits
from chainforest.data.raw_table import raw_table
from chainforest.models.file.skops_io import skops_io
from chainforest.models.file.trust import check_native_arrays, untrusted_types
from chainforest.models.serving.answers import Answerer, Options
from chainforest.running.plan.planning import plan_tasks
from chainforest.sources import load_sources, resolve_experiment

pytestmark = pytest.mark.filterwarnings("ignore::chainforest.models.assembling.VerdictWarning")

WORDS = ["late", "refund", "broken", "great", "thanks", "parcel", "again", "never", "quick"]
BIG = 2**53


def customers(rows=90, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "country": rng.choice(["Spain", "France", "france", None], rows),
            "rate": rng.choice([0.1, 0.3, 1234.56789012, np.nan], rows),
            "account": BIG + rng.integers(4, size=rows),
            "plan:code": rng.choice([10, 20, 35], rows),
            "active": rng.random(rows) < 0.5,
            "joined": pd.Timestamp("2020-01-01 08:00:01")
            + pd.to_timedelta(rng.integers(900, size=rows), "D"),
            "weight": [f"{n} kg" for n in rng.integers(50, 60, rows)],
            "branch": "north",
            "review": [" ".join(rng.choice(WORDS, 6)) for _ in range(rows)],
        }
    )
    frame.loc[3, "country"] = "Andorra"
    signal = (frame["country"] == "France") + 1.0 * frame["review"].str.contains("refund")
    return frame, (signal + rng.normal(0, 0.4, rows) > 0.7).astype(int).rename("left")


def comparisons(X):
    return np.column_stack(
        [
            X["rate"] == 0.1,
            X["account"] == BIG + 1,
            X["country"].isin(["Andorra", "Peru"]),
            X["joined"].dt.month,
            X["weight"].str.removesuffix(" kg").astype(int) - 55,
            X["branch"] == "north",
        ]
    )


def pipeline():
    columns = make_column_transformer(
        (OneHotEncoder(categories=[["France", "Spain"]], handle_unknown="ignore"), ["country"]),
        (OneHotEncoder(), ["plan:code"]),
        (
            FunctionTransformer(comparisons),
            ["rate", "account", "country", "joined", "weight", "branch"],
        ),
        ("passthrough", make_column_selector(dtype_include=bool)),
        (TfidfVectorizer(), "review"),
    )
    return make_pipeline(columns, LogisticRegression())


def words():
    return make_pipeline(TfidfVectorizer(), LogisticRegression())


def raw_frames(data):
    """Of the training rows and the test rows."""
    X, features, _ = raw_table(data)
    encoder, cut = Encoder(features, "raw"), data.train_rows or len(data.y)
    return encoder.fit_transform(X[:cut], data.y[:cut]), encoder.transform(X[cut:])


def task_of(data, method):
    experiment = resolve_experiment(data, {"methods": [method], "folds": 2})
    return plan_tasks(experiment, load_sources(experiment, data, None))[0]


def assert_predicts_as(model, fitted, new, folder, column=slice(None)):
    new.to_csv(folder / "new.csv", index=False)
    new.to_parquet(folder / "new.parquet")
    for source in (new, new.to_dict("records"), folder / "new.csv", folder / "new.parquet"):
        found = model.predict_proba(source)
        np.testing.assert_allclose(found, fitted.predict_proba(new[column]), atol=1e-6)


@pytest.fixture
def file(tmp_path):
    frame, y = customers()
    frame.assign(left=y).to_csv(tmp_path / "customers.csv", index=False)
    return tmp_path / "customers.csv"


def test_a_run_and_its_model_agree_with_plain_scikit_learn(file, tmp_path, plain_executor, capsys):
    frame, y = customers()
    methods = [f"{__name__}:pipeline", f"{__name__}:words"]
    options = {"target": "left", "folds": 3, "metric": "log_loss", "seed": 0, "quiet": True}
    run = chainforest.run(file, tmp_path / "run", methods=methods, **options)
    splits = make_splits(chainforest.load_dataset(file, target="left"), folds=3, seed=0)
    new = customers(12, seed=1)[0].replace({"country": {"Spain": "Peru"}})
    for name, plain, column in zip(
        methods, (pipeline(), words()), (slice(None), "review"), strict=True
    ):
        X, losses = frame[column], []
        for split in splits:
            fitted = clone(plain).fit(X.iloc[split.train], y[split.train])
            losses.append(log_loss(y[split.test], fitted.predict_proba(X.iloc[split.test])))
        found = run.results.loc[run.results["method"] == name, "log_loss"]
        np.testing.assert_allclose(sorted(found), sorted(losses), rtol=1e-4)
        chainforest.export(run.path, tmp_path / "model", method=name, trust_code=True)
        assert "may hold training values" in capsys.readouterr().err
        model = chainforest.load_model(tmp_path / "model", trust_code=True)
        assert_predicts_as(model, plain.fit(X, y), new, tmp_path, column)


def by_position():
    return make_pipeline(make_column_transformer((StandardScaler(), [0, 1])), LogisticRegression())


def test_an_older_run_is_exported_with_the_input_that_was_scored(tmp_path, plain_executor):
    run = chainforest.run("digits", tmp_path / "run", methods=f"{__name__}:by_position", folds=2)
    assert chainforest.export(run.path, tmp_path / "m", trust_code=True).encoder.form == "raw"
    manifest = json.loads((path := tmp_path / "run" / "manifest.json").read_text())
    del manifest["revisions"]["input"]["raw"]
    path.write_text(json.dumps(manifest))
    assert chainforest.export(run.path, tmp_path / "m", trust_code=True).encoder.form == "dense"


def test_an_ensemble_with_raw_members_does_all_that_a_model_does(tmp_path, capsys):
    frame, y = customers()
    whole = {
        "method": "ensemble",
        "members": ["own", "words", "linear"],
        "params": {"prune": False},
    }
    methods = [("own", pipeline()), ("words", words()), "linear", whole]
    chainforest.fit(frame, y, methods=methods, out=tmp_path / "model", workers=1, budget=19)
    assert "may hold training values" in capsys.readouterr().err
    model = chainforest.load_model(tmp_path / "model", trust_code=True)
    assert [member.form for member in model.estimator.members] == ["raw", "raw-text", "sparse"]
    new, truth = customers(40, seed=1)
    assert model.evaluate(new, truth, quiet=True)["accuracy"].iloc[0] > 0.65
    assert len(model.predict(new[:2], reasons=2)["reason_2"].dropna()) == 2


def test_a_pipelines_model_is_explained_evaluated_and_served():
    frame, y = customers()
    classifier = chainforest.Classifier([pipeline()]).fit(frame, y)
    new, truth = customers(60, seed=1)
    expected = pipeline().fit(frame, y).predict_proba(new)
    np.testing.assert_allclose(classifier.predict_proba(new), expected, atol=1e-6)
    model = classifier.model_
    with pytest.raises(chainforest.InputError, match=r"pipeline refuses these rows.*15"):
        model.predict(new.assign(**{"plan:code": 15}))
    assert frame["review"][0].encode() not in pickle.dumps(model)
    assert set(model.explain(new, truth, metric="log_loss", quiet=True)["feature"][:2]) == {
        "country",
        "review",
    }
    row = new[(new["country"] == "France") & new["review"].str.contains("refund")][:1]
    found = model.contributions(row, label=1).nlargest(2, "contribution")
    assert set(found["word"].fillna(found["column"])) == {"country", "refund"}
    both = pd.concat([frame, new]), pd.concat([y, truth])
    assert model.evaluate(*both, quiet=True).attrs["trained_rows"] == {model.method: [*range(90)]}
    body = new.to_json(orient="records", date_format="iso")
    *_, answers = Answerer(model, Options(), {}).turns(
        body.encode(), Options(with_probabilities=True)
    )
    np.testing.assert_allclose([a["p(1)"] for a in json.loads(answers)], expected[:, 1], atol=1e-6)


def is_a_tenth(X):
    return X == 0.1


def test_evaluate_gives_a_pipeline_the_exact_numbers_of_a_large_file(tmp_path):
    rows = pd.DataFrame({"rate": [0.1, 0.3] * 20_000, "n": np.random.default_rng(0).random(40_000)})
    rows = rows.assign(note="x" * 40, y=rows["rate"] == 0.1)
    columns = make_column_transformer((FunctionTransformer(is_a_tenth), ["rate"]))
    model = chainforest.fit(rows[:60], methods=make_pipeline(columns, LogisticRegression()))
    rows[60:].to_csv(path := tmp_path / "rows.csv", index=False)
    assert model.evaluate(path, quiet=True)["accuracy"][0] == 1


@pytest.mark.parametrize("rows", [90, 30_000])
def test_a_csv_gives_what_pandas_reads(rows, tmp_path):
    frame, y = customers(rows)
    rng = np.random.default_rng(0)
    frame = frame.drop(columns=["account", "review"] if rows > 90 else []).assign(
        exact=rng.random(rows) * 100,
        count=pd.array(rng.choice([1, 2, None], rows), "Int64"),
        ticked=rng.choice([True, False, None], rows),
        answer=rng.choice(["yes", "no", "None", "?"], rows),
        empty=np.nan,
    )
    frame.assign(left=y).to_csv(path := tmp_path / "rows.csv", index=False)
    expected = pd.read_csv(path, parse_dates=["joined"])
    found, _ = raw_frames(chainforest.load_dataset(path, target="left"))
    pd.testing.assert_frame_equal(found, expected.drop(columns="left"), rtol=1e-12, atol=0)


def test_a_spreadsheet_gives_what_pandas_reads(tmp_path):
    frame, y = customers(30)
    frame.drop(columns="account").assign(left=y).to_excel(path := tmp_path / "a.xlsx", index=False)
    found, _ = raw_frames(chainforest.load_dataset(path, target="left"))
    pd.testing.assert_frame_equal(found, pd.read_excel(path).drop(columns="left"))


def test_a_frame_keeps_its_dtypes_and_test_rows_do_not_change_them():
    frame, y = customers()
    frame = frame.rename(columns={"rate": " the rate"}).assign(
        size=pd.Categorical(["S", "L", "M"] * 30, ["S", "M", "L"], ordered=True),
        floor=pd.Categorical([3, 1, None] * 30),
        small=np.float32([0.1, 0.7] * 45),
        count=pd.array([BIG + 1, None, 2] * 30, "Int64"),
        words=pd.Series(["NA", "", np.nan, "red", "blue"] * 18, dtype=object),
        seen=frame["joined"].dt.tz_localize("Europe/Paris"),
        took=pd.to_timedelta([90, 30, 4000] * 30, "s"),
        tags=[["a", "b"], ["b"], ["c", "a"]] * 30,
    )
    test = frame[:4].assign(size=["XL", "S", "S", "M"], **{"plan:code": [10, None, 0.5, 20]})
    train, held = raw_frames(chainforest.load_dataset(frame, y, test=(test, y[:4])))
    pd.testing.assert_frame_equal(train, frame, check_exact=True)
    assert held["size"].cat.categories.tolist() == ["S", "M", "L", "XL"]
    pd.testing.assert_frame_equal(held.astype({"size": "str"}), test, check_exact=True)


@pytest.mark.parametrize("most_held", [0, 10**6])
def test_parquet_keeps_lists_and_zones_whether_held_or_read_again(most_held, tmp_path, monkeypatch):
    monkeypatch.setattr("chainforest.data.raw_table._MOST_HELD_BYTES", most_held)
    frame, y = customers()
    frame["joined"] = frame["joined"].dt.tz_localize("Europe/Paris")
    frame["tags"] = [["a", "b"], ["b"], ["c", "a"]] * 30
    weights = np.arange(90) % 4
    frame.assign(left=y, w=weights).to_parquet(path := tmp_path / "a.parquet")
    data = chainforest.load_dataset(path, target="left", weights="w")
    assert bool(data.raw.tables[0].table.columns) == bool(most_held)
    pd.testing.assert_frame_equal(raw_frames(data)[0], frame[weights > 0].reset_index(drop=True))


def test_a_change_after_loading_changes_no_result():
    (frame, y), test = customers(), customers(9, seed=1)
    data = chainforest.load_dataset(frame, y, test=test)
    frame.loc[:, "rate"] = test[0].loc[:, "rate"] = 7.0
    assert not any((part["rate"] == 7).any() for part in raw_frames(data))
    data = chainforest.load_dataset(X := np.random.default_rng(0).random((90, 2)), y)
    X[:] = X[::-1]
    with pytest.raises(chainforest.InputError, match="X has changed"):
        raw_table(data)


def spelled(X):
    return X.map(str)


def test_a_rows_answer_does_not_depend_on_the_gaps_of_other_rows(tmp_path, monkeypatch):
    frame, y = customers()
    frame = frame[["plan:code", "account", "active", "joined", "country"]]
    steps = FunctionTransformer(spelled), OneHotEncoder(handle_unknown="ignore")
    plain = make_pipeline(*steps, LogisticRegression()).fit(frame, y)
    model = chainforest.Classifier([{"method": plain, "input": "raw"}]).fit(frame, y).model_
    rows = json.loads(frame[:12].to_json(orient="records", date_format="iso"))
    rows[1]["plan:code"] = rows[5]["active"] = rows[6]["joined"] = rows[7]["country"] = None
    rows[9]["plan:code"], rows[10]["account"] = 0.5, None
    alone = np.vstack([model.predict_proba([row]) for row in rows])
    np.testing.assert_allclose(alone[2:5], plain.predict_proba(frame[2:5]))
    np.testing.assert_allclose(model.predict_proba(rows), alone)
    X, features = model.reader.read(rows, {})
    np.testing.assert_allclose(model.outputs(X, features).probabilities, alone)
    asked = json.dumps(rows).encode(), Options(with_probabilities=True)
    *_, answers = Answerer(model, Options(), {}).turns(*asked)
    np.testing.assert_allclose([answer["p(1)"] for answer in json.loads(answers)], alone[:, 1])
    monkeypatch.setattr(limits, "STREAMED_FROM_BYTES", 0)
    monkeypatch.setattr(limits, "BLOCK_ROWS", 5)
    pd.DataFrame(rows, dtype=object).to_csv(path := tmp_path / "new.csv", index=False)
    blocks = [model.answers("probabilities", *b[:2]) for b in model.reader.blocks(path, {})[0]]
    assert len(blocks) == 3
    np.testing.assert_allclose(np.vstack(blocks), alone)


def test_an_array_stays_one():
    X = np.random.default_rng(0).random((20, 3))
    found, _ = raw_frames(chainforest.load_dataset(X, np.arange(20) % 2))
    assert isinstance(found, np.ndarray)
    np.testing.assert_array_equal(found, X)


@pytest.mark.parametrize(
    ("method", "form"),
    [
        (GridSearchCV(pipeline(), {"logisticregression__C": [1, 2]}), "raw"),
        (CalibratedClassifierCV(words()), "raw-text"),
        (VotingClassifier([("own", pipeline())]), "raw"),
        (make_pipeline(make_union(pipeline()[:1]), LogisticRegression()), "raw"),
        (
            make_pipeline(make_union(CountVectorizer(), TfidfVectorizer()), LogisticRegression()),
            "raw-text",
        ),
        (make_pipeline(FunctionTransformer(), pipeline()), "raw"),
        (make_pipeline(StandardScaler(), by_position()), "dense"),
        ({"method": LogisticRegression(), "input": "raw"}, "raw"),
        ({"method": by_position(), "input": "frame"}, "frame"),
    ],
)
def test_the_form_follows_the_first_steps(method, form):
    assert task_of(chainforest.load_dataset(*customers()), method).contender.form == form


def test_keys_tell_the_forms_apart_and_values_that_X_does_not():
    frame, y = customers()
    one, other = (chainforest.load_dataset(frame.replace({0.1: v}), y) for v in (0.1, 0.1 + 1e-12))
    assert one.fingerprint == other.fingerprint
    framed = {"method": by_position(), "input": "frame"}
    raw_keys = {task_of(data, by_position()).key for data in (one, other)}
    assert len(raw_keys | {task_of(data, framed).key for data in (one, other)}) == 3


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (make_column_transformer(("passthrough", ["id"])), "left out as an ID. To keep it"),
        (make_column_transformer(("passthrough", [2])), "by position, but 'id' was left out"),
        (make_column_transformer(("passthrough", ["contry"])), "Did you mean 'country'"),
        (TfidfVectorizer(), "'review'.*'reply' could each be it"),
    ],
)
def test_columns_that_a_pipeline_cannot_have_are_named(step, message):
    frame, y = customers()
    data = chainforest.load_dataset(frame.assign(id=range(90), reply=frame["review"] + " ok"), y)
    with pytest.raises(chainforest.InputError, match=message):
        task_of(data, make_pipeline(step, LogisticRegression()))


def test_an_ordinary_pipeline_loads_without_trusting_code(tmp_path):
    frame, y = customers()
    frame = frame[["country", "rate", "plan:code"]].astype({"country": "category"})
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(), StandardScaler()),
            make_column_selector(dtype_include=np.number),
        ),
        (OneHotEncoder(handle_unknown="ignore"), frame.select_dtypes("category").columns),
    )
    plain = CalibratedClassifierCV(
        make_pipeline(columns, SelectKBest(k=4), LogisticRegression()), cv=2
    )
    chainforest.fit(frame, y, methods=[plain], out=tmp_path / "model", budget=19, quiet=True)
    new = frame[:9].astype({"country": "str"}).replace({"Spain": "Peru"})
    assert_predicts_as(
        chainforest.load_model(tmp_path / "model"), plain.fit(frame, y), new, tmp_path
    )


def test_a_pipelines_part_is_trusted_only_as_its_usual_loader_builds_it():
    content = skops_io.dumps([np.dtype(float)])
    assert untrusted_types(["numpy.dtype"], content) == []
    with zipfile.ZipFile(io.BytesIO(content)) as file:
        schema = file.read("schema.json").replace(b"DTypeNode", b"ObjectNode")
    with zipfile.ZipFile(edited := io.BytesIO(), "w") as file:
        file.writestr("schema.json", schema)
    assert untrusted_types(["numpy.dtype"], edited.getvalue()) == ["numpy.dtype"]


def test_a_tree_is_checked_inside_a_part_that_can_be_called():
    selector = make_column_selector()
    selector.held = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    selector.held.tree_.children_left[0] = 99
    with pytest.raises(ValueError, match="points outside"):
        check_native_arrays(selector)


def test_a_vectorizer_that_opens_files_needs_trust(tmp_path):
    frame, y = customers(40)
    paths = [tmp_path / f"{n}.txt" for n in range(40)]
    for path, text in zip(paths, frame["review"], strict=True):
        path.write_text(text)
    frame = pd.DataFrame({"letter": map(str, paths)})
    plain = words().set_params(tfidfvectorizer__input="filename")
    out = tmp_path / "model"
    chainforest.fit(frame, y, methods=[plain], text="letter", out=out, budget=19, quiet=True)
    with pytest.raises(chainforest.InputError, match=r"opens the files.*--trust-code"):
        chainforest.load_model(out)
    assert len(chainforest.load_model(out, trust_code=True).predict(frame)) == 40
