"""A loaded model imports only what it needs, and its short cuts change no answer."""

import pickle
import subprocess
import sys
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

from chainforest import InputError, load_dataset, load_model
from chainforest.data.new_rows import RowReader
from chainforest.models.estimator_file import estimator_bytes
from chainforest.models.own_objects import OtherObjectError, read_own_objects
from chainforest.models.skops_io import skops_io
from cluster import responses
from tests import commands
from tests.model_fixtures import FIXTURES

MODELS = FIXTURES / "models-2"
ROWS = pd.read_csv(MODELS / "rows.csv")
STORED = [path for path in sorted(MODELS.glob("*.model")) if "catboost" not in path.name]


def test_predict_imports_only_what_a_forest_and_lightgbm_need():
    script = """
import sys
from chainforest.cli import app
for method in ("forest", "lightgbm"):
    app(["predict", f"multi-class-{method}.model", "rows.csv"], standalone_mode=False)
    print(*sys.modules, file=sys.stderr)
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=MODELS,
        env=commands.environment(),
        text=True,
        capture_output=True,
        check=True,
    )
    forest, both = (set(line.split()) for line in done.stderr.splitlines())
    assert len(done.stdout.splitlines()) == 2 * (1 + len(ROWS))
    assert not forest & {"lightgbm", "rbcc"}
    assert not both & {"torch", "ray", "skops", "pgmpy", "matplotlib", "chainforest.ensemble"}


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(ours, np.ndarray):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    elif sparse.issparse(ours):
        assert_same(ours.toarray(), theirs.toarray())
    elif isinstance(ours, dict):
        assert_same(list(ours.items()), list(theirs.items()))
    elif isinstance(ours, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif hasattr(ours, "__dict__"):
        assert_same(vars(ours), vars(theirs))
    else:
        assert ours == theirs


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_our_own_objects_are_read_as_skops_reads_them(path):
    with zipfile.ZipFile(path) as archive:
        content = archive.read("estimator.skops")
    theirs = skops_io.loads(content, trusted=skops_io.get_untrusted_types(data=content))
    assert_same(read_own_objects(content), theirs)


@pytest.mark.parametrize("other", [DecisionTreeClassifier(), print, {1.5: 1}, np.ma.ones(1)])
def test_any_other_object_is_left_to_skops(other):
    with pytest.raises(OtherObjectError):
        read_own_objects(estimator_bytes([np.ones(2), other]))


@pytest.mark.parametrize(
    "name", ["class-forest", "class-cascade-log", "class-lightgbm", "label-lightgbm",
             "label-powerset-et", "class-ensemble", "label-ensemble"]
)  # fmt: skip
def test_a_row_alone_gets_the_answer_that_the_estimator_gives_it_among_others(name):
    model = load_model(MODELS / f"multi-{name}.model")
    X, _ = model._reader.read_in_full(ROWS, {})
    expected = model.estimator.predict_proba(model.encoder.transform(X))
    alone = [model.predict_proba(row) for row in ROWS.to_dict("records")]
    np.testing.assert_allclose(pd.concat(alone), expected, atol=1e-6)
    predicted = pd.concat(model.predict(ROWS[n : n + 1]) for n in range(len(ROWS)))
    pd.testing.assert_frame_equal(predicted, model.predict(MODELS / "rows.csv"))


def test_answers_share_nothing_and_a_used_model_can_be_pickled():
    model = load_model(MODELS / "multi-class-forest.model")
    for ask in (model.predict, model.predict_proba):
        before, edited = ask(ROWS).copy(), ask(ROWS)
        edited.iloc[:, 0], edited.columns.name = edited.iloc[1, 0], "edited"
        pd.testing.assert_frame_equal(ask(ROWS), before)
        assert ask(ROWS).columns.name is None
    assert pickle.loads(pickle.dumps(model)).predict(ROWS).equals(model.predict(ROWS))


TRAINING = pd.DataFrame(
    {
        "size": np.linspace(-3, 3, 24),
        "count": np.arange(24) % 7,
        "serial": 1e12 + np.arange(24) ** 2 / 8,
        "colour": ["red", "green", "Blue"] * 8,
        "code": pd.Categorical([1, 20, 300] * 8),
        "member": [True, False] * 12,
        "tick": ["yes", None, None] * 8,
        "one": [1, None] * 12,
    }
)
ODD_CELLS = [None, np.nan, pd.NA, True, np.False_, 0, 1, 20.0, -999, 0.1, np.float32(0.1), 2**70]
ODD_CELLS += [np.inf, 1e39, "", " red", "BLUE", "mauve", "no", "1", "20", "1,5", "?", "NA", [1]]


def outcome(read, rows):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            X, _ = read(rows, {})
        except InputError as error:
            return str(error)
    return X.dtype, X.shape, np.nan_to_num(X, nan=-7).tolist(), [str(w.message) for w in caught]


@pytest.mark.parametrize("options", [{}, {"missing": ["-999", "?"]}, {"letter_case": "keep"}])
def test_the_short_cut_reads_rows_as_the_full_reader_does(options):
    data = load_dataset(TRAINING, np.arange(24) % 2, **options)
    assert data.conventions.offsets
    assert data.conventions.blanks
    reader, random = RowReader(data.features, data.conventions), np.random.default_rng(0)
    first, second = TRAINING[:2].to_dict("records")
    shuffled = TRAINING.iloc[:, ::-1].assign(extra="x")
    plain = [TRAINING, shuffled, first, [first, second], TRAINING.iloc[3]]
    if "letter_case" not in options:
        assert all(reader._few_rows.matrix(rows) is not None for rows in plain)
    others = [TRAINING.convert_dtypes(), TRAINING.astype("category"), TRAINING.astype(object)]
    others += [TRAINING.iloc[:, 1:], TRAINING[:0], TRAINING.rename(columns=str.upper), data.X]
    others += [TRAINING.assign(**{"size ": 1}), TRAINING.to_dict("list"), TRAINING[[]]]
    others.append(TRAINING.assign(size=pd.Categorical([False] * 24)))
    others += [rows[1:2] for rows in others if isinstance(rows, pd.DataFrame)]
    for name in TRAINING:
        for cell in ODD_CELLS:
            row = first | {name: cell}
            forms = [[row], [second, row], pd.DataFrame([row, second]), pd.Series(row), row]
            forms.append(pd.DataFrame([row]))
            others.append(forms[random.integers(len(forms))])
    for rows in plain + others:
        assert outcome(reader.read, rows) == outcome(reader.read_in_full, rows), rows


def test_a_long_number_keeps_its_category_beside_fractions():
    rows = pd.DataFrame({"size": np.linspace(0, 1, 24), "code": 2**53 + np.arange(24) % 3})
    data = load_dataset(rows, np.arange(24) % 2, categorical="code")
    reader = RowReader(data.features, data.conventions)
    assert [reader.read(rows[n : n + 1], {})[0][0, 1] for n in range(3)] == [0, 1, 2]


def test_so_it_does_arrays_and_it_leaves_sparse_frames_sparse():
    X = np.random.default_rng(0).normal(size=(20, 3))
    data = load_dataset(pd.DataFrame(X), np.arange(20) % 2, missing="-1")
    reader = RowReader(data.features, data.conventions)
    assert reader._few_rows.matrix(X[:1]) is not None
    arrays = [X, X.astype(np.float32), X > 0, X.astype(int), X * 1e39, X[0], X[:, :2], X[:0]]
    for rows in [*arrays, np.where(X > 0, X, np.nan), np.asfortranarray(X), pd.DataFrame(X)]:
        assert outcome(reader.read, rows) == outcome(reader.read_in_full, rows)
    assert sparse.issparse(reader.read(pd.DataFrame(X).astype(pd.SparseDtype(float, 0)), {})[0])


@pytest.mark.filterwarnings("ignore:A column-vector")
@pytest.mark.parametrize("y", [[0, 1, 1], [0, 0, 0], [1, 1, 1]])
def test_one_labels_probabilities_do_not_predict_all_the_rows_again(y):
    X, asked = np.eye(3), []
    tree = DecisionTreeClassifier().fit(X, np.array(y)[:, None])
    predict = tree.predict
    tree.predict = lambda rows: asked.append(len(rows)) or predict(rows)
    assert responses.probabilities(tree, X, responses.Target(1, True)).ravel().tolist() == y
    assert sum(asked) <= 1
