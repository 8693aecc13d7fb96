import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from chainforest.data import load_dataset
from tests.model_fixtures import FIXTURES

RANDOM = np.random.default_rng(0)
ROWS = np.arange(300)
NOISE = RANDOM.random(300)
CLASSES = np.sort(RANDOM.integers(3, size=300))
LABELS = pd.DataFrame(RANDOM.random((300, 3)) < [0.5, 0.1, 0.3], columns=["a", "b", "c"])


def alarms(*arguments, **keywords):
    return [w for w in load_dataset(*arguments, **keywords).warnings if "away, so" in w]


def test_a_plain_copy():
    path = FIXTURES / "inputs" / "target-copy.csv"
    (alarm,) = alarms(path, target="plan")
    assert "'plan_copy' gives the target away" in alarm
    assert "--drop plan_copy" in alarm
    assert not alarms(path, target="plan", drop="plan_copy")


@pytest.mark.parametrize(
    "copy",
    [
        np.array([9.5, -2, 4])[CLASSES],
        np.array(["z", "x", "y"])[CLASSES],
        np.where(ROWS % 5, CLASSES, np.nan),
        np.where(ROWS % 150, CLASSES, 2),
        [f"plan-{code}-{row % 3}" for row, code in enumerate(CLASSES)],
    ],
    ids=["numbers", "words", "gaps", "slips", "finer"],
)
def test_a_copy_in_other_codes(copy):
    (alarm,) = alarms(pd.DataFrame({"x": NOISE, "code": copy}), CLASSES)
    assert "--drop code" in alarm


def test_a_one_hot_copy():
    assert len(alarms(np.c_[NOISE, np.eye(3)[CLASSES]], CLASSES)) == 3


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("codes", [(0, 1), (1, 0), (7, 3), (0, np.nan), (np.nan, 1)])
def test_a_copy_of_a_label_among_many_columns(form, codes):
    X = (np.random.default_rng(1).random((300, 3000)) < 0.05).astype(float)
    X[:, 1233] = np.array(codes)[LABELS["b"].astype(int)]
    (alarm,) = alarms(form(X), LABELS)
    assert "'1234' gives the label 'b' away" in alarm


def test_no_alarm_for_identifiers_good_features_or_tiny_tables():
    columns = {
        "id": ROWS,
        "name": [f"N{row}" for row in ROWS],
        "pair": [f"P{code}-{row // 2}" for row, code in enumerate(CLASSES)],
        "measure": CLASSES + NOISE / 2,
        "sign": CLASSES == 0,
        "good": np.where(NOISE < 0.9, CLASSES, 1),
    }
    assert not alarms(pd.DataFrame(columns), CLASSES)
    assert not alarms(np.random.default_rng(2).integers(2, size=(12, 20_000)), np.arange(12) % 2)
    assert not alarms([[0], [1], [0], [1]], ["a", "b", "a", "b"])


@pytest.mark.parametrize("name", ["medical/medical-train.arff", "uci/mfeat-morphological.arff"])
def test_no_alarm_on_real_data(shared_data, name):
    assert not alarms(shared_data / name)
