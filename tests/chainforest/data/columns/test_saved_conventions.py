"""What the training cells showed is saved with a model."""

import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from chainforest import load_dataset, load_model
from chainforest.models.saving import save_model
from tests.model_fixtures import fitted_model

pytestmark = pytest.mark.filterwarnings("error::chainforest.data.ReadingWarning")


def saved(data, folder):
    save_model(fitted_model("tree", DecisionTreeClassifier(), data), folder / "m.model", {})
    return load_model(folder / "m.model")


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("category-None.csv", "cheap"),
        ("london-winter-train.parquet", "open"),
        ("empty-column-train.csv", "big"),
        ("zero-padded-codes.csv", "late"),
        ("amounts-with-suffix.csv", "rich"),
        ("tag-list-feature.csv", "scary"),
    ],
)
def test_a_saved_model_reads_the_file_through_pandas(inputs, tmp_path, name, target):
    data = load_dataset(path := inputs / name, target=target)
    model = saved(data, tmp_path)
    assert model.conventions == data.conventions
    frame = pd.read_csv(path) if name.endswith("csv") else pd.read_parquet(path)
    predicted = model.predict(frame)[target]
    assert predicted.tolist() == model.predict(path)[target].tolist()
    assert (predicted == frame[target]).mean() > 0.97


@pytest.mark.filterwarnings("ignore::chainforest.models.explaining.ExplanationWarning")
def test_an_explanation_names_the_column_of_tags(inputs, tmp_path):
    model = saved(load_dataset(path := inputs / "tag-list-feature.csv", target="scary"), tmp_path)
    table = model.explain(path, quiet=True)
    assert table.feature.tolist() == ["genres", "minutes"]
    assert table.importance[0] > 0.2
