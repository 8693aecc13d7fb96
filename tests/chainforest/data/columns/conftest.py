from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from chainforest.data import load_dataset, read_features


@pytest.fixture(scope="session")
def inputs():
    return Path(__file__).parents[3] / "fixtures" / "inputs"


@pytest.fixture(params=["frame", "csv"])
def holder(request, write):
    """Puts cells into the column 'c' of a frame or of a file, beside other columns."""

    def hold(cells, name="rows.csv", **others):
        frame = pd.DataFrame({"c": cells, "n": np.arange(len(cells)) % 3, **others})
        return frame if request.param == "frame" else write(frame.to_csv(index=False), name)

    return hold


@pytest.fixture
def train(holder):
    def load(cells, **options):
        classes = np.resize(["a", "b"], len(cells))
        return load_dataset(holder(cells, "train.csv", y=classes), target="y", **options)

    return load


@pytest.fixture
def reread(holder):
    """The column 'c' of new rows, as it is in X."""

    def read(data, cells, **options):
        return read_features(holder(cells), data.features, data.conventions, **options)[:, :1].T[0]

    return read
