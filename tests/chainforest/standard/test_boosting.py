"""`lightgbm` and `catboost`: their input, their stopping, and what they store."""

import re
import sys
import threading
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss

from chainforest import InputError, load_dataset, load_model
from chainforest.data import Encoder
from chainforest.methods import find_method
from chainforest.models.model import Model
from chainforest.models.saving import save_model
from chainforest.standard import boosting
from chainforest.standard.lightgbm import LightGBMClassifier, MultiLabelLightGBMClassifier
from chainforest.standard.lightgbm_text import MANY_ROWS, LightGBMText
from tests.estimators import installed
from tests.generators import classed_rows, labelled_rows
from tests.model_fixtures import FIXTURES

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=["lightgbm", "catboost"])
def name(request):
    return request.param


@pytest.fixture(params=["multi-class", "multi-label"])
def model(request, name):
    kind = installed(find_method(name, request.param)).estimator_class()
    return kind(20, learning_rate=0.4, folds=2)


def shops(model, n_rows=300):
    """A row is positive in every other shop, or where its size is missing."""
    random = np.random.default_rng(0)
    shop, size = random.integers(8, size=n_rows), random.normal(size=n_rows)
    size[::5] = np.nan
    frame = pd.DataFrame({"size": size, "shop": pd.Categorical([f"shop {n}" for n in shop])})
    y = (shop % 2 | np.isnan(size)).astype(int)
    return frame, y[:, None] if model.__sklearn_tags__().classifier_tags.multi_label else y


def n_trees(booster):
    return booster.text.count("Tree=")


def test_categories_and_gaps_are_taken_as_they_are(model):
    frame, y = shops(model)
    assert (model.fit(frame, y).predict(frame) == y).all()
    assert frame["shop"].dtype == "category"


def test_categories_are_matched_by_name_and_a_new_one_is_a_gap(model):
    frame, y = shops(model)
    model.fit(frame, y)
    backwards = frame["shop"].cat.reorder_categories(frame["shop"].cat.categories[::-1])
    for shop in (backwards, frame["shop"].astype(str)):
        assert (model.predict_proba(frame.assign(shop=shop)) == model.predict_proba(frame)).all()
    new, blank = (model.predict_proba(frame.assign(shop=shop)) for shop in ("new", None))
    assert (new == blank).all()
    with pytest.raises(ValueError, match="must be a data frame"):
        model.predict(np.zeros((1, 2)))


