import pickle
from math import nan

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

from chainforest import InputError
from chainforest.data import FORMS, Encoder, Feature, TextFeature, encode
from chainforest.data.columns.encoding import encoder as encoder_module
from chainforest.data.columns.encoding import ngrams


def text_column(texts, name="note"):
    distinct = tuple(sorted({text for text in texts if text is not None}))
    codes = [nan if text is None else distinct.index(text) for text in texts]
    return TextFeature(name, distinct), np.array(codes, np.float32)[:, None]


def sentences(rows, seed=0, words=60):
    random = np.random.default_rng(seed)
    known = ["".join(random.choice(list("abcdefgh"), 5)) for _ in range(words)]
    return [" ".join(random.choice(known, 6)) for _ in range(rows)]


def mixed_table(texts):
    """Two texts, a large quantity and a category. The class is in the first text."""
    random, rows = np.random.default_rng(1), len(texts)
    y = np.arange(rows) % 2
    note, notes = text_column(
        [f"{t} {'good' if c else 'bad'}" for t, c in zip(texts, y, strict=True)]
    )
    title, titles = text_column([None if row % 7 else "a title" for row in range(rows)], "title")
    price = np.where(np.arange(rows) % 9, random.normal(5e4, 1e4, rows), nan)
    X = np.column_stack([notes, price, random.integers(3, size=rows), titles]).astype(np.float32)
    return (note, Feature("price"), Feature("shop", ("a", "b", "c")), title), X, y


def cells(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X, dtype=np.float32)


def assert_same(found, expected):
    assert type(found) is type(expected)
    assert cells(found).shape == cells(expected).shape
    assert cells(found).tobytes() == cells(expected).tobytes()


@pytest.mark.parametrize("is_multi_label", [False, True])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_encoding_all_forms_at_once_equals_each_encoder(container, is_multi_label, monkeypatch):
    monkeypatch.setattr(encoder_module, "MAX_WORDS", 100)
    features, X, y = mixed_table(sentences(80))
    y = np.eye(2)[y] if is_multi_label else y
    train, held = container(X[:60]), container(X[60:])
    calls, counted = [], ngrams._counted
    monkeypatch.setattr(ngrams, "_counted", lambda texts: calls.append(0) or counted(texts))
    together = encode(features, train, y[:60], held, FORMS)
    assert len(calls) == 4  # two columns, in two sets of rows
    for form in FORMS:
        encoder = Encoder(features, form)
        assert_same(together[form][0], encoder.fit_transform(train, y[:60]))
        encoder = pickle.loads(pickle.dumps(encoder))
        if form != "generated":  # whose training rows get their class shares from other rows
            assert_same(together[form][0], encoder.transform(train))
        assert_same(together[form][1], encoder.transform(held))
        assert_same(together[form][1][:1], encoder.transform(held[:1]))
        is_csr = form in ("sparse", "words") or container is sparse.csr_array
        if is_csr:
            matrix = together[form][0]
            assert (matrix.format, matrix.dtype, matrix.indices.dtype) == ("csr", "f4", "i4")
        else:
            assert type(together[form][0]) is (pd.DataFrame if form == "frame" else np.ndarray)


@pytest.mark.parametrize("form", FORMS)
def test_no_word_of_a_test_row_reaches_the_vocabulary_its_weights_or_the_reduction(
    form, monkeypatch
):
    monkeypatch.setattr(encoder_module, "MAX_WORDS", 100)
    training = sentences(60)
    # These sort before the training texts, so even the training rows' codes differ.
    leaky = [f"0 zzyzx zzyzx {training[0]} {row}" for row in range(20)]
    learned, Y = [], np.eye(3)[np.arange(60) % 3]
    for texts in (training, training + leaky):
        feature, X = text_column(texts)
        (encoder := Encoder([feature], form)).fit_transform(X[:60], Y)
        steps = [
            encoder.ngrams_[0],
            encoder.words_.get(0),
            encoder.selections_.get(0),
            encoder.projections_.get(0),
        ]
        arrays = [
            array
            for step in [*steps, *encoder.scalings_.values()]
            if step
            for array in vars(step).values()
        ]
        learned.append(
            [*(array.tobytes() for array in arrays), cells(encoder.transform(X[:60])).tobytes()]
        )
    assert learned[0] == learned[1]
    assert not any("z" in term for term in encoder.ngrams_[0].vocabulary)
    held = encode([feature], X[:60], Y, X[60:], [form])[form][1]
    assert_same(held, encoder.transform(X[60:]))


