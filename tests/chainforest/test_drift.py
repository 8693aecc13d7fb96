"""`evaluate` names a column only for a change that is both large and beyond chance."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.dummy import DummyClassifier

from tests.evaluated import customers, model_for

pytestmark = pytest.mark.filterwarnings("ignore::chainforest.data.ReadingWarning")


def mixed(n_rows, seed, day="2023-01-01"):
    random = np.random.default_rng([seed, 1])
    words = random.zipf(1.2, (n_rows, 8)) % 5000
    table = customers(n_rows, seed).assign(
        visits=random.poisson(0.5, n_rows),
        income=np.where(random.random(n_rows) < 0.1, np.nan, random.lognormal(9, 1, n_rows)),
        shop=[f"s{shop}" for shop in random.integers(250, size=n_rows)],
        opened=pd.Timestamp(day) + pd.to_timedelta(random.integers(365, size=n_rows), "D"),
        note=[" ".join(f"w{word}" for word in row) for row in words],
        extras=random.choice(["a|b", "b|c", "a", "c|d|a", "d"], n_rows),
        flat=0,
    )
    return table[[*table.columns.drop("churn"), "churn"]]


@pytest.fixture(scope="module")
def model():
    return model_for(mixed(500, 0), DummyClassifier(), "sparse", target="churn", text="note")


def drift(model, rows, **options):
    found = model.evaluate(rows, quiet=True, **options).attrs
    return found["drift"]["linear"], found["summary"]


@pytest.mark.parametrize("n_rows", [12, 100, 500, 4000])
def test_a_fresh_sample_names_nothing(model, n_rows):
    for seed in range(1, 4):
        columns, summary = drift(model, mixed(n_rows, seed))
        assert not columns
        assert "have changed" not in summary
        assert "later" not in summary


def test_a_huge_file_names_no_trifle():
    model, rows = model_for(customers(30_000, 0), DummyClassifier()), customers(60_000, 1)
    rows["spend"] += 0.1
    rows.loc[rows.index % 40 == 0, ["age", "plan"]] = [np.nan, "pro"]
    assert not drift(model, rows)[0]
    assert list(drift(model, rows.assign(spend=rows["spend"] + 0.3))[0]) == ["spend"]


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("spend", lambda cells: cells + 0.7, "higher: "),
        ("income", lambda cells: cells / 2, "lower: "),
        ("age", lambda cells: cells * 2.2, "more spread out: "),
        ("flat", lambda cells: cells - 1, "lower: 100% are under 0"),
        ("age", lambda cells: cells.mask(cells.index % 5 == 0), "20% are missing, against 0%"),
        ("plan", lambda cells: cells.mask(cells.index % 3 == 0, "pro"), "are 'pro'"),
        ("plan", lambda cells: cells.replace("pro", "premium"), "of a new category"),
        ("extras", lambda cells: cells.str.replace("d", "b"), "have the tag"),
        ("note", lambda cells: cells.str.replace("w1", "x1"), "of the words are unknown"),
        ("opened", lambda cells: cells - pd.Timedelta(days=400), "earlier: 100% are under 202"),
    ],
)
def test_a_changed_column_is_named_alone(model, column, change, words):
    rows = mixed(500, 1)
    columns, _ = drift(model, rows.assign(**{column: change(rows[column])}))
    assert list(columns) == [column]
    assert words in columns[column]


def test_a_sparse_column_that_was_empty_is_named_by_its_place():
    X, y = sparse.random(400, 300, 0.005, "lil", random_state=0), np.arange(200) % 2
    X[200:300, 7] = 1
    model = model_for(X[:200].tocsr(), DummyClassifier(), y=y)
    assert list(drift(model, X[200:].tocsr(), y=y, keep_trained=True)[0]) == ["column 8"]


def test_the_worst_comes_first_and_a_later_date_is_no_drift(model):
    rows = mixed(500, 1, day="2024-01-01")
    columns, summary = drift(model, rows.assign(spend=rows["spend"] + 0.7, age=rows["age"] - 2))
    assert list(columns) == ["age", "spend"]
    assert "The dates in 'opened' are merely later" in summary


def test_the_classes_shares_are_compared(model):
    rows = mixed(500, 1)
    columns, summary = drift(model, rows.assign(churn=rows["churn"].mask(rows.index < 250, "yes")))
    assert not columns
    assert "have changed: 'yes' has 6" in summary


@pytest.mark.parametrize("values", [["x", "y", "z"], [0, 1, 2.5]])
def test_a_rare_value_that_grows_is_not_hidden_by_a_common_one_that_shrinks(values):
    def table(counts, seed):
        return customers(3000, seed).assign(plan=np.repeat(values, counts))

    model = model_for(table([1650, 1290, 60], 0), DummyClassifier())
    assert "9.0% are " in drift(model, table([1410, 1320, 270], 1))[0]["plan"]


def sites(n_sites, seed):
    """A site's rows share their `age`, and nothing else."""
    site, ages = np.arange(1000) % n_sites, np.random.default_rng([seed, 2]).normal(size=n_sites)
    return customers(1000, seed).assign(site=site, age=ages[site])


@pytest.mark.parametrize("n_sites", [6, 500])
def test_groups_hide_drift_only_in_a_column_that_goes_by_them(n_sites):
    model = model_for(sites(6, 0), DummyClassifier(), target="churn", groups="site")
    for seed in range(1, 4):
        rows = sites(n_sites, seed)
        assert not drift(model, rows, groups="site")[0]
        assert list(drift(model, rows.assign(spend=rows["spend"] + 1), groups="site")[0]) == [
            "spend"
        ]


def test_gaps_that_only_one_group_had_may_be_gone_by_chance():
    trained = sites(6, 0)
    trained["spend"] = trained["spend"].mask(trained["site"] == 0)
    model = model_for(trained, DummyClassifier(), target="churn", groups="site")
    assert not drift(model, sites(6, 1), groups="site")[0]


def test_a_few_large_groups_show_no_drift(model):
    rows = mixed(500, 1).assign(site=np.arange(500) // 100)
    rows["age"] = np.array([0.9, -0.3, 1.2, 0.4, -1.0])[rows["site"]]
    assert list(drift(model, rows)[0]) == ["age"]
    assert not drift(model, rows, groups="site")[0]