def test_a_seed_gives_one_model_and_leaves_no_file_or_output(model, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    frame, y = shops(model)
    first, again, other = (
        clone(model).set_params(random_state=seed).fit(frame, y).predict_proba(frame)
        for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).any()
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("folds", [0, 1, None])
@pytest.mark.parametrize("y", [[0], [0, 0], [0, 1], [0, 1, 2], [0, 0, 1], [0, 0, 1, 1, 2]])
def test_any_few_rows_give_probabilities(model, y, folds):
    X, y = classed_rows(len(y))[0], np.array(y)
    if model.__sklearn_tags__().classifier_tags.multi_label:
        y = y[:, None] == np.arange(2)
    for features in (X, X * 0):
        found = model.set_params(n_estimators=2, folds=folds).fit(features, y).predict_proba(X)
        assert ((found >= 0) & (found <= 1)).all()


def exported(model, path):
    frame, y = shops(model)
    data = load_dataset(frame, y)
    encoder = Encoder(data.features, "frame").fit(data.X)
    model.fit(encoder.transform(data.X), data.y)
    save_model(whole := Model("m", data.kind, data.labels, data.target, encoder, model), path, {})
    return whole, frame


def test_a_model_with_categories_is_saved_and_loaded(model, tmp_path):
    whole, frame = exported(model, tmp_path / "model")
    assert load_model(tmp_path / "model").predict_proba(frame).equals(whole.predict_proba(frame))


def test_noise_stops_early_and_a_signal_goes_on():
    X, Y = labelled_rows(400, 2)
    Y[:, 0] = np.random.default_rng(1).integers(2, size=400)
    model = MultiLabelLightGBMClassifier(learning_rate=0.1, folds=3).fit(X, Y)
    noise, signal = model.boosters_
    assert len(noise) == 3
    assert n_trees(noise[0]) <= 10 < 40 <= n_trees(signal[0]) < 1000
    new = labelled_rows(400, 2, seed=2)[0]
    assert log_loss(Y[:, 0], model.predict_proba(new)[:, 0]) < 0.71


@pytest.mark.parametrize("folds", [1, None])
def test_a_label_of_eight_rows_is_learned(folds):
    X = labelled_rows(500)[0]
    X[:, 0] = np.arange(500) % 64 == 0
    model = MultiLabelLightGBMClassifier(learning_rate=0.2, folds=folds).fit(X, X[:, :1])
    assert (model.predict(X) == X[:, :1]).all()


def held_out_accuracy(method, data, **settings):
    train, test = slice(None, cut := len(data.y) * 3 // 4), slice(cut, None)
    encoder = Encoder(data.features, method.input).fit(data.X[train])
    model = method.estimator_class()(**settings)
    model.fit(encoder.transform(data.X[train]), data.y[train])
    return (model.predict(encoder.transform(data.X[test])) == data.y[test]).mean()


@pytest.mark.parametrize("in_folds", [False, True])
@pytest.mark.parametrize("kind", ["multi-class", "multi-label"])
def test_fifty_shops_of_a_dozen_rows_are_learned(kind, in_folds):
    table = pd.read_csv(FIXTURES / "inputs/fifty-shops.csv")
    labels = pd.DataFrame({"yes": table["y"] == "yes", "early": table["shop"] < "shop_h"})
    data = load_dataset(table[["shop", "x"]], table["y"] if kind == "multi-class" else labels)
    method = find_method("lightgbm", kind)
    assert held_out_accuracy(method, data, **(method.in_folds if in_folds else {})) > 0.98


@pytest.mark.parametrize(("n_rows", "n_shops", "n_classes"), [(320, 60, 2), (600, 50, 4)])
def test_small_categories_are_learned_as_well_as_by_linear(n_rows, n_shops, n_classes):
    random = np.random.default_rng(0)
    shop = random.integers(n_shops, size=n_rows)
    table = pd.DataFrame({"shop": [f"shop {n}" for n in shop], "x": random.normal(size=n_rows)})
    data = load_dataset(table, shop % n_classes)
    linear = held_out_accuracy(find_method("linear", data.kind), data)
    assert held_out_accuracy(find_method("lightgbm", data.kind), data, folds=1) > linear - 0.04


def test_small_categories_that_are_noise_are_not_split_on():
    random = np.random.default_rng(0)
    x, shop = random.normal(size=500), pd.Categorical(np.arange(500) % 100)
    model = LightGBMClassifier(20, folds=0)
    model.fit(pd.DataFrame({"x": x, "shop": shop}), x + random.normal(size=500) > 0)
    assert "cat_threshold" not in model.boosters_[0][0].text


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("n_rows", [1, MANY_ROWS])
def test_a_few_trees_at_a_time_give_lightgbms_probabilities(n_classes, n_rows):
    X, y = classed_rows(n_classes=n_classes)
    [[text]] = LightGBMClassifier(61, folds=0).fit(X, y).boosters_
    new = np.random.default_rng(0).normal(size=(n_rows, X.shape[1]))
    expected = lightgbm.Booster(model_str=text.text).predict(new, num_threads=1)
    found = text.predict_proba(new)
    np.testing.assert_allclose(found[:, 1] if n_classes == 2 else found, expected, rtol=1e-12)


@pytest.mark.parametrize("allowed", [1, 2])
def test_many_rows_take_threads_only_where_allowed_and_get_the_same_answers(allowed, monkeypatch):
    X, y = classed_rows()
    model, used = LightGBMClassifier(5).fit(X, y), set()
    expected, alone = model.predict_proba(X), LightGBMText.predict_proba

    def watched(booster, rows):
        used.add(threading.current_thread())
        return alone(booster, rows)

    monkeypatch.setattr(LightGBMText, "predict_proba", watched)
    monkeypatch.setattr(boosting, "threadpool_info", lambda: [{"num_threads": allowed}])
    monkeypatch.setattr(boosting, "ROWS_FOR_THREADS", len(X))
    np.testing.assert_array_equal(model.predict_proba(X), expected)
    assert (used == {threading.current_thread()}) == (allowed == 1)


def test_many_classes_do_not_diverge():
    random = np.random.default_rng(0)
    y = np.arange(1200) % 60
    X = random.normal(size=(60, 4))[y] + 0.3 * random.normal(size=(1200, 4))
    model = LightGBMClassifier(20, learning_rate=0.2, folds=0).fit(X[:600], y[:600])
    assert log_loss(y[600:], model.predict_proba(X[600:])) < 0.6 * np.log(60)


def test_a_damaged_text_is_a_message(tmp_path):
    whole, _ = exported(LightGBMClassifier(3, folds=0), tmp_path / "model")
    (boosters,) = whole.estimator.boosters_
    boosters[0] = LightGBMText(re.sub("left_child=-?[0-9]+", "left_child=0", boosters[0].text))
    save_model(whole, tmp_path / "model", {})
    with pytest.raises(InputError, match="tree 0 of a booster's text is damaged"):
        load_model(tmp_path / "model")


def test_so_is_a_file_of_catboosts_that_is_cut_short(tmp_path):
    kind = installed(find_method("catboost", "multi-class")).estimator_class()
    whole, _ = exported(kind(3, folds=0), tmp_path / "model")
    (boosters,) = whole.estimator.boosters_
    boosters[0] = replace(boosters[0], content=boosters[0].content[:200])
    save_model(whole, tmp_path / "model", {})
    with pytest.raises(InputError, match="is damaged"):
        load_model(tmp_path / "model")


def test_without_the_extra_a_model_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "catboost", None)
    with pytest.raises(InputError, match=r"cannot be imported.*catboost"):
        load_model(FIXTURES / "models-2/multi-class-catboost.model")


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_text_with_any_word_changed_is_refused_or_harmless(n_classes):
    frame, y = shops(LightGBMClassifier())
    y = y + (n_classes - 2) * (frame["size"] > 1)
    ((booster,),) = LightGBMClassifier(1, num_leaves=3, folds=0).fit(frame, y).boosters_
    text, X = booster.text, frame.assign(shop=frame["shop"].cat.codes).to_numpy()
    assert "cat_threshold" in text
    booster.check()
    refused = 0
    for word in re.finditer(r"[^ =\n]+|\n", text):
        for other in ("", "0", "1", "-1", "7", "99999999", "nan", "1e999", "x", "1 1", "\n"):
            damaged = replace(booster, text=text[: word.start()] + other + text[word.end() :])
            try:
                damaged.check()
            except ValueError:
                refused += 1
            else:
                assert damaged.predict_proba(X[:20]).shape == (20, n_classes)
    assert refused > 500


@pytest.mark.parametrize("columns", [2, 3])
def test_lightgbm_learns_a_rule_that_needs_every_one_of_a_few_columns(columns):
    X = np.random.default_rng(0).normal(size=(1500, columns))
    y = (X.prod(axis=1) > 0).astype(int)
    model = LightGBMClassifier(200, learning_rate=0.2, folds=0).fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > 0.85
