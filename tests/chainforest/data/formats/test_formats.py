"""What holds for xlsx, Parquet, LIBSVM and .npz alike."""

import gzip
import io
import random
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from chainforest.data import Encoder, limits, load_dataset, read_features
from chainforest.errors import InputError

FORMATS = ["xlsx", "parquet", "svm", "npz", "sparse.npz"]
X = np.array([[1.5, 0, 3], [0, 0, -0.25], [7, 2, 0], [0, 1e-3, 4]])
Y = np.array([[1, 1], [0, 1], [0, 0], [1, 0]])
CLASSES = np.array([2, 0, 1, 2])


def saved(suffix, X, y):
    """The file as another library writes it."""
    stream = io.BytesIO()
    if suffix == "svm":
        dump_svmlight_file(X, y, stream, multilabel=y.ndim == 2, zero_based=False)
    elif suffix == "npz":
        np.savez_compressed(stream, X=X, y=y)
    elif suffix == "sparse.npz":
        parts = io.BytesIO()
        sparse.save_npz(parts, sparse.csr_array(X))
        np.savez(stream, y=y, **np.load(io.BytesIO(parts.getvalue())))
    else:
        frame = pd.DataFrame(X).add_prefix("x").join(pd.DataFrame(y).add_prefix("y"))
        (frame.to_excel if suffix == "xlsx" else frame.to_parquet)(stream, index=False)
    return stream.getvalue()


def roles(suffix, y):
    if suffix not in ("xlsx", "parquet"):
        return {}
    return {"labels": "y*"} if y.ndim == 2 else {"target": "y0"}


@pytest.mark.parametrize("suffix", FORMATS)
@settings(max_examples=12)
@given(
    X=arrays(
        np.float32,
        st.tuples(st.integers(4, 9), st.integers(1, 5)),
        elements=st.floats(width=32, allow_infinity=False, allow_nan=False),
        fill=st.just(0),
    ),
    is_multi_label=st.booleans(),
    is_gzipped=st.booleans(),
)
def test_round_trip(tmp_path_factory, assert_cells, suffix, X, is_multi_label, is_gzipped):
    X[0, -1] = 1  # LIBSVM cannot show a last column of zeros
    y = (Y if is_multi_label else CLASSES)[np.arange(len(X)) % 4]
    content = saved(suffix, X.astype(np.float64), y)
    path = tmp_path_factory.getbasetemp() / f"round-trip.{suffix}{'.gz' * is_gzipped}"
    path.write_bytes(gzip.compress(content) if is_gzipped else content)
    data = load_dataset(path, **roles(suffix, y))
    assert_cells(data.X, X)
    assert data.y.tolist() == y.tolist()
    assert sparse.issparse(data.X) == (suffix in ("svm", "sparse.npz"))


@pytest.mark.parametrize("y", [Y, CLASSES], ids=["labels", "classes"])
@pytest.mark.parametrize("suffix", FORMATS)
def test_as_a_test_file_and_as_rows_to_predict(write, assert_cells, suffix, y):
    train = write(saved(suffix, X, y), f"set-train.{suffix}")
    test = write(saved(suffix, X[[2, 0]], y[[2, 0]]), "no-suffix")
    data = load_dataset(train, test=test, **roles(suffix, y))
    assert_cells(data.X, X[[0, 1, 2, 3, 2, 0]])
    assert (data.y.tolist(), data.train_rows) == (y[[0, 1, 2, 3, 2, 0]].tolist(), 4)
    assert_cells(read_features(test, data.features), X[[2, 0]])


@pytest.mark.parametrize("suffix", FORMATS)
def test_an_empty_binary_or_truncated_file_gives_one_message(write, refusal, suffix):
    content, name = saved(suffix, X, Y), f"set.{suffix}"
    assert f"{name}, line 1: the file is empty" in refusal(write(b"", name))
    assert f"{name}, line 1: this is binary" in refusal(write(bytes(range(256)), name))
    cut = content[: content.rindex(b":") + 1] if suffix == "svm" else content[:-30]
    for broken in (cut, gzip.compress(content)[:-20]):
        message = refusal(write(broken, name))
        assert name in message
        assert "cut short" in message


def test_a_csv_is_read_whatever_its_name(write):
    assert load_dataset(write("PAR1,k\n1,a\n2,b\n"), target="k").labels == ("a", "b")
    assert load_dataset(write("x,k\n1,a\n2,b\n", "export.xlsx"), target="k").labels == ("a", "b")


def test_a_zip_of_other_files_is_named(tmp_path, refusal):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr("../set.csv", "x,k\n1,a\n")
        archive.writestr("other.csv", "x,k\n1,a\n")
    assert "line 1: this is a zip archive of several files" in refusal(tmp_path / "set.zip")


@pytest.mark.parametrize(
    ("suffix", "limit", "value"),
    [
        ("xlsx", "MAX_WORKBOOK_BYTES", 1000),
        ("xlsx", "MAX_SHEET_CELLS", 20),
        ("xlsx", "MAX_SHEET_ROWS", 3),
        ("parquet", "MAX_PARQUET_CELLS", 19),
        ("parquet", "MAX_ROWS", 3),
        ("parquet", "MAX_FILE_BYTES", 1000),
        ("npz", "MAX_FILE_BYTES", 100),
        ("sparse.npz", "MAX_SPARSE_COLUMNS", 2),
    ],
)
def test_limits(write, refusal, monkeypatch, suffix, limit, value):
    path = write(gzip.compress(saved(suffix, X, Y)), f"set.{suffix}.gz")
    monkeypatch.setattr(limits, limit, value)
    assert "the limit of" in refusal(path, **roles(suffix, Y))


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        content[rng.randrange(len(content))] = rng.choice(b'\x00\x01\x7f\xff09-.:, "<>\nAe')
    return bytes(content)


def damaged_inside(content, rng):
    """A sound zip archive around a damaged member, which no checksum catches."""
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(stream, "w") as new:
        chosen = rng.choice([n for n in old.namelist() if n.endswith(("sheet1.xml", ".npy"))])
        for name in old.namelist():
            new.writestr(name, damaged(old.read(name), rng) if name == chosen else old.read(name))
    return stream.getvalue()


@pytest.mark.parametrize("suffix", FORMATS)
def test_damage_never_gives_a_traceback(write, suffix):
    content, name, rng = saved(suffix, X, Y), f"set.{suffix}", random.Random(suffix)
    cases = [content[: rng.randrange(len(content))] for _ in range(10)]
    cases += [damaged(content, rng) for _ in range(15 if suffix == "xlsx" else 100)]
    if suffix.endswith(("xlsx", "npz")):
        cases += [damaged_inside(content, rng) for _ in range(50)]
    messages = []
    for case in cases:
        try:
            data = load_dataset(write(case, name), **roles(suffix, Y))
        except InputError as error:
            messages.append(str(error))
            continue
        assert data.X.shape == (len(data.y), len(data.features)), case
        assert Encoder(data.features).fit(data.X).transform(data.X).shape[0] == len(data.y), case
    assert 0 < len(messages) < len(cases)
    assert [m for m in messages if name not in m or "\n" in m] == []
