import json
import pickle
import shutil
import zlib
from copy import copy
from importlib.metadata import PackageNotFoundError
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from chainforest import InputError, load_dataset, load_model
from chainforest.data import FORMS, Encoder, encode
from chainforest.data.columns.embeddings import folders, network
from chainforest.models.model import Model
from chainforest.models.saving import save_model
from chainforest.running.storage.datasets import store_dataset, stored_dataset
from reports.store.folder import RunFolder
from tests.model_fixtures import NEW_MESSAGES, messages_table

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


class StandIn:
    """For sentence-transformers, whose import is slow. It notes what it is asked to do."""

    def __init__(self):
        self.loads, self.texts, self.rounding, self.weights = [], [], 0, ""

    def __call__(self, source, **options):
        self.loads.append(options)
        loaded = copy(self)
        loaded.weights = Path(source, "model.safetensors").read_text()
        return loaded

    def encode(self, texts, prompt=None, **options):
        self.texts += [text for text in texts if text not in network._PROBE]
        seeds = [zlib.crc32(f"{self.weights}{prompt or ''}{text}".encode()) for text in texts]
        rows = [np.random.default_rng(seed).normal(size=4) for seed in seeds]
        return rows / np.linalg.norm(rows, axis=1, keepdims=True) + self.rounding


@pytest.fixture
def library(monkeypatch, tmp_path):
    monkeypatch.setenv("CHAINFOREST_DATA", str(tmp_path / "cache"))
    monkeypatch.setattr(network, "version", lambda name: "6.0.0")
    monkeypatch.setattr(network, "open_network", stand_in := StandIn())
    return stand_in


def model_folder(folder, weights="some"):
    folder.mkdir(parents=True)
    (folder / "model.safetensors").write_text(weights)
    for name in ("config.json", "tokenizer.json"):
        (folder / name).write_text("{}")
    return folder


def embedded(source, **options):
    return load_dataset(messages_table(), target="topic", embeddings=source, **options)


def exported(data, path):
    encoder = Encoder(data.features, "sparse").fit(data.X, data.y)
    estimator = LogisticRegression(C=10).fit(encoder.transform(data.X), data.y)
    save_model(Model("m", data.kind, data.labels, data.target, encoder, estimator), path, {})
    return load_model(path)


def test_each_distinct_text_is_embedded_once_and_added_in_every_form(library, tmp_path, capsys):
    test = messages_table()[:4].assign(message=[None, "new", "new", messages_table()["message"][9]])
    data = embedded(model_folder(tmp_path / "m"), test=test)
    assert sorted(library.texts) == sorted([*messages_table()["message"], "new"])
    assert "49/49" in capsys.readouterr().err
    features, bare = pickle.loads(pickle.dumps(data.features)), embedded(None, test=test).features
    forms, without = (
        encode(f, data.X[:48], data.y[:48], data.X[48:], FORMS) for f in (features, bare)
    )
    assert len(library.texts) == 49
    expected = np.vstack([np.zeros(4), library(tmp_path / "m").encode(list(test["message"][1:]))])
    for form, (_, held) in forms.items():
        assert held.shape[1] == without[form][1].shape[1] + 4
        if form != "scaled":
            cells = held.toarray() if form in ("sparse", "words") else np.array(held, np.float32)
            np.testing.assert_allclose(cells[:, -4:], expected, atol=1e-6)


def test_a_repeated_command_and_an_export_embed_nothing(library, tmp_path):
    first = embedded(folder := model_folder(tmp_path / "m"))
    np.testing.assert_array_equal(embedded(folder).features[0].vectors, first.features[0].vectors)
    with (run := RunFolder(tmp_path / "run")).claimed():
        store_dataset(run, first)
    shutil.rmtree(folder)
    stored = stored_dataset(run, first.name, first.fingerprint)
    assert stored.fingerprint == first.fingerprint
    np.testing.assert_array_equal(stored.features[0].vectors, first.features[0].vectors)
    model = exported(stored, tmp_path / "x.model")
    assert model.encoder.features[0].embedder == first.features[0].embedder
    assert len(library.loads) == 1


@pytest.mark.filterwarnings("ignore:This model does not record")
def test_explain_embeds_each_sampled_text_once(library, tmp_path):
    model = exported(embedded(model_folder(tmp_path / "m")), tmp_path / "x.model")
    library.texts.clear()
    assert model.explain(messages_table(), rows=30)["feature"][0] == "message"
    assert len(library.texts) == len(set(library.texts)) == 30


def test_a_damaged_or_unwritable_cache_only_costs_time(library, tmp_path, capsys):
    first = embedded(folder := model_folder(tmp_path / "m")).features[0].vectors
    (kept,) = tmp_path.glob("cache/embeddings/*")
    kept.write_bytes(kept.read_bytes()[:300])
    np.testing.assert_array_equal(embedded(folder).features[0].vectors, first)
    np.testing.assert_array_equal(embedded(folder, data_dir=kept).features[0].vectors, first)
    assert "cannot be kept" in capsys.readouterr().err


