"""Hill climbing on Enron against stock pgmpy, and every learner's time on Enron and Bibtex."""

from functools import partial

import pandas as pd
from harness import fixed_split, parser, timed
from pgmpy.base import DAG
from pgmpy.causal_discovery import HillClimbSearch
from pgmpy.structure_score import BIC

from rbcc import RBCCClassifier, learn_dag
from rbcc.base import varying_labels
from rbcc.structure import LEARNERS


def main() -> None:
    options = parser(__doc__).parse_args()
    X, Y, _, _ = fixed_split("enron", options.data_dir)
    Y = Y[:, varying_labels(Y)]
    frame, cap = pd.DataFrame(Y), RBCCClassifier().max_parents
    learn_dag(X, Y[:, :2])  # imports are no part of either time
    search = HillClimbSearch("bic-d", max_indegree=cap, return_type="dag", show_progress=False)
    stock_seconds, stock = timed(search.fit, frame)
    our_seconds, edges = timed(learn_dag, X, Y)
    ours = DAG(edges)
    ours.add_nodes_from(frame.columns)
    print(f"stock pgmpy: {stock_seconds:.2f} s, BIC {BIC(frame).score(stock.causal_graph_):.1f}")
    print(f"ours:        {our_seconds:.2f} s, BIC {BIC(frame).score(ours):.1f}")
    print(f"{stock_seconds / our_seconds:.1f} times faster")
    for name in ("enron", "bibtex"):
        X, Y, _, _ = fixed_split(name, options.data_dir)
        for residual in ("labels", "probability", "error"):
            for learner in LEARNERS:
                seconds, edges = timed(partial(learn_dag, residual=residual), X, Y, learner)
                print(
                    f"{name}, {residual}, {learner}: {seconds:.1f} s, {len(edges)} edges",
                    flush=True,
                )


if __name__ == "__main__":
    main()
