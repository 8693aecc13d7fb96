"""Generated features find what a table's columns hide, and give no row its own label."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.tree import DecisionTreeClassifier

from chainforest import load_dataset
from chainforest.core.context import Context
from chainforest.data import Encoder, Feature, encode
from chainforest.generated import lookup
from chainforest.generated.shares import SMOOTHING, Targets
from chainforest.standard import lightgbm_features

ROWS = 3000


def features_of(*sizes):
    """A size of 0 is a quantity."""
    names = (tuple(map(str, range(size))) or None for size in sizes)
    return [Feature(f"x{place}", categories) for place, categories in enumerate(names)]


def halves(features, X, y, form="generated", context=None):
    X, cut = X.astype(np.float32), X.shape[0] // 2
    return encode(features, X[:cut], y[:cut], X[cut:], [form], context)[form]


def held_out_accuracy(features, X, y, form="generated", model=None):
    (train, held), cut = halves(features, X, y, form), X.shape[0] // 2
    model = model or DecisionTreeClassifier(max_depth=1)
    return model.fit(train, y[:cut]).score(held, y[cut:])


def best_auc(X, y):
    """Of any one column, either way round."""
    return max(abs(roc_auc_score(y, column) - 0.5) + 0.5 for column in X.T)


@pytest.mark.parametrize("hidden", [Targets.in_order, Targets.in_folds])
def test_shares_are_smoothed_means_of_other_rows_and_so_are_counts(hidden):
    random = np.random.default_rng(0)
    X, y = random.integers(4, size=(40, 1)).astype(np.float32), random.integers(2, size=40)
    targets = hidden(Targets.of(y, None), random)
    table, training = targets.shares(X, np.eye(1, dtype=bool))
    for train, held in targets.folds:
        for row in held:
            same = train[X[train, 0] == X[row, 0]]
            excess = (y[same] - y[train].mean()).sum() / (len(same) + SMOOTHING)
            others = len(same) * len(y) / len(train)
            assert training[row, 0] == pytest.approx(
                [max(y.mean() + excess, 0), np.log1p(others)], 1e-5
            )
    zeros = y[X[:, 0] == 0]
    share = (zeros.sum() + SMOOTHING * y.mean()) / (len(zeros) + SMOOTHING)
    expected = [[share, np.log1p(len(zeros))], [y.mean(), 0]]
    np.testing.assert_allclose(table.transform(np.array([[-0.0], [9]]))[:, 0], expected, 1e-5)


def test_the_hashes_that_saved_models_hold_never_change():
    row, both = np.array([[1.5, np.nan]], np.float32), np.ones((1, 2), bool)
    table, _ = Targets.of([0], None).shares(row, both)
    assert table.keys.tolist() == [13149304250442282371]


@pytest.mark.parametrize("sizes", [(8, 8, 8, 8), (0, 0, 0, 0)], ids=["categories", "integers"])
def test_a_pair_of_columns_tells_what_neither_does(sizes):
    random = np.random.default_rng(0)
    X = random.integers(8, size=(ROWS, 4))
    y = random.permutation(np.arange(8) % 2)[X[:, 1] ^ X[:, 3]]
    assert held_out_accuracy(features_of(*sizes), X, y) > 0.98
    assert held_out_accuracy(features_of(*sizes), X, y, "dense") < 0.56


def test_integer_codes_gain_as_categories_do():
    random = np.random.default_rng(0)
    shop = random.integers(200, size=ROWS)
    X = np.column_stack([random.permutation(90_000)[shop], random.normal(size=ROWS)])
    assert held_out_accuracy(features_of(0, 0), X, random.integers(2, size=200)[shop]) > 0.97


@pytest.mark.parametrize("operation", [np.subtract, np.divide, np.multiply])
def test_arithmetic_of_two_quantities_is_found(operation):
    X = np.random.default_rng(0).lognormal(size=(ROWS, 10))
    made = operation(X[:, 2], X[:, 7])
    assert held_out_accuracy(features_of(*[0] * 10), X, made > np.median(made)) > 0.99


def test_a_quantity_is_compared_with_its_category():
    random = np.random.default_rng(0)
    town, above = random.integers(3, size=ROWS), random.normal(size=ROWS)
    X = np.column_stack([town, 4 * town + above])
    assert held_out_accuracy(features_of(3, 0), X, above > 0) > 0.95


@pytest.mark.parametrize("form", ["dense", "scaled", "sparse", "words", "generated"])
@pytest.mark.parametrize("n_classes", [2, 3, 20])
def test_every_form_tells_a_thousand_categories_apart(form, n_classes):
    random = np.random.default_rng(0)
    X = random.integers(1000, size=(16_000, 1))
    y = random.integers(n_classes, size=1000)[X[:, 0]]
    model = DecisionTreeClassifier(min_samples_leaf=5, random_state=0)
    assert held_out_accuracy(features_of(1000), X, y, form, model) > 0.9


def test_shares_keep_sparse_input_sparse_and_are_never_negative():
    X = np.random.default_rng(0).integers(300, size=(ROWS, 1))
    train, held = halves(features_of(300), sparse.csr_array(X), X[:, 0] % 20, "dense")
    assert (train.format, held.format) == ("csr", "csr")
    MultinomialNB().fit(train, X[: ROWS // 2, 0] % 20)
    np.testing.assert_array_equal(
        held.toarray(), halves(features_of(300), X, X[:, 0] % 20, "dense")[1]
    )


@pytest.mark.parametrize("form", ["dense", "generated"])
def test_on_random_labels_no_training_column_tells_the_label(form):
    random = np.random.default_rng(0)
    X, y = random.integers(700, size=(ROWS, 4)), random.integers(2, size=ROWS)
    assert best_auc(halves(features_of(*[700] * 4), X, y, form)[0], y[: ROWS // 2]) < 0.57


@pytest.mark.parametrize("form", ["dense", "generated"])
def test_a_group_is_hidden_from_its_own_rows(form):
    random = np.random.default_rng(0)
    group = np.arange(ROWS) // 5
    X, y = np.column_stack([group, random.normal(size=ROWS)]), random.integers(2, size=ROWS)[group]
    features, seen = features_of(ROWS // 5, 0), slice(ROWS // 2)
    assert best_auc(halves(features, X, y, form)[0], y[seen]) > 0.8
    assert best_auc(halves(features, X, y, form, Context(group[seen]))[0], y[seen]) < 0.6


@pytest.mark.parametrize("hidden", [Targets.in_order, Targets.in_folds])
def test_the_labels_that_stop_a_model_are_in_no_share(hidden):
    random = np.random.default_rng(0)
    X, y = random.integers(20, size=(600, 1)).astype(np.float32), random.integers(2, size=600)
    outer, one = (np.arange(500), np.arange(500, 600)), np.eye(1, dtype=bool)
    before, after = (
        hidden(Targets.of(labels, None), np.random.default_rng(0), outer).shares(X, one)[1]
        for labels in (y, np.append(y[:500], random.permutation(y[500:])))
    )
    np.testing.assert_array_equal(before, after)


def test_trees_cannot_work_a_rare_label_out_from_the_shares_of_many_combinations():
    random = np.random.default_rng(0)
    X, y = random.integers(6, size=(2 * ROWS, 6)), random.random(2 * ROWS) < 0.05
    made, y = halves(features_of(*[6] * 6), X, y)[0], y[:ROWS]
    trees = (
        LGBMClassifier(n_estimators=60, verbosity=-1, n_jobs=1).fit(made[::2], y[:ROWS:2]).booster_
    )
    assert roc_auc_score(y[1::2], trees.predict(made[1::2])) < 0.62


def test_in_time_order_no_later_label_reaches_a_row():
    random = np.random.default_rng(0)
    X, y = random.integers(20, size=(600, 1)).astype(np.float32), random.integers(2, size=600)
    shuffled = np.append(y[:300], random.permutation(y[300:]))
    before, after = (
        Targets.of(labels, Context(times=np.arange(600)))
        .in_order(random)
        .shares(X, np.eye(1, dtype=bool))[1]
        for labels in (y, shuffled)
    )
    np.testing.assert_array_equal(before[:300], after[:300])
    assert not np.array_equal(before[400:], after[400:])


@pytest.mark.parametrize(
    ("times", "outer"),
    [(np.zeros(200), None), (np.arange(200) // 100, (np.arange(100), np.arange(100, 200)))],
)
def test_rows_of_one_time_get_their_shares_in_a_random_order(times, outer):
    targets = Targets.of(np.arange(200) % 2, Context(times=times))
    folds = targets.in_order(np.random.default_rng(0), outer).folds
    assert len(folds) >= 15
    for (train, held), (later, _) in pairwise(folds):
        assert {*train, *held} == {*later}


def test_in_time_order_the_booster_screens_only_the_set_that_it_keeps(monkeypatch):
    kinds, screened = [], lightgbm_features.screened
    monkeypatch.setattr(
        lightgbm_features, "screened", lambda *given: kinds.append(given[3]) or screened(*given)
    )
    X, y = np.random.default_rng(0).normal(size=(80, 2)), np.arange(80) % 2
    lightgbm_features.LightGBMFeaturesClassifier(3).fit(X, y, context=Context(times=np.arange(80)))
    assert kinds == [Targets.in_order]


def test_each_label_of_many_gets_its_shares():
    random = np.random.default_rng(0)
    X = random.integers(150, size=(ROWS, 1))
    Y = random.integers(2, size=(150, 4))[X[:, 0]]
    train, held = halves(features_of(150), X, Y)
    for y in Y.T:
        assert LogisticRegression().fit(train, y[: ROWS // 2]).score(held, y[ROWS // 2 :]) > 0.97


def test_fit_alone_learns_no_shares_since_its_caller_would_encode_the_training_rows():
    X = np.arange(600)[:, None] % 200
    assert Encoder(features_of(200)).fit(X, X[:, 0] % 2).transform(X).shape == (600, 100)
    with pytest.raises(ValueError, match="fit_transform"):
        Encoder(features_of(200), "generated").fit(X, X[:, 0] % 2)


def test_a_table_keeps_only_its_commonest_values_past_the_limit(monkeypatch):
    monkeypatch.setattr(lookup, "KEYS_EACH", 3)
    monkeypatch.setattr(lookup, "KEYS_IN_ALL", 0)
    X = np.repeat(np.arange(6.0), [9, 8, 7, 2, 2, 2])[:, None]
    targets = Targets.of(np.arange(30) % 2, None).in_order(np.random.default_rng(0))
    table, training = targets.shares(X, np.eye(1, dtype=bool))
    assert len(table.keys) == 3
    np.testing.assert_array_equal(training[-6:], table.transform(X)[-6:])


@pytest.mark.parametrize("seed", range(25))
def test_odd_tables_give_finite_features_that_no_other_row_changes(seed):
    random = np.random.default_rng(seed)
    n_rows = int(random.choice([2, 3, 7, 60]))
    kinds = {
        "huge": random.choice([3e38, -3e38, 0, 1e-38], n_rows),
        "gaps": np.where(random.random(n_rows) < 0.5, np.nan, random.normal(size=n_rows)),
        "empty": np.full(n_rows, np.nan),
        "constant": np.ones(n_rows),
        "count": random.integers(3, size=n_rows),
        "town": random.choice(np.array(["a", "b", "c", None]), n_rows),
        "flag": random.choice(["yes", "no"], n_rows),
    }
    table = pd.DataFrame(kinds)[random.permutation(list(kinds))[: random.integers(1, 8)]]
    features = [Feature(name, tuple("abc") if name in ("town", "flag") else None) for name in table]
    X = np.column_stack(
        [pd.factorize(c)[0].clip(0) if c.dtype.kind not in "fi" else c for _, c in table.items()]
    )
    y = random.integers(random.choice([1, 2, 30]), size=n_rows)
    encoder = Encoder(features, "generated")
    train = encoder.fit_transform(X, y if seed % 3 else random.integers(2, size=(n_rows, 15)))
    later = encoder.transform(X)
    assert train.dtype == later.dtype == np.float32
    assert np.isfinite(np.stack([train, later])).all()
    np.testing.assert_array_equal(encoder.transform(X[1:2]), later[1:2])


def test_text_follows_the_generated_columns():
    notes = [f"please send the {thing} to me {n}" for n in range(30) for thing in ("card", "loan")]
    data = load_dataset(pd.DataFrame({"note": notes, "age": np.arange(60) % 7}), [0, 1] * 30)
    forms = Encoder(data.features, ["generated", "dense"]).fit_transform(data.X, data.y)
    width = forms["dense"].shape[1] - 1
    np.testing.assert_array_equal(forms["generated"][:, -width:], forms["dense"][:, 1:])
