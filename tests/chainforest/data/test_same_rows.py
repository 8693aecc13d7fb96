"""Rows give the same features and predictions whatever holds them."""

import json
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from sklearn.linear_model import LogisticRegression

from chainforest import InputError
from chainforest.data import Encoder, load_dataset, read_rows
from chainforest.models.model import Model

pytestmark = pytest.mark.filterwarnings("ignore::chainforest.data.ReadingWarning")

ROWS, NEW_ROWS = 60, 12
WORDS = ["card", "lost", "refund", "where", "is", "my", "parcel", "naïve", "late,", '"again"']
FORMS = ["csv", "jsonl", "parquet", "frame", "dicts"]


def pick(*values):
    return lambda rng: values[rng.integers(len(values))]


def moment(rng):
    return datetime(2023, 4, 1, 8) + timedelta(int(rng.integers(400)), int(rng.integers(36000)))


def tags(rng):
    return [tag for tag in ("cat", "dog", "guinea pig", "it's", "owl") if rng.random() < 0.5]


# How to draw a cell of each type of column.
CELLS = {
    "real": lambda rng: float(rng.normal()),
    "three decimals": lambda rng: int(rng.integers(1000, 9000)) / 1000,
    "tiny": lambda rng: float(rng.random()) * 1e-9,
    "whole": lambda rng: int(rng.integers(-50, 50)),
    "large": lambda rng: 10**12 + int(rng.integers(20)) * 7,
    "price": lambda rng: Decimal(int(rng.integers(10000))).scaleb(-2),
    "account": pick(2**60, 2**60 + 1, 2**60 + 2),
    "grade": pick(1, 2, 30),
    "truth": pick(True, False),
    "answer": pick("yes", "no"),
    "tick": pick("x", None),
    "colour": pick("red", "light blue", "Grün", 'the "other", mostly'),
    "region": pick("NA", "EU", "None"),
    "postcode": pick("02134", "10115", "00501"),
    "version": pick("1.1", "1.10", "2.0"),
    "amount": lambda rng: f"${rng.integers(9)},{rng.integers(100, 999)}.50".replace("$0,", "$"),
    "share": lambda rng: f"{rng.integers(100)}%",
    "weight": lambda rng: f"{rng.integers(40, 120)} kg",
    "message": lambda rng: " ".join(rng.choice(WORDS, 6)) + "\nThanks",
    "day": lambda rng: moment(rng).date(),
    "moment": moment,
    "in London": lambda rng: moment(rng).replace(tzinfo=ZoneInfo("Europe/London")),
    "in UTC": lambda rng: moment(rng).replace(tzinfo=ZoneInfo("UTC")),
    "clock": lambda rng: moment(rng).time(),
    "wait": lambda rng: timedelta(seconds=int(rng.integers(-90000, 200000))),
    "tags": tags,
    "vector": lambda rng: rng.normal(size=3).round(4).tolist(),
    "counts": lambda rng: rng.integers(3, size=4).tolist(),
    "empty": pick(None),
}
CATEGORICAL = ["account", "grade", "version"]


def draw_rows(rng, count, cells):
    """Half the columns have gaps."""
    gaps = {name: rng.choice([0, 0.15]) for name in cells}
    return [
        {name: None if rng.random() < gaps[name] else draw(rng) for name, draw in cells.items()}
        | {"y": "ab"[row % 2]}
        for row in range(count)
    ]


def in_json(value):
    if isinstance(value, timedelta):
        return str(pd.Timedelta(value))
    return value.isoformat() if isinstance(value, date | time) else float(value)


def held(rows, path):
    """The rows in each of FORMS, as pandas, Arrow and the standard library write them."""
    table = pa.Table.from_pylist(rows)
    parquet.write_table(table, path.with_suffix(".parquet"))
    frame = table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    lists = [field.name for field in table.schema if pa.types.is_list(field.type)]
    printed = frame.assign(**{name: table[name].to_pylist() for name in lists})
    printed.to_csv(path.with_suffix(".csv"), index=False)
    lines = (json.dumps(row, default=in_json) + "\n" for row in rows)
    path.with_suffix(".jsonl").write_text("".join(lines))
    files = {form: path.with_suffix(f".{form}") for form in FORMS[:3]}
    return files | {"frame": frame, "dicts": rows}


def trained(source, **options):
    data = load_dataset(source, target="y", **options)
    encoder = Encoder(data.features, "scaled").fit(data.X)
    # Every feature has a weight, so a cell that is read differently changes the answer.
    estimator = LogisticRegression(C=0.01).fit(encoder.transform(data.X), data.y)
    return data, Model("linear", data.kind, data.labels, "y", encoder, estimator, data.conventions)


def by_name(X, features):
    """Each feature's cells, with the categories and texts that the codes stand for."""
    return {
        name: [
            None if np.isnan(cell) else categories[int(cell)] if categories else cell
            for cell in cells.tolist()
        ]
        for (name, categories), cells in zip(features, X.T, strict=True)
    }


@pytest.mark.parametrize("trained_on", FORMS)
@pytest.mark.parametrize("seed", range(2))
def test_trained_on_any_form_a_model_predicts_the_same_from_all(tmp_path, seed, trained_on):
    rng = np.random.default_rng([seed, FORMS.index(trained_on)])
    cells = {name: CELLS[name] for name in rng.permutation(list(CELLS)).tolist()}
    training = held(draw_rows(rng, ROWS, cells), tmp_path / "training")
    data, model = trained(training[trained_on], categorical=CATEGORICAL)
    new_rows = draw_rows(rng, NEW_ROWS, cells)
    new, alone = held(new_rows, tmp_path / "new"), held(new_rows[:1], tmp_path / "alone")
    expected = model.predict_proba(new[trained_on])
    assert expected["a"].nunique() == NEW_ROWS
    X, features = read_rows(new[trained_on], data.features, data.conventions)
    for form in FORMS:
        for source, rows in [(new[form], X), (alone[form], X[:1])]:
            read = read_rows(source, data.features, data.conventions)
            assert by_name(*read) == by_name(rows, features), form
        pd.testing.assert_frame_equal(model.predict_proba(new[form]), expected, check_exact=True)


@pytest.mark.parametrize("seed", range(2))
def test_every_form_trains_on_the_same_numbers(tmp_path, seed):
    # In a text file, 'NA' is a gap unless --missing says otherwise.
    cells = {name: draw for name, draw in CELLS.items() if name != "region"}
    forms = held(draw_rows(np.random.default_rng(seed), ROWS, cells), tmp_path / "rows")
    numbers = {}
    for form, source in forms.items():
        data = load_dataset(source, target="y", categorical=CATEGORICAL)
        numbers[form] = by_name(data.X, [(feature.name, None) for feature in data.features])
        assert numbers[form] == numbers["csv"], form


def test_where_a_format_cannot_hold_a_value_there_is_a_message(tmp_path):
    cells = {"at": lambda rng: {"x": rng.random(), "y": rng.random()}, "account": CELLS["account"]}
    rows = draw_rows(np.random.default_rng(0), ROWS, cells)
    rows[0]["account"] = None
    forms = held(rows, tmp_path / "rows")
    _, model = trained(forms["parquet"], categorical="account")
    for form in ("jsonl", "frame", "dicts"):
        np.testing.assert_array_equal(model.predict(forms[form]), model.predict(forms["parquet"]))
    with pytest.raises(InputError, match=r"no column 'at\.x'"):
        model.predict(forms["csv"])
    with pytest.raises(InputError, match=r"column 'account'.*rounded"):
        model.predict(pd.read_parquet(forms["parquet"]))
