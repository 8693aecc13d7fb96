"""Reasons for one row are Shapley values of the user's columns and words."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import MultiOutputClassifier

import chainforest
from chainforest import InputError, load_dataset, load_model
from chainforest.models.explaining import shapley
from chainforest.models.summaries import Summaries
from tests.model_fixtures import FIXTURES, every_column_table, exported_model, messages_table

pytestmark = pytest.mark.filterwarnings("ignore::chainforest.data.ReadingWarning")


def linear(rows, y=None, **roles):
    return exported_model("linear", LogisticRegression(), load_dataset(rows, y, **roles), "scaled")


def added_up(model, rows, **asked):
    table = model.contributions(rows, **asked)
    sums = table.groupby(["row", "label"]).agg(
        total=("contribution", "sum"), start=("baseline", "first"), end=("probability", "first")
    )
    np.testing.assert_allclose(sums["total"], sums["end"] - sums["start"], atol=1e-6)
    given = model.predict_proba(rows)
    np.testing.assert_allclose(sums["end"], [given.loc[r, str(c)] for r, c in sums.index])
    assert table.groupby("label")["baseline"].nunique().eq(1).all()
    return table


def customers(n_rows, seed):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.normal(size=(n_rows, 6))).add_prefix("x")
    rows["plan"] = random.choice(["basic", "team", "pro"], n_rows)
    rows["income"] = np.exp(random.normal(10, 1, n_rows)).round()
    return rows, np.where(rows["income"] > 30_000, "stays", "leaves")


@pytest.mark.filterwarnings("ignore")
def test_the_deciding_column_comes_first_for_an_ensemble(plain_executor, tmp_path):
    rows, y = customers(300, seed=0)
    methods = [
        {
            "method": "ensemble",
            "members": ["lightgbm", "linear", "discriminant"],
            "params": {"prune": False},
        }
    ]
    run = chainforest.run(load_dataset(rows, y), tmp_path, methods=methods, holdout=0.2, quiet=True)
    model = chainforest.export(run, tmp_path / "model", method="ensemble")
    new = customers(100, seed=1)[0]
    first = model.predict(new, reasons=1)["reason_1"]
    assert first.str.startswith("income = ").mean() >= 0.95
    added_up(model, new[:3])


def test_few_columns_have_their_exact_values():
    rows, _ = customers(200, seed=0)
    model = linear(rows := rows[["x0", "x1", "x2"]], (rows["x0"] + rows["x1"] > 0).to_numpy())
    background, row = model.summaries.sample(32), rows[:1].to_numpy(np.float32)

    def worth(taken):
        return model.predict_proba(np.where(np.isin(range(3), taken), row, background))[
            "true"
        ].mean()

    orders = list(permutations(range(3)))
    exact = [
        np.mean([worth(o[: o.index(c) + 1]) - worth(o[: o.index(c)]) for o in orders])
        for c in range(3)
    ]
    found = model.contributions(rows[:1], label=True)
    np.testing.assert_allclose(found["contribution"], exact, atol=1e-6)


def test_parts_count_as_their_column_and_other_rows_change_nothing(tmp_path, monkeypatch):
    every_column_table().to_csv(file := tmp_path / "rows.csv", index=False)
    linear(file, target="topic").save(tmp_path / "model")
    model, rows = load_model(tmp_path / "model"), every_column_table()[:6]
    table = added_up(model, rows)
    assert set(table["column"]) == set(rows) - {"topic", "email"}
    assert table.loc[table["column"] == "weight", "value"].tolist() == rows["weight"].tolist()
    assert not table.loc[table["column"] == "year", "contribution"].any()
    monkeypatch.setattr(shapley, "CELLS_AT_ONCE", 900)
    alone = model.contributions(rows[4:5])
    pd.testing.assert_frame_equal(alone, table[table["row"] == 4].reset_index(drop=True), atol=1e-6)


def test_a_text_gives_its_words():
    table = messages_table()
    model = linear(table[["message", "topic"]], target="topic")
    texts = ["Card, what about the CARD", "", " ".join(f"w{n}" for n in range(300)) + " loan"]
    found = model.predict(texts, reasons=2)
    assert found["reason_1"][0].startswith("message has 'Card' (+0.")
    assert found.loc[1].tolist()[1] == "message is missing (+0.000)"
    assert "loan" in found["reason_1"][2]
    words = added_up(model, texts).groupby("row")["word"].agg(list)
    assert words[0] == ["Card", ",", "what", "about", "the"]
    mixed = linear(table, target="topic").predict(table[:1], reasons=3)
    assert mixed["reason_1"][0].startswith("message has 'card', ")
    assert {text.split()[0] for text in mixed.iloc[0, 2:]} == {"amount", "branch"}


def test_each_predicted_label_gets_its_reason():
    rows, _ = customers(200, seed=0)
    data = load_dataset(rows := rows[["x0", "x1"]], (rows > 0).set_axis(["a", "b"], axis=1))
    model = exported_model("linear", MultiOutputClassifier(LogisticRegression()), data)
    new = pd.DataFrame({"x0": [1, -0.3], "x1": [2, -2]})
    found = model.predict(new, reasons=2).map(lambda cell: str(cell).split(" (")[0])
    assert found.to_numpy()[:, 2:].tolist() == [
        ["b: x1 = 2", "a: x0 = 1"],
        ["a: x0 = -0.3", "a: x1 = -2"],
    ]
    added_up(model, new)


def test_wide_sparse_rows_cost_only_their_filled_cells():
    X = sparse.random_array((200, 5000), density=0.001, rng=0, format="lil")
    X[::2, 7] = 1
    data = load_dataset(X := X.tocsr(), np.arange(200) % 2)
    model = exported_model("linear", LogisticRegression(), data)
    table = added_up(model, X[:4])
    assert len(table) < 200
    assert model.predict(X[:4], reasons=1)["reason_1"].str.startswith("column 8 = ").all()


def test_a_stored_model_gives_reasons():
    folder = FIXTURES / "models-3/columns"
    table = added_up(load_model(folder / "dense.model"), folder / "rows.csv")
    assert table["contribution"].abs().max() > 0.01


def test_a_row_without_cells_has_no_reasons():
    data = load_dataset(sparse.eye_array(200, format="csr"), np.arange(200) % 2)
    model = exported_model("linear", LogisticRegression(), data)
    assert model.predict(sparse.csr_array((1, 200)), reasons=1)["reason_1"].isna().all()


def test_an_older_model_gives_reasons_only_for_text():
    with pytest.raises(InputError, match="Export it again"):
        load_model(FIXTURES / "models-2/multi-class-linear.model").predict(
            FIXTURES / "models-2/rows.csv", reasons=1
        )
    model = replace(linear(messages_table()[["message", "topic"]], target="topic"), summaries=None)
    assert "'loan'" in model.predict("a loan", reasons=1)["reason_1"][0]


def test_summaries_hold_no_extreme_and_no_rare_category():
    rows = pd.DataFrame({"pay": np.exp(np.linspace(1, 9, 20)), "town": ["x", *"ab" * 9, "a"]})
    data = load_dataset(rows, np.arange(20) % 2)
    summaries = Summaries.learn(data)
    values, at_most, _ = summaries.of(0)
    assert not np.isin(values, data.X[:, 0]).any()
    assert rows["pay"].min() < values[0] < values[-1] < rows["pay"].max()
    assert at_most.tolist() == [(data.X[:, 0] <= value).sum() for value in values]
    assert [np.asarray(part).tolist() for part in summaries.of(1)] == [[0, 1], [10, 19], 19]
    with pytest.raises(ValueError, match="not valid"):
        Summaries.from_bytes(summaries.to_bytes(), n_features=1)