def test_the_weights_are_scikit_learns():
    texts = sentences(50)
    feature, X = text_column(texts)
    encoder = Encoder([feature], "sparse").fit(X)
    ours, learned = encoder.transform(X).toarray(), encoder.ngrams_[0]
    kinds = [("word", (1, 2)), ("char_wb", ngrams.CHARACTERS)]
    for (analyzer, lengths), own in zip(
        kinds, np.split(np.arange(ours.shape[1]), learned.sizes[:1]), strict=True
    ):
        peer = TfidfVectorizer(analyzer=analyzer, ngram_range=lengths, min_df=2, sublinear_tf=True)
        expected = peer.fit_transform(texts).toarray() / np.sqrt(2)
        order = own[np.argsort(np.array(learned.vocabulary)[own])]
        np.testing.assert_allclose(ours[:, order], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("这个产品很好", "这个产品很差"),
        ("とても良い商品です", "とても悪い商品です"),
        ("สินค้าดีมาก", "สินค้าแย่มาก"),
        ("यह दिन है", "यह दान है"),  # only a combining vowel differs
        ("هذا جيد", "هذا سيء"),
        ("это хорошо", "это плохо"),
        ("well 👍🏽", "well 👎🏽"),
        ("really ?", "really !"),
    ],
)
@pytest.mark.parametrize("form", ["sparse", "dense"])
def test_any_script_is_learned(one, other, form):
    feature, X = text_column([f"{text}{row}" for row in range(10) for text in (one, other)])
    y = np.arange(20) % 2
    train, held = encode([feature], X[:14], y[:14], X[14:], [form])[form]
    assert LogisticRegression().fit(train, y[:14]).score(held, y[14:]) == 1


def test_case_width_and_composition_change_nothing():
    feature, X = text_column(["Café Straße", "ＣＡＦＥ\u0301\n STRASSE"])
    first, second = Encoder([feature], "sparse").fit(X).transform(X).toarray()
    assert first.any()
    assert (first == second).all()


@pytest.mark.parametrize(
    "texts", [[None, None], ["", " \n"], ["one"], ["a", "a", None], ["\ud83d x", "\ud83d \0 x"]]
)
def test_tiny_and_blank_columns_give_finite_columns(texts):
    feature, X = text_column([*texts, "something new"])
    for held_rows in (X[-1:], X[:0]):
        for train, held in encode(
            [feature], X[:-1], np.zeros(len(texts)), held_rows, FORMS
        ).values():
            assert train.shape[1] == held.shape[1] > 0
            assert np.isfinite(np.vstack([cells(train), cells(held)])).all()


def test_text_columns_share_a_bounded_number_of_columns(monkeypatch):
    for name, limit in [("MAX_NGRAMS", 90), ("MAX_WORDS", 30), ("MAX_DIRECTIONS", 12)]:
        monkeypatch.setattr(encoder_module, name, limit)
    features, columns = zip(*(text_column(sentences(80, seed)) for seed in range(3)), strict=True)
    X = np.hstack(columns)
    encoded = encode(features, X, np.arange(80) % 2, X, FORMS)
    widths = {form: pair[1].shape[1] for form, pair in encoded.items()}
    assert widths == dict.fromkeys(FORMS, 12) | {"sparse": 180, "words": 30}


