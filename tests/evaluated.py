"""Customers, and quick models of them, for the tests of `evaluate`."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import chainforest
from tests.model_fixtures import exported_model


def customers(n_rows, seed):
    random = np.random.default_rng(seed)
    spend, age = random.normal(size=(2, n_rows))
    plan = random.choice(["basic", "team", "pro"], n_rows, p=[0.6, 0.3, 0.1])
    is_lost = 2 * spend + (plan == "basic") + random.logistic(size=n_rows) > 1.5
    return pd.DataFrame(
        {"spend": spend, "age": age, "plan": plan, "churn": np.where(is_lost, "yes", "no")}
    )


def model_for(table, estimator=None, form="dense", **roles):
    data = chainforest.load_dataset(table, **(roles or {"target": table.columns[-1]}))
    estimator = LogisticRegression() if estimator is None else estimator
    return exported_model("linear", estimator, data, form)