def test_the_fingerprint_tells_models_apart_but_not_places_or_devices(library, tmp_path):
    first = embedded(model_folder(tmp_path / "m"))
    library.rounding = 1e-6
    again = embedded(model_folder(tmp_path / "copy"), data_dir=tmp_path / "other machine")
    assert (again.features[0].vectors != first.features[0].vectors).any()
    assert again.fingerprint == first.fingerprint
    (tmp_path / "m/model.safetensors").write_text("trained further")
    assert (
        len({data.fingerprint for data in (first, embedded(tmp_path / "m"), embedded(None))}) == 3
    )


def test_a_model_embeds_new_text_with_the_same_model_wherever_it_is(library, tmp_path):
    data = embedded(folder := model_folder(tmp_path / "m"))
    model = exported(data, tmp_path / "x.model")
    expected = model.estimator.predict_proba(
        Encoder(data.features, "sparse").fit(data.X).transform(data.X)
    )
    np.testing.assert_allclose(model.predict_proba(messages_table()), expected, atol=1e-6)
    folder.rename(tmp_path / "moved")
    with pytest.raises(InputError, match=r"not on this machine\. Give --embeddings the folder"):
        model.predict(NEW_MESSAGES)
    found = model.predict_proba(messages_table(), embeddings=tmp_path / "moved")
    np.testing.assert_allclose(found, expected, atol=1e-6)
    with pytest.raises(InputError, match="its vectors differ"):
        model.predict(NEW_MESSAGES, embeddings=model_folder(tmp_path / "other", "other"))
    with pytest.raises(InputError, match="trained without embeddings"):
        exported(embedded(None), tmp_path / "y.model").predict(NEW_MESSAGES, embeddings=folder)


def test_a_model_names_no_home_folder_and_finds_its_files_in_another(
    library, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path / "ann"))
    model = exported(embedded(model_folder(tmp_path / "ann/models/m")), tmp_path / "x.model")
    assert model.encoder.features[0].embedder.source == "~/models/m"
    monkeypatch.setenv("HOME", str((tmp_path / "ann").rename(tmp_path / "bob")))
    assert len(model.predict(NEW_MESSAGES)) == len(NEW_MESSAGES)


@pytest.mark.parametrize("installed", [None, "5.1.0"])
def test_without_the_extra_the_error_says_what_to_install(
    installed, library, tmp_path, monkeypatch
):
    def version(name):
        if installed is None:
            raise PackageNotFoundError(name)
        return installed

    model = exported(embedded(model_folder(tmp_path / "m")), tmp_path / "x.model")
    monkeypatch.setattr(network, "version", version)
    for source in ("team/absent", model_folder(tmp_path / "new", "new")):
        with pytest.raises(InputError, match=r"pip install 'chainforest\[embeddings\]'"):
            embedded(source)
    with pytest.raises(InputError, match=r"pip install 'chainforest\[embeddings\]'"):
        model.predict(NEW_MESSAGES)


def test_what_is_no_model_or_has_no_text_is_refused(library, tmp_path):
    for source, options, message in [
        ("./absent", {}, "is neither"),
        (tmp_path, {}, "holds no embedding model"),
        (True, {}, "not True"),
        (MINILM, {"drop": "message"}, "needs a column of text"),
    ]:
        with pytest.raises(InputError, match=message):
            embedded(source, **options)
    assert not library.loads


def test_a_real_model_knows_words_that_training_lacks_and_its_own_code_never_runs(tmp_path):
    if not find_spec("sentence_transformers"):
        pytest.skip("the extra `embeddings` is not installed")
    if not (folder := next(folders.local_copies(MINILM), None)):
        pytest.skip(f"{MINILM} is not in Hugging Face's cache; .ci/run downloads it")
    things = {"animal": ["dog", "cat", "horse", "cow"], "food": ["bread", "soup", "rice", "cake"]}
    rows = [(f"we saw some {word} today", kind) for kind in things for word in things[kind]]
    table = pd.DataFrame(rows * 2, columns=["note", "kind"]).assign(
        note=lambda table: table["note"] + table.index.map(" at {}".format)
    )
    data = load_dataset(table, target="kind", embeddings=MINILM, data_dir=tmp_path)
    np.testing.assert_allclose(np.linalg.norm(data.features[0].vectors, axis=1), 1, atol=1e-5)
    model = exported(data, tmp_path / "x.model")
    assert list(model.predict([{"note": "puppy"}, {"note": "noodles"}])["kind"]) == list(things)

    own = shutil.copytree(folder, tmp_path / "own")
    (own / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Module: ...")
    module = {"idx": 0, "name": "0", "path": "", "type": "custom.Module"}
    (own / "modules.json").write_text(json.dumps([module]))
    with pytest.raises(InputError, match="code of its own is never run"):
        load_dataset(table, target="kind", embeddings=own, data_dir=tmp_path)
    assert not (tmp_path / "ran").exists()
