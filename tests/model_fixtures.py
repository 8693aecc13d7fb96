"""Tiny models. `python -m tests.model_fixtures` saves those that tests/fixtures lacks, and never
touches one that is there. Every method and rule has one in some format, and a few have one in each.
"""

import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import chainforest
from chainforest.core.decisions import RULES
from chainforest.core.outputs import Outputs, Truth
from chainforest.data import FORMS, Encoder
from chainforest.methods import EVERY_METHOD, find_method
from chainforest.models.assembling import model_of
from chainforest.models.model import Model
from chainforest.models.saving import FORMAT_VERSION, save_model

FIXTURES = Path(__file__).parent / "fixtures"
SMALL = {
    "epochs": 2,
    "n_networks": 1,
    "hidden_size": 4,
    "n_estimators": 4,
    "folds": 2,
    "max_layers": 2,
    "max_steps": 40,
}
# These keep other arrays when most of their input is zeros.
WITH_SPARSE_FORM = ("powerset-svm", "powerset-et", "relevance-rf", "cascade-log", "blend", "svm")
WITH_SPARSE_FORM += ("kernel-ridge",)
# An ensemble holds most other methods as its members.
IN_EVERY_FORMAT = ("ensemble", "forest", "majority")
NEW_MESSAGES = [
    {"message": "My CARD was stolen, with its PIN", "amount": 2.5, "branch": "north"},
    {"message": "Is a new loan possible?", "amount": None, "branch": "west"},
    {"message": "我想申请贷款 and its rate", "amount": 0, "branch": "south"},
    {"message": None, "amount": 1, "branch": "south"},
    {"message": "12", "amount": 1, "branch": "south"},
]


def user_table(n_rows=90):
    random = np.random.default_rng(0)
    size, colour = random.normal(size=n_rows), random.choice(["red", "green", "blue"], n_rows)
    return pd.DataFrame(
        {
            "size": np.where(np.arange(n_rows) % 9, size, np.nan),
            "colour": colour,
            "a_b&c": (size > 0).astype(int),
            "$x$": (colour == "red").astype(int),
            "kind": np.where(size > 0.5, "<script>", np.where(colour == "red", "=1+1", "plain")),
        }
    )


