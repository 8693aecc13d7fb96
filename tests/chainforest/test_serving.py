"""A loaded model imports only what it needs, and answers one row as it does many."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from chainforest import load_dataset, load_model
from chainforest.core import responses
from chainforest.core.target import Target
from chainforest.data.new_rows import RowReader
from tests import commands
from tests.model_fixtures import FIXTURES

MODELS = FIXTURES / "models-2"
ROWS = pd.read_csv(MODELS / "rows.csv")


def run_script(script, *arguments, cwd):
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(
        command, cwd=cwd, env=commands.environment(), text=True, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return done


def test_predict_imports_only_what_the_model_needs():
    script = """
import sys
from chainforest.cli.commands import app
for method in ("forest", "lightgbm", "ensemble"):
    app(["predict", f"multi-class-{method}.model", "rows.csv"], standalone_mode=False)
    print(*sys.modules, file=sys.stderr)
"""
    done = run_script(script, cwd=MODELS)
    forest, both, with_ensemble = (set(line.split()) for line in done.stderr.splitlines())
    assert len(done.stdout.splitlines()) == 3 * (1 + len(ROWS))
    assert not forest & {"lightgbm", "rbcc"}
    assert not both & {"torch", "ray", "pgmpy", "matplotlib", "chainforest.ensemble"}
    assert not with_ensemble & {"torch", "ray", "cluster", "reports", "tuning"}


@pytest.mark.parametrize("kind", ["multi-class", "multi-label"])
def test_a_model_works_beside_a_users_reports_cluster_and_tuning(kind, tmp_path):
    for name in ("reports", "cluster", "tuning"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise SystemExit('the wrong module ran')")
    script = """
import sys
import chainforest
from chainforest.cli.commands import app
model, rows = sys.argv[1:]
chainforest.load_model(model).predict(rows).to_csv("python.csv", index=False)
for words in (["predict"], ["predict", "--out", "out.csv"], ["explain", "--out", "why.csv"]):
    app([*words, model, rows], standalone_mode=False)
assert "ray" not in sys.modules
"""
    path = MODELS / f"{kind}-ensemble.model"
    done = run_script(script, path, MODELS / "rows.csv", cwd=tmp_path)
    expected = load_model(path).predict(ROWS)
    assert pd.read_csv(tmp_path / "python.csv").equals(expected)
    assert len(pd.read_csv(tmp_path / "out.csv")) == len(ROWS)
    assert done.stdout.startswith((tmp_path / "out.csv").read_text())
    assert "colour" in (tmp_path / "why.svg").read_text()


@pytest.mark.parametrize(
    "name", ["class-forest", "class-cascade-log", "class-lightgbm", "label-lightgbm",
             "label-powerset-et", "class-ensemble", "label-ensemble"]
)  # fmt: skip
def test_a_row_alone_gets_the_answer_that_the_estimator_gives_it_among_others(name):
    model = load_model(MODELS / f"multi-{name}.model")
    X, _ = model.reader.read(ROWS, {})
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
    assert responses.probabilities(tree, X, Target(range(1), True)).ravel().tolist() == y
    assert sum(asked) <= 1
