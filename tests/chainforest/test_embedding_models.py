"""Embedding models as sentence-transformers really loads them: tiny ones, on a mock of the hub."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from chainforest import InputError
from chainforest.data.columns.embeddings import folders, network
from chainforest.data.columns.embeddings.vectors import embed
from chainforest.data.dataset import EmbeddedFeature, Embedder, embedding_on_cpu
from chainforest.running.storage.datasets import store_dataset, stored_dataset
from reports.store.folder import RunFolder
from tests.cards import mock_card
from tests.chainforest.test_embeddings import embedded, exported, model_folder
from tests.model_fixtures import NEW_MESSAGES

library = pytest.importorskip("sentence_transformers", reason="the extra is not installed")

import huggingface_hub  # noqa: E402
import torch  # noqa: E402
import transformers  # noqa: E402
from safetensors.torch import load_file, save_file  # noqa: E402

WORDS = "please help with my card loan lost query passage the river invoice violin fever goal :"
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS.split()]
AUTO_MODEL_FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
FIRST, SECOND = "a" * 40, "b" * 40


def tiny_model(folder, seed=0):
    """A BERT that pools by its first token, where a folder without modules pools by the mean."""
    torch.manual_seed(seed)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.BertConfig(
        vocab_size=len(VOCABULARY), num_hidden_layers=1, initializer_range=0.5, **sizes
    )
    transformers.BertModel(config).save_pretrained(folder)
    vocabulary = {word: number for number, word in enumerate(VOCABULARY)}
    transformers.BertTokenizer(vocabulary, model_max_length=512).save_pretrained(folder)
    model = library.SentenceTransformer(str(folder), device="cpu")
    model[1] = type(model[1])(16, "cls")
    model.save(str(folder), create_model_card=False)
    return folder


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def vectors_of(folder, data, **options):
    model = library.SentenceTransformer(str(folder), device="cpu")
    return model.encode(list(data.features[0].categories), normalize_embeddings=True, **options)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-4)


def as_format_2(data):
    text = data.features[0]
    old = EmbeddedFeature.of(text, Embedder(*text.embedder[:3]), text.vectors)
    return replace(data, features=(old, *data.features[1:]))


class Hub:
    """Holds the one repository team/small. Its branch is at the commit that was pushed last."""

    def __init__(self, cache):
        self.cache, self.commits, self.requests = cache, {}, 0
        self.is_online, self.is_mirror = True, False

    def file_exists(self, name, file, revision=None):
        self.requests += 1
        if not self.is_online:
            raise OSError("no network")
        folder = self.commits.get(revision or [*self.commits][-1])
        exists = name == "team/small" and bool(folder) and (folder / file).exists()
        if self.is_mirror and not exists:
            answer = SimpleNamespace(status_code=404, headers={}, request=None)
            raise huggingface_hub.errors.HfHubHTTPError("Not Found", response=answer)
        return exists

    def download(self, revision=None, files=None):
        commit, repository = revision or [*self.commits][-1], self.cache / "models--team--small"
        others = (lambda _, names: set(names) - set(files)) if files else None
        snapshot = repository / "snapshots" / commit
        shutil.copytree(self.commits[commit], snapshot, ignore=others, dirs_exist_ok=True)
        if revision is None:
            (repository / "refs").mkdir(exist_ok=True)
            (repository / "refs/main").write_text(commit)
        return snapshot


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    hub, real = Hub(tmp_path / "hub"), library.SentenceTransformer

    def opened(source, revision=None, **options):
        return real(source if Path(source).is_dir() else str(hub.download(revision)), **options)

    monkeypatch.setenv("CHAINFOREST_DATA", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(hub.cache))
    monkeypatch.setattr(huggingface_hub, "file_exists", hub.file_exists)
    monkeypatch.setattr(library, "SentenceTransformer", opened)
    return hub


@pytest.fixture
def folder(hub, tmp_path):
    hub.commits[FIRST] = tiny_model(tmp_path / "small")
    return hub.commits[FIRST]


@pytest.mark.parametrize("file", ["config.json", "tokenizer_config.json"])
def test_a_model_with_code_of_its_own_is_refused_though_its_type_is_known(folder, file):
    edit(folder / file, auto_map={"AutoModel": "team/code--modeling.OtherBert"})
    for source in (folder, "team/small"):
        with pytest.raises(InputError, match=f"needs code of its own.*{file}"):
            embedded(source)


def test_weights_that_would_be_drawn_at_random_are_refused_unless_they_are_unused(folder):
    def remove(part):
        weights = load_file(file := folder / "model.safetensors")
        kept = {name: weight.clone() for name, weight in weights.items() if part not in name}
        save_file(kept, file, {"format": "pt"})

    whole = embedded(folder)
    remove("pooler")
    assert_close(embedded(folder).features[0].vectors, whole.features[0].vectors)
    remove("intermediate")
    with pytest.raises(InputError, match="each load gives other vectors"):
        embedded(folder)
    with pytest.raises(InputError, match="each load gives other vectors"):
        embed(Embedder(str(folder), folders.digest_of(folder), 16), ["my card"])


@pytest.mark.parametrize("more", [(), ("modules.json",)])
def test_what_the_cache_lacks_is_fetched_from_the_same_commit(hub, folder, tmp_path, more):
    hub.download(files=AUTO_MODEL_FILES + more)
    hub.commits[SECOND], hub.is_online = tiny_model(tmp_path / "newer", seed=1), False
    with pytest.raises(InputError, match=r"may lack its pooling.*OSError: no network"):
        embedded("team/small")
    hub.is_online = True
    data = embedded("team/small")
    assert_close(data.features[0].vectors, vectors_of(folder, data))
    hub.is_online = False
    assert embedded("team/small").fingerprint == data.fingerprint


@pytest.mark.parametrize("is_mirror", [False, True])
def test_a_model_that_has_no_modules_on_the_hub_is_asked_for_once(hub, folder, is_mirror):
    hub.is_mirror = is_mirror
    (folder / "modules.json").unlink()
    hub.download()
    first, hub.is_online = embedded("team/small"), False
    assert embedded("team/small").fingerprint == first.fingerprint
    hub.is_online = True
    with pytest.raises(InputError, match="no such model"):
        embedded("team/absent")


def test_a_model_trained_without_the_modules_predicts_the_same_once_they_come(
    hub, folder, tmp_path
):
    snapshot = hub.download(files=AUTO_MODEL_FILES)
    data = embedded(snapshot)
    hub.download()
    old = Embedder("team/small", data.features[0].embedder.digest, 16)
    assert_close(embed(old, data.features[0].categories), data.features[0].vectors)
    assert np.abs(vectors_of(folder, data) - data.features[0].vectors).max() > 0.1


def test_a_saved_model_fetches_its_own_commit_and_only_when_it_is_named(hub, folder, tmp_path):
    data = embedded("team/small")
    store_dataset(run := RunFolder(tmp_path / "run"), data)
    model = exported(stored_dataset(run, data.name, data.fingerprint), tmp_path / "x.model")
    assert model.encoder.features[0].embedder == data.features[0].embedder
    expected = model.predict_proba(NEW_MESSAGES)
    hub.commits[SECOND], hub.requests = tiny_model(tmp_path / "newer", seed=1), 0
    for has_newer in (False, True):
        shutil.rmtree(hub.cache)
        if has_newer:
            hub.download()
        with pytest.raises(InputError, match="Pass --embeddings team/small to download it"):
            model.predict(NEW_MESSAGES)
        assert hub.requests == 0
        assert_close(model.predict_proba(NEW_MESSAGES, embeddings="team/small"), expected)
        assert_close(model.predict_proba(NEW_MESSAGES), expected)
        hub.requests = 0


@pytest.mark.parametrize(
    ("file", "change", "is_same"),
    [
        ("config.json", {"transformers_version": "4.0.0"}, True),
        ("config_sentence_transformers.json", {"__version__": {"pytorch": "1.0"}}, True),
        ("config.json", {"hidden_act": "tanh"}, False),
        ("1_Pooling/config.json", {"pooling_mode": "mean"}, False),
        ("sentence_bert_config.json", {"max_seq_length": 256}, False),
        ("tokenizer_config.json", {"do_lower_case": False}, False),
    ],
)
def test_a_copy_is_accepted_if_its_vectors_are_the_same(folder, tmp_path, file, change, is_same):
    model = exported(embedded(folder), tmp_path / "x.model")
    expected = model.predict_proba(NEW_MESSAGES)
    edit(shutil.copytree(folder, copy := tmp_path / "copy") / file, **change)
    if is_same:
        assert_close(model.predict_proba(NEW_MESSAGES, embeddings=copy), expected)
    else:
        with pytest.raises(InputError, match="its vectors differ"):
            model.predict(NEW_MESSAGES, embeddings=copy)


def test_format_2_keeps_its_digest_its_fingerprint_and_no_prompt(tmp_path):
    files = model_folder(tmp_path / "files")
    (files / "modules.json").write_text("[]")
    released = "c0e2251b1ed3004d8340b4d91db23ac7acd69410f21a9460cd64aa2e1dfd2585"
    assert folders.digest_of(files) == released
    data = embedded(folder := tiny_model(tmp_path / "e5-small"), embedding_prompt="")
    assert as_format_2(data).fingerprint == data.fingerprint
    assert json.loads(data.described())[2][0][2:] == ["text", folders.digest_of(folder)]
    model = exported(as_format_2(data), tmp_path / "x.model")
    found = embed(model.encoder.features[0].embedder, data.features[0].categories)
    assert_close(found, vectors_of(folder, data))
    with pytest.raises(InputError, match="its files differ"):
        model.predict(NEW_MESSAGES, embeddings=tiny_model(tmp_path / "other", seed=1))


def test_a_prompt_is_in_every_key_and_stays_with_the_run_and_the_model(folder, tmp_path):
    plain, data = embedded(folder), embedded(folder, embedding_prompt="query: ")
    other = embedded(folder, embedding_prompt="passage: ")
    assert len({plain.fingerprint, data.fingerprint, other.fingerprint}) == 3
    assert_close(data.features[0].vectors, vectors_of(folder, data, prompt="query: "))
    store_dataset(run := RunFolder(tmp_path / "run"), data)
    stored = stored_dataset(run, data.name, data.fingerprint)
    assert stored.fingerprint == data.fingerprint
    model = exported(stored, tmp_path / "x.model")
    found = embed(model.encoder.features[0].embedder, data.features[0].categories)
    assert_close(found, data.features[0].vectors)
    assert_close(*(model.encoder.transform(d.X, d.features).toarray() for d in (other, data)))
    with pytest.raises(InputError, match="keeps the prompt of its training"):
        model.predict(NEW_MESSAGES, embeddings=folder, embedding_prompt="passage: ")


@pytest.mark.parametrize(
    ("name", "settings", "prompt"),
    [
        ("e5-small-v2", {}, "query: "),
        ("models--intfloat--multilingual-e5-large/snapshots/1", {}, "query: "),
        ("multilingual-e5-large-instruct", {}, ""),
        ("e5-small/base5-small", {}, ""),
        ("m", {"prompts": {"query": "query: "}}, ""),
        ("m", {"prompts": {"query": "query: ", "Classification": "help: "}}, "help: "),
        ("e5-base", {"prompts": {"p": "passage: "}, "default_prompt_name": "p"}, "passage: "),
    ],
)
def test_the_default_prompt_is_the_one_that_the_model_wants(tmp_path, name, settings, prompt):
    folder = tiny_model(tmp_path / name)
    edit(folder / "config_sentence_transformers.json", **settings)
    for asked, expected in [(None, prompt), ("", "")]:
        data = embedded(folder, embedding_prompt=asked)
        assert_close(data.features[0].vectors, vectors_of(folder, data, prompt=expected))


def test_a_renamed_e5_is_known_by_its_card(folder):
    rule = '- Use "query: " prefix if you want to use embeddings as features, such as …'
    (folder / "README.md").write_text(rule, "utf-8")
    assert embedded(folder).features[0].embedder.prompt == "query: "


def test_embeddings_take_only_a_card_that_works_and_is_allowed(folder, tmp_path, monkeypatch):
    def opened(source, device, **options):
        devices.append(device)
        return open_network(source, device="cpu", **options)

    devices, open_network, card = [], network.open_network, mock_card(monkeypatch)
    monkeypatch.setattr(network, "open_network", opened)
    data = embedded(folder)
    on_cpu = replace(data, features=embedding_on_cpu(data.features))
    exported(on_cpu, tmp_path / "cpu.model").predict(NEW_MESSAGES)
    card.has_kernels = False
    exported(data, tmp_path / "auto.model").predict(NEW_MESSAGES)
    assert devices == ["cuda", "cpu", "cpu"]
