"""A loaded model imports only what it needs, and its short cuts change no answer."""

import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

from chainforest import load_dataset, load_model
from chainforest.core import responses
from chainforest.data.new_rows import RowReader
from chainforest.models.file.estimator_file import estimator_bytes
from chainforest.models.file.own_objects import OtherObjectError, read_own_objects
from chainforest.models.file.skops_io import skops_io
from tests import commands
from tests.model_fixtures import FIXTURES

MODELS = FIXTURES / "models-2"
ROWS = pd.read_csv(MODELS / "rows.csv")
STORED = [path for path in sorted(MODELS.glob("*.model")) if "catboost" not in path.name]


def test_predict_imports_only_what_a_forest_and_lightgbm_need():
    script = """
import sys
from chainforest.cli.commands import app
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
    X, _ = model._reader.read(ROWS, {})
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


def test_a_long_number_keeps_its_category_beside_fractions():
    rows = pd.DataFrame({"size": np.linspace(0, 1, 24), "code": 2**53 + np.arange(24) % 3})
    data = load_dataset(rows, np.arange(24) % 2, categorical="code")
    reader = RowReader(data.features, data.conventions)
    assert [reader.read(rows[n : n + 1], {})[0][0, 1] for n in range(3)] == [0, 1, 2]


def test_a_sparse_frame_stays_sparse():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)))
    data = load_dataset(frame, np.arange(20) % 2)
    rows = frame.astype(pd.SparseDtype(float, 0))
    X, _ = RowReader(data.features, data.conventions).read(rows, {})
    np.testing.assert_array_equal(X.toarray(), data.X)


@pytest.mark.filterwarnings("ignore:A column-vector")
@pytest.mark.parametrize("y", [[0, 1, 1], [0, 0, 0], [1, 1, 1]])
def test_one_labels_probabilities_do_not_predict_all_the_rows_again(y):
    X, asked = np.eye(3), []
    tree = DecisionTreeClassifier().fit(X, np.array(y)[:, None])
    predict = tree.predict
    tree.predict = lambda rows: asked.append(len(rows)) or predict(rows)
    assert responses.probabilities(tree, X, responses.Target(range(1), True)).ravel().tolist() == y
    assert sum(asked) <= 1
