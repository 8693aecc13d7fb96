import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from chainforest import InputError, load_dataset, load_model
from chainforest.data import FORMS, Encoder
from chainforest.models.file.description import sealed
from chainforest.models.saving import save_model
from tests.model_fixtures import FIXTURES, NEW_MESSAGES, fitted_model, messages_table

EXPECTED = ["card", "loan", "loan"]


def saved(folder, form, estimator=None):
    data = load_dataset(messages_table(), target="topic")
    model = fitted_model("m", estimator or LogisticRegression(C=10), data, form)
    save_model(model, folder / "text.model", {})
    return model, folder / "text.model"


def rewritten(path, edit):
    """With fresh checksums, so that only the checks of the content can object."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    described = json.loads(members.pop("model.json"))
    edit(described, arrays := dict(np.load(io.BytesIO(members["encoder.npz"]))))
    np.savez(content := io.BytesIO(), **arrays)
    members["encoder.npz"] = content.getvalue()
    with zipfile.ZipFile(path, "w") as archive:
        for name, member in {"model.json": sealed(described, members), **members}.items():
            archive.writestr(name, member)
    return path


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_model_takes_raw_text_in_every_form(form, tmp_path):
    trees = HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=2)
    live, path = saved(tmp_path, form, trees if form == "frame" else None)
    model = load_model(path, trust_code=form == "frame")
    assert model.encoder.form == form
    rows = pd.DataFrame(NEW_MESSAGES)
    rows.to_csv(tmp_path / "new.csv", index=False)
    expected = live.predict_proba(rows)
    for source in (rows, tmp_path / "new.csv", NEW_MESSAGES):
        pd.testing.assert_frame_equal(model.predict_proba(source), expected)
    assert list(model.predict(rows)["topic"][:3]) == EXPECTED
    for place, row in enumerate(NEW_MESSAGES):
        np.testing.assert_allclose(model.predict_proba(row), expected[place : place + 1], atol=1e-5)


@pytest.mark.parametrize("form", ["dense", "scaled", "sparse", "words", "frame"])
def test_a_stored_text_model_gives_its_recorded_probabilities(form):
    folder = FIXTURES / "models-2/text"
    found = load_model(folder / f"{form}.model").predict_proba(folder / "rows.csv")
    expected = pd.read_csv(folder / f"{form}.csv")
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-5)


def test_a_saved_model_keeps_no_training_text_and_no_word_of_one_row(tmp_path):
    with zipfile.ZipFile(saved(tmp_path, "sparse")[1]) as archive:
        content = b"".join(archive.read(name) for name in archive.namelist())
    assert b"my card" in content
    for message in messages_table()["message"]:
        assert message.encode() not in content
        assert message.split()[-1].encode() not in content


def test_a_model_of_scaled_columns_takes_sparse_rows_alike():
    X = np.random.default_rng(0).normal(5, size=(20, 3)).astype(np.float32)
    encoder = Encoder(load_dataset(X, X[:, 0] > 5).features, "scaled").fit(X)
    np.testing.assert_array_equal(encoder.transform(sparse.csr_array(X)), encoder.transform(X))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda d, a: d.update(form="sparse"), "need scaling, which the encoder lacks"),
        (lambda d, a: d.update(form="words"), "leave the encoder's projections"),
        (lambda d, a: d.update(form="round"), "'form' is wrong"),
        (lambda d, a: d.update(text_columns=[1]), "differ on which are text"),
        (lambda d, a: d.update(encoding_revision=99), "Upgrade chainforest"),
        (lambda d, a: a["ngrams.0.sizes"].fill(1), "vocabulary is not valid"),
        (lambda d, a: a["selections.0.columns"].fill(-1), "choice of n-grams is not valid"),
        (lambda d, a: a["projections.0.directions"].fill(np.nan), "projections.0 is not valid"),
    ],
)
def test_an_encoder_at_odds_with_itself_is_refused(edit, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_model(rewritten(saved(tmp_path, "dense")[1], edit))
