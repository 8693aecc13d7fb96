import ast
import inspect
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pgmpy.causal_discovery import HillClimbSearch
from pgmpy.ci_tests import ChiSquare, FisherZ
from pgmpy.structure_score import BIC, BICGauss
from scipy.linalg import hadamard
from sklearn.metrics import mutual_info_score

from chainforest.data.catalogue.built_in import KNOWN_DAG, known_dag
from rbcc import RBCCClassifier, learn_dag
from rbcc.graph import LabelDag
from rbcc.structure import LEARNERS
from rbcc.structure.statistics import DiscreteStatistics, GaussianStatistics
from tests.commands import environment
from tests.generators import labelled_rows

TREE = ((0, 1), (0, 2), (1, 3), (1, 4), (2, 5), (5, 6), (5, 7))


def skeleton(edges):
    return {frozenset(edge) for edge in edges}


@pytest.mark.parametrize("learner", ["hill-climb", "pc"])
def test_a_known_skeleton_with_a_collider_is_recovered(learner):
    data = known_dag(n_rows=6000)
    assert skeleton(learn_dag(data.X, data.y, learner)) == skeleton(KNOWN_DAG)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_known_tree_is_recovered(learner):
    data = known_dag(TREE, n_rows=6000)
    assert skeleton(learn_dag(data.X, data.y, learner)) == skeleton(TREE)


@pytest.mark.parametrize("residual", ["probability", "error", "error-halves"])
def test_residuals_drop_a_dependence_that_the_features_explain(residual):
    random = np.random.default_rng(0)
    X, noise = random.normal(size=(3000, 1)), random.logistic(size=(3000, 3))
    Y = (np.hstack([3 * X, 3 * X, 0 * X]) > noise)[:, [0, 1, 2, 2]]
    assert {0, 1} in skeleton(learn_dag(X, Y, residual="labels"))
    assert skeleton(learn_dag(X, Y, residual=residual)) >= {frozenset({2, 3})}
    if residual == "probability":
        assert {0, 1} not in skeleton(learn_dag(X, Y, residual=residual))


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("residual", ["labels", "probability", "error"])
def test_the_dag_is_acyclic_capped_and_free_of_row_order(learner, residual):
    data = known_dag([(a, b) for b in range(7) for a in range(b) if (a + b) % 3], 7, 800)
    edges = learn_dag(data.X, data.y, learner, residual=residual, max_parents=2)
    dag = LabelDag.from_edges(edges, 7)
    assert edges
    assert sorted(dag.order()) == list(range(7))
    assert max(map(len, dag.parents)) <= 2
    assert edges == learn_dag(data.X[::-1], data.y[::-1], learner, residual=residual, max_parents=2)


def test_our_statistics_equal_pgmpys():
    data = known_dag(n_rows=400)
    ternary = data.y[:, :4].astype(int) - data.y[:, 1:5]
    for values, ours, score, test in [
        (ternary, DiscreteStatistics, BIC, ChiSquare),
        (data.X[:, :4] + ternary, GaussianStatistics, BICGauss, FisherZ),
    ]:
        frame, statistics = pd.DataFrame(values, columns=list("abcd")), ours(values)
        theirs = score(frame).local_score("a", ("b", "d"))
        assert statistics.score(0, (1, 3)) == pytest.approx(theirs)
        assert statistics.scores_with_one_more(0, (1,))[3] == pytest.approx(theirs)
        independence = test(frame)
        independence("a", "d", [], significance_level=0.01)
        assert statistics.p_value(0, 3, ()) == pytest.approx(independence.p_value_, rel=1e-4)
    information = DiscreteStatistics(ternary).mutual_information()
    assert information[1, 2] == pytest.approx(mutual_info_score(ternary[:, 1], ternary[:, 2]))


def test_hill_climbing_scores_no_worse_than_stock_pgmpy():
    data = known_dag(n_rows=600)
    frame, statistics = pd.DataFrame(data.y), DiscreteStatistics(data.y)
    stock = HillClimbSearch("bic-d", max_indegree=4, return_type="dag", show_progress=False)
    totals = [
        sum(map(statistics.score, range(8), LabelDag.from_edges(edges, 8).parents))
        for edges in (learn_dag(data.X, data.y), stock.fit(frame).causal_graph_.edges())
    ]
    assert totals[0] >= totals[1] - 1e-6


def tied_dags():
    """Ten pairs of twins and a lone label, exactly independent. Each twin is as good a parent."""
    Y = hadamard(64)[:, 1:12].repeat(2, axis=1)[:, :-1] > 0
    return [learn_dag(np.zeros((64, 1)), Y, learner) for learner in LEARNERS]


def test_ties_break_alike_under_another_hash_seed():
    seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    imports = "import numpy as np; from scipy.linalg import hadamard; from rbcc.structure import *"
    script = f"{imports}\n{inspect.getsource(tied_dags)}\nprint(tied_dags())"
    output = subprocess.check_output(
        [sys.executable, "-c", script], env=environment(PYTHONHASHSEED=seed), text=True
    )
    climbed, constrained, tree = tied_dags()
    assert ast.literal_eval(output) == [climbed, constrained, tree]
    twins = skeleton((label, label + 1) for label in range(0, 20, 2))
    assert skeleton(climbed) == skeleton(constrained) == twins < skeleton(tree)
    assert {label for edge in tree for label in edge} == set(range(21))


@pytest.mark.parametrize(
    ("dag", "message"),
    [
        ([("a", "b"), ("b", "c"), ("c", "a")], "cycle: . → . → . → ."),
        ([(1, 1)], "cycle: b → b"),
        ([(0, 4)], "unknown label, 4"),
        ([(0, -1)], "unknown label, -1"),
        ([("a", "z")], "unknown label, 'z'"),
        ([0, 1], "pairs"),
        ("hill-climbing", "hill-climb"),
    ],
)
def test_a_bad_dag_is_a_clear_error(dag, message):
    X, Y = labelled_rows()
    with pytest.raises(ValueError, match=message):
        RBCCClassifier(dag).fit(X, pd.DataFrame(Y, columns=list("abcd")))


def test_a_dag_may_use_label_names_and_constant_labels():
    X, Y = labelled_rows()
    labels = pd.DataFrame(Y, columns=list("abcd")).assign(b=0)
    model = RBCCClassifier([("d", "a"), ("b", "c")], epochs=1).fit(X, labels)
    assert model.dag_ == [(1, 2), (3, 0)]
    assert not model.predict(X)[:, 1].any()