def messages_table(n_rows=48):
    """Each message ends in a reference that no other has."""
    openings = ["Please help with", "I have lost", "What about", "Tell me more on"]
    things = {"card": ["my card", "the card's PIN 💳"], "loan": ["a new loan", "贷款 and its rate"]}
    topics = ["card", "loan"] * (n_rows // 2)
    return pd.DataFrame(
        {
            "message": [
                f"{openings[row // 4 % 4]} {things[topic][row // 2 % 2]} today ref{row:04}x"
                for row, topic in enumerate(topics)
            ],
            "amount": [1.5 * (row % 7) for row in range(n_rows)],
            "branch": [("north", "south", "west")[row % 3] for row in range(n_rows)],
            "topic": topics,
        }
    )


def every_column_table(n_rows=48):
    """As a file spells them. Each column but the last three says a little of the topic."""
    table, random = messages_table(n_rows), np.random.default_rng(0)
    hints = (table["topic"] == "card").to_numpy() + random.normal(size=(6, n_rows))
    return table.assign(
        income=np.exp(8 + 2 * hints[0]).round(2),
        opened=pd.Timestamp("2023-06-01") + pd.to_timedelta((60 * hints[1]).round(), "D"),
        weight=[f"{70 + 9 * hint:.0f} kg" for hint in hints[2]],
        zip=np.where(hints[3] > 0.5, "02134", "10115"),
        tags=np.array(["a|b", "b|c", "a", "c|d|a", "d"])[np.clip(hints[4] + 2, 0, 4).astype(int)],
        vip=np.where(hints[5] > 0.5, "x", ""),
        year=2023,
        email=[f"person{row}@example.test" for row in range(n_rows)],
        plan=["custom", *(["basic", "team"] * n_rows)][:n_rows],
    ).astype({"opened": str})


def small_params(method):
    known = method.estimator_class()(**method.params).get_params()
    return {name: value for name, value in SMALL.items() if name in known}


def small_estimator(method):
    estimator = method.estimator_class()(**method.params, **small_params(method))
    if "n_members" in estimator.get_params():  # so that it learns more than the classes' sizes
        estimator.set_params(n_members=2, learning_rate=0.05)
    if "depth" in estimator.get_params():  # so that a later layer, with its own columns, predicts
        estimator.set_params(depth=2, entries_per_tree=5)
    return estimator


def fitted_model(name, estimator, data, form="dense"):
    encoder = Encoder(data.features, form)
    estimator.fit(encoder.fit_transform(data.X, data.y), data.y.astype(np.int64))
    return Model(name, data.kind, data.labels, data.target, encoder, estimator, data.conventions)


def exported_model(name, estimator, data, form="dense"):
    """With all that `export` adds to a model, and without what it hides."""
    return model_of(name, data, fitted_model(name, estimator, data, form).encoder, estimator)


def small_ensemble(method, data, path):
    """An ensemble is made by a run, so this starts Ray."""
    members = [find_method(name, method.kind) for name in method.members]
    methods = [{"method": own.name, "params": small_params(own)} for own in members]
    methods.append({"method": method.name, "params": {"prune": False}})
    with tempfile.TemporaryDirectory() as out:
        run = chainforest.run(data, out, methods=methods, holdout=0.2, workers=1)
        return chainforest.export(run, path, method=method.name)


def is_stored(name):
    return any(FIXTURES.glob(f"models-*/{name}"))


def write_missing(folder, methods):
    """Each beside what it predicts for rows.csv, in expected.json."""
    table = user_table().assign(shop=[f"shop {row % 40}" for row in range(90)])
    rows, recorded = folder / "rows.csv", folder / "expected.json"
    folder.mkdir(exist_ok=True)
    if not rows.exists():
        new = table[["size", "colour", "shop"]][:12]
        new.assign(size=(new["size"] + 0.3).round(3)).to_csv(rows, index=False)
    expected = json.loads(recorded.read_text()) if recorded.exists() else {}
    for method in methods:
        y = table["kind"] if method.kind == "multi-class" else table[["a_b&c", "$x$"]]
        forms = {"": ["size", "colour"]}
        if method.name in WITH_SPARSE_FORM:
            forms["-sparse"] = ["size", "colour", "shop"]
        for form, columns in forms.items():
            path = folder / f"{method.kind}-{method.name}{form}.model"
            if path.exists() or (is_stored(path.name) and method.name not in IN_EVERY_FORMAT):
                continue
            data = chainforest.load_dataset(table[columns], y)
            if method.members:
                model = small_ensemble(method, data, path)
            else:
                model = exported_model(method.name, small_estimator(method), data, method.input)
                save_model(model, path, {})
            expected[path.name] = model.predict_proba(rows).astype(float).round(6).to_dict("list")
    lines = (f"{json.dumps(name)}: {json.dumps(found)}" for name, found in expected.items())
    recorded.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_missing_with_every_column(folder):
    """One for each form of input, each beside what it predicts for rows.csv."""
    folder.mkdir(exist_ok=True)
    if not (rows := folder / "rows.csv").exists():
        table = every_column_table()[:8].drop(columns="topic")
        table.loc[6:, ["income", "opened", "year", "branch"]] = [1e9, "2031-07-01", 2031, "new"]
        table.to_csv(rows, index=False)
    with tempfile.TemporaryDirectory() as work:
        every_column_table().to_csv(file := Path(work, "data.csv"), index=False)
        data = chainforest.load_dataset(file, target="topic", categorical="email")
    for form in FORMS:
        if not (path := folder / f"{form}.model").exists():
            name = "lightgbm" if form == "frame" else "linear"
            estimator = small_estimator(find_method(name, data.kind))
            save_model(model := exported_model(name, estimator, data, form), path, {})
            model.predict_proba(rows).round(6).to_csv(path.with_suffix(".csv"), index=False)


def write_missing_with_rules(folder):
    """One for each form of decision, each beside the labels that it gives for ../rows.csv."""
    table = user_table()
    labels, classes = table[["a_b&c", "$x$"]], table["kind"]
    for rule, y in {"macro-f1": labels, "top-k-f1": labels, "balanced": classes}.items():
        if not is_stored(f"rules/{rule}.model"):
            folder.mkdir(exist_ok=True)
            path = folder / f"{rule}.model"
            data = chainforest.load_dataset(table[["size"]], y)
            model = fitted_model(
                "linear", find_method("linear", data.kind).estimator_class()(), data
            )
            outputs = Outputs(data.y, model.predict_proba(table).to_numpy())
            decision = RULES[rule].choose(Truth(data.y, len(data.labels)), outputs)
            save_model(model := replace(model, decision=decision), path, {})
            model.predict(folder.parent / "rows.csv").to_csv(path.with_suffix(".csv"), index=False)


def write_missing_with_measures(folder):
    """Models of `fit`, each beside all that it says of ../rows.csv, and a run, which starts Ray."""
    table, rows = user_table(), folder.parent / "rows.csv"
    table = table.assign(weight=1 + table.index % 3, site=table.index // 30, noisy=table["kind"])
    table.loc[::8, "noisy"] = "plain"
    encoding = make_column_transformer((OneHotEncoder(categories=[["red", "green", "blue"]]), [1]))
    asked = {
        "costs": {"target": "noisy", "costs": "=1+1 -> plain = 9", "min_accuracy": 0.7},
        "threshold": {"target": "a_b&c", "threshold": 0.9},
        "metric": {"target": "noisy", "metric": cohen_kappa_score},
        "raw": {"target": "noisy", "methods": make_pipeline(encoding, LogisticRegression())},
    }
    folder.mkdir(exist_ok=True)
    for name, options in asked.items():
        if not is_stored(f"measures/{name}.model"):
            data, path = table[["size", "colour", "weight", options["target"]]], folder / name
            options = {"methods": "linear", "weights": "weight", "workers": 1, **options}
            (model := chainforest.fit(data, **options)).save(path.with_suffix(".model"))
            said = model.predict(rows, with_probabilities=True)
            said.round(6).to_csv(path.with_suffix(".csv"), index=False)
    if not is_stored("measures/run"):
        columns = table[["size", "colour", "weight", "site", "noisy"]]
        columns = columns.assign(order_id=[f"A-{row:03}" for row in table.index])
        data = chainforest.load_dataset(
            columns, target="noisy", weights="weight", fold_column="site"
        )
        options = {"metric": cohen_kappa_score, "min_accuracy": 0.7, "workers": 1}
        with tempfile.TemporaryDirectory() as out:
            chainforest.run(data, out, methods=["linear", "majority"], **options)
            derived = shutil.ignore_patterns("figures", "tables", "paper", "*.html", "*.txt", ".*")
            shutil.copytree(out, folder / "run", ignore=derived)


if __name__ == "__main__":
    write_missing(current := FIXTURES / f"models-{FORMAT_VERSION}", EVERY_METHOD)
    write_missing_with_every_column(current / "columns")
    write_missing_with_rules(current / "rules")
    write_missing_with_measures(current / "measures")
