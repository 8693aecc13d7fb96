"""Reading the rows' weights."""

import numpy as np
import pandas as pd
import pytest

from chainforest.data import load_dataset
from chainforest.errors import InputError

ROWS = 24
WEIGHTS = 1 + np.arange(ROWS) / 7


def frame(**more):
    rng = np.random.default_rng(0)
    columns = {"size": rng.normal(size=ROWS).round(3), "shop": rng.choice(["a", "b"], ROWS)}
    return pd.DataFrame({**columns, "y": ["no", "yes"] * (ROWS // 2), **more})


def saved(path, rows, **options):
    rows.to_csv(path, index=False, **options)
    return path


def test_a_column_and_values_give_the_same_data_and_the_column_is_no_feature(tmp_path):
    named = load_dataset(saved(tmp_path / "a.csv", frame(w=WEIGHTS)), weights="w")
    given = load_dataset(frame()[["size", "shop"]], frame()["y"], sample_weight=WEIGHTS.tolist())
    assert named.weights.tolist() == WEIGHTS.tolist()
    assert (named.target, named.weights_column) == ("y", "w")
    assert named.fingerprint == given.fingerprint != load_dataset(frame()).fingerprint


@pytest.mark.parametrize(
    ("cells", "read"),
    [(["0,5", "2"], [0.5, 2]), (["10%", "25%"], [0.1, 0.25]), (["€1.200,50", "€3"], [1200.5, 3])],
)
def test_weights_read_as_any_quantity(tmp_path, cells, read):
    path = saved(tmp_path / "a.csv", frame(w=cells * (ROWS // 2)), sep=";", decimal=",")
    data = load_dataset(path, weights="w")
    assert data.weights[:2].tolist() == read
    assert not data.conventions.units


@pytest.mark.parametrize("weight", [1, 2.5])
def test_equal_weights_are_none(weight):
    data = load_dataset(frame(w=weight), weights="w")
    assert data.weights is None
    assert data.fingerprint == load_dataset(frame()).fingerprint


@pytest.mark.parametrize(
    ("cell", "fault"),
    [("-1", "negative"), ("", "missing"), ("NA", "missing"), ("inf", "infinite"), ("x", "not a n")],
)
def test_a_bad_weight_is_named_by_its_line(tmp_path, cell, fault):
    rows = frame(w=["2"] * 5 + [cell] + ["1"] * (ROWS - 6))
    with pytest.raises(InputError, match=f"line 7, column 'w': the weight .*is {fault}"):
        load_dataset(saved(tmp_path / "a.csv", rows), weights="w")


def test_rows_of_weight_0_leave_no_trace(tmp_path):
    rows = frame(w=WEIGHTS)
    junk = pd.DataFrame({"size": "?!", "shop": "z", "y": ["maybe", None], "w": 0})
    mixed = pd.concat([junk[:1], rows[:9], junk[1:], rows[9:]], ignore_index=True)
    clean, path = load_dataset(rows, weights="w"), saved(tmp_path / "a.csv", mixed)
    apart = load_dataset(mixed[["size", "shop"]], mixed["y"], sample_weight=mixed["w"])
    for data in (load_dataset(path, weights="w"), apart):
        assert (data.fingerprint, data.dropped_rows) == (clean.fingerprint, (0, 10))
    both = load_dataset(path, test=path, weights="w")
    assert (both.train_rows, both.first_test_row) == (ROWS, ROWS + 2)
    assert both.dropped_rows == (0, 10, ROWS + 2, ROWS + 12)
    assert both.weights.tolist() == 2 * WEIGHTS.tolist()


def test_unlabelled_rows_and_rows_of_weight_0_are_dropped_together():
    rows = frame(w=WEIGHTS, g=np.arange(ROWS) // 2)
    rows.loc[2, "w"], rows.loc[5, "y"] = 0, None
    data = load_dataset(rows, target="y", weights="w", groups="g", unlabelled="drop")
    assert data.dropped_rows == (2, 5)
    assert data.weights.tolist() == np.delete(WEIGHTS, [2, 5]).tolist()
    assert data.groups.tolist() == np.delete(rows["g"], [2, 5]).tolist()


def test_one_absurd_weight_gives_a_warning():
    (warning,) = load_dataset(frame(w=[1.7e9, *WEIGHTS[1:]]), target="y", weights="w").warnings
    assert "the 24 rows count as about 1. The largest weight is 1.7e+09" in warning
    assert not load_dataset(frame(w=WEIGHTS), target="y", weights="w").warnings


def test_values_go_on_to_the_test_rows():
    X, y = frame()[["size"]].to_numpy(), frame()["y"].to_numpy()
    weights = np.append(WEIGHTS[:-1], 0)
    data = load_dataset(X[:16], y[:16], test=(X[16:], y[16:]), sample_weight=weights)
    assert data.weights.tolist() == WEIGHTS[:-1].tolist()
    with pytest.raises(InputError, match="sample_weight has 16 rows, but the features have 24"):
        load_dataset(X[:16], y[:16], test=(X[16:], y[16:]), sample_weight=weights[:16])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "w", "test": frame()}, "test has no column 'w', which --weights names"),
        ({"weights": "y"}, "--weights names 'y', which is also what is predicted"),
        ({"weights": "w", "sample_weight": WEIGHTS}, "Give only one"),
        ({"sample_weight": np.zeros(ROWS)}, "every weight is zero"),
        ({"sample_weight": 2}, "one value for each row"),
        ({"sample_weight": np.ones((ROWS, 2))}, "has 2 columns"),
        ({"sample_weight": frame(w=WEIGHTS)["w"][::-1]}, "same index in different orders"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        load_dataset(frame(w=WEIGHTS), target="y", **options)


@pytest.mark.parametrize("role", ["weights", "fold_column"])
def test_a_column_added_after_the_labels_does_not_make_one_a_feature(role):
    rows = np.arange(24)
    table = pd.DataFrame({"x": np.sin(rows), "a": rows % 2, "b": rows // 12, "w": 1 + rows % 3})
    with pytest.raises(InputError, match=r"--labels includes 'w', which --.* add --drop w"):
        load_dataset(table, labels="last:2", **{role: "w"})
    data = load_dataset(table, labels="last:3", drop="w", **{role: "w"})
    assert data.labels == ("a", "b")
    assert data.folds or data.weights is not None
