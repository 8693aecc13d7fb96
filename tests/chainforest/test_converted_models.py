"""Saved models and stored data whose columns were converted when they were read."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from chainforest import InputError, load_dataset, load_model
from chainforest.data import Conventions, TextFeature
from chainforest.models.saving import save_model
from chainforest.running.storage.datasets import store_dataset, stored_dataset
from reports.store.folder import RunFolder
from tests.model_fixtures import fitted_model

ROWS = np.arange(60)
DAYS = pd.date_range("2024-01-01", periods=60)
IS_WEEKEND = DAYS.day_of_week >= 5
COLUMNS = {
    "date": DAYS.strftime("%d/%m/%Y"),
    "duration": pd.to_timedelta(ROWS + 100 * IS_WEEKEND, "min"),
    "tick": np.where(IS_WEEKEND, "x", None),
    "offset": 1_700_000_000 + ROWS % 5 + 10 * IS_WEEKEND,
}


def table(**columns):
    return pd.DataFrame({**columns, "shop": np.where(IS_WEEKEND, "shut", "open")})


def saved(data, folder):
    save_model(fitted_model("tree", DecisionTreeClassifier(), data), folder / "m.model", {})
    return load_model(folder / "m.model")


@pytest.mark.parametrize("name", COLUMNS)
def test_a_saved_model_takes_raw_cells_from_files_frames_and_dicts(name, tmp_path):
    rows = table(size=1, cells=COLUMNS[name])
    model = saved(load_dataset(rows, target="shop"), tmp_path)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    for source in (rows, tmp_path / "rows.csv", rows.to_dict("records")):
        assert model.predict(source).shop.tolist() == rows.shop.tolist()
    # 03/02/2024 is a Saturday, and 05/02/2024 a Monday, only with the day first.
    for row in (33, 35):
        assert model.predict(rows.iloc[row].to_dict()).shop.item() == rows.shop[row]


def test_conventions_of_format_1_keep_a_date_a_category(tmp_path):
    rows = table(day=np.where(IS_WEEKEND, "2024-01-06", "2024-01-08"))
    data = load_dataset(rows, target="shop", categorical="day")
    model = saved(replace(data, conventions=Conventions()), tmp_path)
    assert model.encoder.features == (("day", ("2024-01-06", "2024-01-08")),)
    assert model.predict(rows).shop.tolist() == rows.shop.tolist()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"dates": {"day": ["season"]}}, "a date's parts are among"),
        ({"date_orders": {"day": "ydm"}}, "'ydm' is not an order for 'day'"),
        ({"offsets": {"night": 1.0}}, "'features' has no column 'night'"),
    ],
)
def test_conversions_that_do_not_fit_the_features_are_refused(tmp_path, edit, message):
    data = load_dataset(table(day=DAYS), target="shop")
    with pytest.raises(InputError, match=message):
        saved(replace(data, conventions=replace(data.conventions, **edit)), tmp_path)


def test_a_runs_copy_keeps_the_kinds_and_the_conversions(tmp_path):
    notes = [f"the shop was {'very ' * (row % 30)}busy" for row in ROWS]
    data = load_dataset(table(note=notes, **COLUMNS), target="shop", text="note")
    store_dataset(folder := RunFolder(tmp_path), data)
    copy = stored_dataset(folder, data.name, data.fingerprint)
    assert isinstance(copy.features[0], TextFeature)
    assert (copy.fingerprint, copy.conventions) == (data.fingerprint, data.conventions)
