import numpy as np
import pytest
from scipy import sparse

from chainforest.data import load_dataset
from chainforest.errors import InputError


@pytest.fixture
def write(tmp_path):
    def write_file(content, name="table.csv"):
        path = tmp_path / name
        path.unlink(missing_ok=True)  # overwriting waits for the disk
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture(scope="session")
def refusal():
    """The message with which loading fails."""

    def message(*arguments, **keywords):
        with pytest.raises(InputError) as caught:
            load_dataset(*arguments, **keywords)
        return str(caught.value)

    return message


@pytest.fixture(scope="session")
def assert_cells():
    def check(X, expected):
        cells = X.toarray() if sparse.issparse(X) else X
        np.testing.assert_array_equal(cells, np.array(expected, dtype=np.float32), strict=True)

    return check
