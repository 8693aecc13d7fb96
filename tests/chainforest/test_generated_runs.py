"""Generated features in a run and in its exported model."""

import numpy as np
import pandas as pd
import pytest

import chainforest
from chainforest.data.columns.encoding import encoder

pytestmark = pytest.mark.usefixtures("plain_executor")
QUICK = {"method": "lightgbm-features", "params": {"n_estimators": 20, "folds": 2}}
FOREST = {"method": "forest", "params": {"n_estimators": 20}, "input": "generated"}
LINEAR = {"method": "linear", "name": "generated-linear", "input": "generated"}


def orders(n_rows=900, seed=0):
    """The class follows from the shop, and from no shop's name."""
    random = np.random.default_rng(seed)
    shop = random.integers(120, size=n_rows)
    return pd.DataFrame(
        {
            "shop": [f"shop {number}" for number in shop],
            "colour": random.choice(["red", "green", "blue"], n_rows),
            "size": random.normal(size=n_rows).round(4),
            "y": np.random.default_rng(9).integers(2, size=120)[shop],
        }
    )


def run(table, out, **options):
    data = chainforest.load_dataset(table.drop(columns="y"), table["y"], categorical="shop")
    return chainforest.run(data, out, quiet=True, **{"holdout": 0.3, **options})


def test_fits_on_the_same_rows_share_their_features_and_are_each_charged(tmp_path, monkeypatch):
    calls, generate, clock = [], encoder.generate, [0.0]

    def slowly(*arguments):
        calls.append(len(arguments[0]))
        clock[0] += 100
        return generate(*arguments)

    monkeypatch.setattr(encoder, "generate", slowly)
    monkeypatch.setattr("time.perf_counter", lambda: clock[0])
    results = run(orders(), tmp_path, methods=[FOREST, LINEAR, "linear"]).results
    assert calls == [630]
    seconds = results.set_index("method")["fit_seconds"].to_dict()
    assert seconds == {"forest": 100, "generated-linear": 100, "linear": 0}
    assert (results["accuracy"] > 0.93).all()


def test_other_test_labels_change_no_prediction(tmp_path):
    members = [QUICK, "linear", {"method": "ensemble", "members": ["lightgbm-features", "linear"]}]
    orders(400).to_csv(train := tmp_path / "train.csv", index=False)
    found = []
    for name, test in {"a": orders(100, 1), "b": orders(100, 1).eval("y = 1 - y")}.items():
        test.to_csv(path := tmp_path / f"{name}.csv", index=False)
        options = {"target": "y", "categorical": "shop", "methods": members, "quiet": True}
        chainforest.run(train, tmp_path / name, test=path, **options)
        found.append(pd.read_parquet(tmp_path / name / "predictions.parquet")["probabilities"])
    np.testing.assert_array_equal(*map(np.stack, found))


@pytest.mark.parametrize("groups", [None, "patient"])
def test_random_labels_with_many_rare_categories_stay_at_chance(tmp_path, groups):
    random, patient = np.random.default_rng(0), np.arange(1600) // (4 if groups else 1)
    columns = {name: random.integers(500, size=1600)[patient] for name in "abc"}
    table = pd.DataFrame(columns).assign(size=random.normal(size=1600))
    table = table.assign(y=random.integers(2, size=1600)[patient])
    table.assign(**{groups: patient} if groups else {}).to_csv(tmp_path / "d.csv", index=False)
    options = {"target": "y", "categorical": "a,b,c", "groups": groups, "folds": 3, "quiet": True}
    done = chainforest.run(
        tmp_path / "d.csv", tmp_path / "run", methods=[QUICK, "linear"], **options
    )
    scores = done.results.groupby("method")[["roc_auc", "log_loss"]].mean()
    assert scores["roc_auc"].between(0.43, 0.57).all()
    assert (scores["log_loss"] < 0.73).all()  # a leak in training would make them confident


def test_groups_are_in_the_key_of_an_estimator_that_knows_nothing_of_them(tmp_path):
    table = orders(300).assign(a=np.arange(300) // 3, b=np.arange(300) % 100)
    table[["shop", "size", "y", "a", "b"]].to_csv(train := tmp_path / "train.csv", index=False)
    table[:50].eval("a = a + 500\nb = b + 500").drop(columns="colour").to_csv(
        test := tmp_path / "test.csv", index=False
    )
    tree = {"method": "sklearn.tree:DecisionTreeClassifier", "input": "generated"}
    options = {"target": "y", "test": test, "methods": [tree], "quiet": True}
    keys = {
        chainforest.run(train, tmp_path / "run", groups=kept, drop=dropped, **options).results.key[
            0
        ]
        for kept, dropped in ("ab", "ba")
    }
    assert len(keys) == 2


@pytest.mark.filterwarnings("ignore:.*shop")  # it decides the class, and some shops are rare
@pytest.mark.filterwarnings("ignore::chainforest.models.exporting.VerdictWarning")
@pytest.mark.parametrize("method", [QUICK, LINEAR, "linear"], ids=["booster", "generated", "dense"])
def test_an_exported_model_keeps_the_features_and_explains_by_the_users_columns(tmp_path, method):
    exported = chainforest.export(run(orders(), tmp_path, methods=[method]), tmp_path / "m.model")
    model, later = chainforest.load_model(tmp_path / "m.model"), orders(300, seed=1)
    pd.testing.assert_frame_equal(model.predict_proba(later), exported.predict_proba(later))
    assert (model.predict(later)["y"] == later["y"]).mean() > 0.97
    importances = model.explain(later)
    assert importances.iloc[0]["feature"] == "shop"
    assert set(importances["feature"]) == {"shop", "colour", "size"}
