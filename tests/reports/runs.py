"""Run folders written without a run: given predictions, and their scores."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from chainforest.core.metrics import all_scores
from chainforest.core.outputs import Outputs, Truth
from reports.analysis.fits import ScoredFit
from reports.store.folder import RunFolder
from reports.store.gathering import trial_key


def prediction_rows(rows, actual, predicted, labels):
    def names(cells):
        return [labels[k] for k in (np.flatnonzero(cells) if actual.ndim == 2 else [cells])]

    return [
        {"row": row, "actual": names(a), "predicted": names(p), "correct": np.array_equal(a, p)}
        for row, a, p in zip(rows.tolist(), actual, predicted, strict=True)
    ]


class Run:
    def __init__(self, place, seed=0):
        self.place, self.rng = place, np.random.default_rng(seed)
        self.planned = {"plan": [], "datasets": [], "published": []}
        self.records, self.data, self.matrices, self.positives = [], {}, {}, {}
        self.weights = {}

    def dataset(self, name, labels="abc", kind="multi-class", rows=400, **facts):
        is_multi_label = kind == "multi-label"
        if is_multi_label:
            y = (self.rng.random((rows, len(labels))) < 0.4).astype(int)
        else:
            y = self.rng.integers(len(labels), size=rows)
        self.data[name], self.weights[name] = (list(labels), y), facts.get("weights")
        self.positives[name] = labels.index(facts["positive"]) if "positive" in facts else None
        metric = "subset_accuracy" if is_multi_label else "accuracy"
        facts.setdefault("kept_together", [] if facts.get("groups") is None else ["groups"])
        self.planned["datasets"].append(
            {"dataset": name, "kind": kind, "metric": metric, "rows": rows, "features": 5}
            | {"labels": list(labels), "warnings": [], "fingerprint": name, **facts}
        )

    def plan(self, dataset, method, split="test", repeat=0, rows=None, **extra):
        """A task that has not finished. By default it tests on the second half of the rows."""
        size, key = len(self.data[dataset][1]), f"key{len(self.planned['plan'])}"
        rows = np.arange(size // 2, size) if rows is None else rows
        self.planned["plan"].append(
            {"dataset": dataset, "method": method, "split": split, "repeat": repeat, "key": key}
            | {"train_rows": size - len(rows), "test_rows": len(rows), "search_key": key}
            | {"trials": 0, "dags": [], **extra}
        )
        return key, rows

    def fit(self, dataset, method, skill, *place, layers=(), trials=(), dags=(), **extra):
        """A finished task, which gets the share `skill` of its test rows wholly right.

        `skill` may also be a function from the actual labels to its decisions.

        With `gives`, it has probabilities or scores that lean to its decisions. Without, it is a
        result from before they were kept.
        """
        told = ("gives", "rule", "note", "decision", "ensemble", "params", "fit_seconds")
        told += ("libraries",)
        given = {name: extra.pop(name) for name in told if name in extra}
        uses = [{"key": f"dag{len(self.records)}-{k}", "rows": "train"} for k in range(len(dags))]
        key, rows = self.plan(dataset, method, *place, trials=len(trials), dags=uses, **extra)
        labels, y = self.data[dataset]
        actual, predicted = y[rows], y[rows].copy()
        wrong = self.rng.permutation(len(rows))[
            0 if callable(skill) else round(skill * len(rows)) :
        ]
        if callable(skill):
            predicted = skill(actual)
        elif y.ndim == 2:
            predicted[wrong, self.rng.integers(len(labels), size=len(wrong))] ^= 1
        else:
            predicted[wrong] = (predicted[wrong] + 1) % len(labels)
        outputs, gives = Outputs(predicted), given.pop("gives", None)
        if gives in ("probabilities", "scores"):
            chosen = predicted if y.ndim == 2 else np.eye(len(labels))[predicted]
            matrix = (0.5 * chosen + 0.5 * self.rng.random(chosen.shape)).astype(np.float32)
            matrix /= 1 if y.ndim == 2 else matrix.sum(axis=1, keepdims=True)
            outputs, given["fit"] = Outputs(predicted, **{gives: matrix}), key
            self.matrices[key] = {"decision_scores" if gives == "scores" else gives: matrix}
        truth = Truth(y, len(labels), self.positives[dataset], self.weights[dataset])
        record = {
            "scores": all_scores(truth.rows(rows), outputs),
            **{"status": "ok", "fit_seconds": 10 ** self.rng.uniform(-1, 2), "params": "{}"},
            **{"predict_seconds": 0.1, "outputs": gives, **given},
            "layers": list(layers),
            "predictions": prediction_rows(rows, actual, predicted, labels),
        }
        self.records.append(("tasks", key, record))
        for number, trial in enumerate(trials):
            self.records.append(("trials", trial_key(key, number), {"trial": number, **trial}))
        for use, (learner, edges) in zip(uses, dags, strict=True):
            named = [{"parent": parent, "child": child} for parent, child in edges]
            dag = {"learner": learner, "residual": "labels", "max_parents": 4, "edges": named}
            self.records.append(("dags", use["key"], dag))
        return actual, predicted

    def fail(self, dataset, method, error, *place, **extra):
        key, _ = self.plan(dataset, method, *place, **extra)
        record = {"status": "failed", "error": error, "traceback": f"Traceback: {error}"}
        self.records.append(("tasks", key, record))

    def publish(self, dataset, method, metric, value):
        figure = {"dataset": dataset, "method": method, "metric": metric, "value": value}
        self.planned["published"].append(figure)

    def written(self, gather=True, name="study", **experiment):
        folder = RunFolder(self.place)
        with folder.claimed():
            folder.begin({"experiment": {"name": name, **experiment}}, self.planned)
            for key, columns in self.matrices.items():
                folder.put_fit(key, columns, {})
            for record in self.records:
                folder.put(*record)
            if gather:
                folder.gather()
        return folder


def layer(number, test_accuracy, chosen=False):
    scores = {"validation_accuracy": test_accuracy - 0.02, "test_accuracy": test_accuracy}
    return {"layer": number, "chosen": chosen, **scores}


@dataclass(frozen=True, eq=False)
class Held(ScoredFit):
    """A fit whose arrays are at hand, which spares simulations the tables of names."""

    held: tuple = ()

    @classmethod
    def of(cls, metric, truth, outputs, split, rows, train_rows):
        score, table = metric.score(truth, outputs), pa.table({"row": rows})
        return cls(split, score, train_rows, len(rows), table, held=(truth, outputs))

    def arrays(self, target, with_rankings):
        return self.held