@pytest.mark.parametrize(
    ("form", "is_multi_label"),
    [*((form, False) for form in FORMS), ("dense", True), ("scaled", True), ("frame", True)],
)
def test_a_methods_own_validation_finds_no_signal_in_noise(form, is_multi_label, monkeypatch):
    monkeypatch.setattr(encoder_module, "MAX_WORDS", 300)
    feature, X = text_column(sentences(300, words=600))
    y = np.random.default_rng(0).permutation(300) % 2
    train = Encoder([feature], form).fit_transform(X, np.eye(2)[y] if is_multi_label else y)
    assert cross_val_score(LogisticRegression(C=10), train, y).mean() < 0.6


def test_the_words_kept_are_those_that_tell_even_a_rare_label(monkeypatch):
    monkeypatch.setattr(encoder_module, "MAX_WORDS", 6)
    y = np.array([2] * 4 + [0, 1] * 98)
    feature, X = text_column([f"{t} {'+-?'[c]}" for t, c in zip(sentences(200), y, strict=True)])
    encoder = Encoder([feature], "words").fit(X, np.eye(3)[y])
    kept = np.array(encoder.ngrams_[0].vocabulary)[encoder.words_[0].columns]
    assert set("+-?") <= set("".join(kept))


@pytest.mark.parametrize("form", ["sparse", "scaled"])
@pytest.mark.parametrize("learner", [SVC(C=10), LogisticRegression(C=10)])
def test_a_text_and_a_large_quantity_are_both_of_use(form, learner):
    features, X, in_text = mixed_table(sentences(400))
    for y in (in_text, X[:, 1] > 5e4):
        train, held = encode(features, X[:300], y[:300], X[300:], [form])[form]
        assert learner.fit(train, y[:300]).score(held, y[300:]) > 0.85


def test_without_text_the_forms_follow_dense():
    features, X, y = mixed_table(sentences(60))
    forms = {
        form: pair[0]
        for form, pair in encode(features[1:3], X[:, 1:3], y, X[:, 1:3], FORMS).items()
    }
    dense = forms["dense"]
    assert_same(forms["words"], dense)
    assert_same(forms["sparse"], sparse.csr_array(dense))
    np.testing.assert_allclose(forms["scaled"], (dense - dense.mean(0)) / dense.std(0), atol=1e-4)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_scaling_survives_constant_and_extreme_columns(container):
    X = np.array([[0.1, 3e38, 1e-30], [0.1, -3e38, 0], [0.1, 0, 0], [5, 0, 3e38]], np.float32)
    scaled = cells(
        Encoder([Feature("")] * 3, "scaled").fit(container(X[:3])).transform(container(X))
    )
    assert np.isfinite(np.square(scaled)).all()
    np.testing.assert_allclose(scaled[:3].std(axis=0), [0, 1, 1], atol=1e-6)
    assert scaled[3, 0] <= 5


def test_a_frame_keeps_gaps_and_the_training_rows_categories():
    features = [Feature('"a": [b]', ("held", "x", "y")), Feature("")]
    X = np.array([[1, nan], [2, 7], [nan, 8], [0, 9]], np.float32)
    frame = Encoder(features, "frame").fit(np.tile(X[:3], (6, 1))).transform(X)
    expected = {"x0": pd.Categorical.from_codes([0, 1, -1, -1], [0, 1]), "x1": X[:, 1]}
    pd.testing.assert_frame_equal(frame, pd.DataFrame(expected))


def test_new_texts_need_their_features():
    feature, X = text_column(["red door", "red car"])
    encoder = Encoder([feature], "sparse").fit(X)
    extended = TextFeature("note", (*feature.categories, "RED  car"))
    assert_same(encoder.transform([[2]], [extended]), encoder.transform(X[1:]))
    with pytest.raises(ValueError, match="texts that the feature 'note' lacks"):
        encoder.transform([[2]])


def test_an_unknown_form_is_refused():
    with pytest.raises(InputError, match="'scaled'"):
        Encoder([], "scale")
