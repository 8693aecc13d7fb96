"""Stored models of each format load as they were, and a bad file gives a message."""

import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import RadiusNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from chainforest import InputError, load_dataset, load_model
from chainforest.data import FORMS
from chainforest.methods import EVERY_METHOD
from chainforest.models import saving
from chainforest.models.archive import VersionWarning
from chainforest.models.file import unpacking
from chainforest.models.file.estimator_file import needs_scikit_learn
from chainforest.models.saving import refuse_other_file, save_model
from tests.generators import classed_rows, labelled_rows
from tests.model_fixtures import FIXTURES, fitted_model, write_missing_with_every_column

OLD, NEW = (FIXTURES / f"models-{n}/multi-class-forest.model" for n in (1, 2))
NEWER = saving.FORMAT_VERSION + 1
REMOVED = object()


def members_of(source):
    with zipfile.ZipFile(source) as zipped:
        return {name: zipped.read(name) for name in zipped.namelist()}


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", compression) as target:
        for name, member in members.items():
            target.writestr(name, member)
    return content.getvalue()


@pytest.fixture
def changed(tmp_path):
    """A copy of a model, with other members or with another value at a place in model.json."""

    def copy(source, place=None, value=None, members=None):
        members = members_of(source) | (members or {})
        if place:
            section = described = json.loads(members["model.json"])
            *parents, name = place.split(".")
            for parent in parents:
                section = section[parent]
            section[name] = value
            if value is REMOVED:
                del section[name]
            members["model.json"] = json.dumps(described, indent=1, sort_keys=True)
        (tmp_path / "model").write_bytes(zipped(members))
        return tmp_path / "model"

    return copy


@pytest.mark.filterwarnings("error::chainforest.models.archive.VersionWarning")
@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("models-*/*.model")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_stored_model_gives_its_recorded_probabilities(path):
    if "catboost" in path.name:
        pytest.importorskip("catboost")
    expected = json.loads((path.parent / "expected.json").read_text())[path.name]
    model = load_model(path)
    found = model.predict_proba(path.parent / "rows.csv")
    pd.testing.assert_frame_equal(found, pd.DataFrame(expected), check_dtype=False, atol=1e-5)
    assert not needs_scikit_learn(model.estimator)


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("models-*/rules/*.model")), ids=lambda p: p.stem
)
def test_a_stored_model_decides_by_its_rule(path):
    model, rows = load_model(path), path.parents[1] / "rows.csv"
    pd.testing.assert_frame_equal(model.predict(rows), pd.read_csv(path.with_suffix(".csv")))
    assert not replace(model, decision=None).predict(rows).equals(model.predict(rows))


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("models-*/measures/*.model")), ids=lambda p: p.stem
)
def test_a_stored_model_of_the_users_measure_says_what_it_said(path):
    model = load_model(path)
    found = model.predict(path.parents[1] / "rows.csv", with_probabilities=True)
    expected = pd.read_csv(path.with_suffix(".csv"))
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-5)
    assert model.expected.low < model.expected.score < model.expected.high


def test_every_method_has_a_stored_model():
    stored = {path.stem for path in FIXTURES.glob("models-*/*.model")}
    assert {f"{method.kind}-{method.name}" for method in EVERY_METHOD} <= stored


@pytest.mark.filterwarnings("ignore::chainforest.data.ReadingWarning")
@pytest.mark.parametrize(
    "folder",
    [*FIXTURES.glob("models-*/columns"), None],
    ids=lambda p: p.parent.name if p else "new",
)
def test_models_of_every_type_of_column_give_their_recorded_probabilities(folder, tmp_path):
    if folder is None:
        write_missing_with_every_column(folder := tmp_path)
    for form in FORMS:
        found = load_model(folder / f"{form}.model").predict_proba(folder / "rows.csv")
        expected = pd.read_csv(folder / f"{form}.csv")
        pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-5)


def test_a_damaged_or_newer_model_is_a_clear_error(tmp_path, changed):
    content = NEW.read_bytes()
    middle = len(content) // 2
    for damaged, message in [
        (b"", "damaged"),
        (content[:middle], "damaged"),
        (content[:middle] + bytes(9) + content[middle + 9 :], "damaged"),
        (changed(NEW, "format_version", NEWER).read_bytes(), f"format {NEWER}.*Upgrade"),
        (changed(NEW, members={"model.json": "{,"}).read_bytes(), "model.json: it is not JSON"),
    ]:
        (tmp_path / "model").write_bytes(damaged)
        with pytest.raises(InputError, match=message):
            load_model(tmp_path / "model")


def test_a_uri_is_refused_without_being_repeated():
    with pytest.raises(InputError, match=r"^A model is loaded from a local file[^:]*$"):
        load_model("s3://KEY:SEC/RET@bucket/x.model")


def test_a_model_that_is_not_replaced_is_described(tmp_path, changed):
    with pytest.raises(InputError, match="newer chainforest"):
        refuse_other_file(changed(NEW, "format_version", NEWER))
    (tmp_path / "cut").write_bytes(NEW.read_bytes()[:500])
    with pytest.raises(InputError, match="damaged or cut short"):
        refuse_other_file(tmp_path / "cut")


@pytest.mark.parametrize(
    ("array", "value"),
    [("children", 10**6), ("children", 0), ("features", 10**6), ("features", -1), ("roots", -1)],
)
def test_a_tree_that_points_outside_itself_is_refused(tmp_path, array, value):
    model = load_model(NEW)
    getattr(model.estimator.layers_[0].trees, array)[0] = value
    save_model(model, tmp_path / "model", {})
    with pytest.raises(InputError, match="points outside"):
        load_model(tmp_path / "model")


def test_so_is_one_of_format_1(changed):
    inner = members_of(io.BytesIO(members_of(OLD)["estimator.skops"]))
    name = next(name for name, content in inner.items() if b"'right_child'" in content)
    nodes = np.load(io.BytesIO(inner[name]))
    nodes["right_child"][0] = 10**6
    np.save(content := io.BytesIO(), nodes)
    with pytest.raises(InputError, match="points outside"):
        load_model(
            changed(OLD, members={"estimator.skops": zipped(inner | {name: content.getvalue()})})
        )


@pytest.fixture
def own_tree():
    return fitted_model("tree", DecisionTreeClassifier(), load_dataset(*classed_rows()))


def test_so_is_one_in_a_users_estimator(tmp_path, own_tree):
    own_tree.estimator.tree_.children_right[0] = 10**6
    save_model(own_tree, tmp_path / "model", {})
    with pytest.raises(InputError, match="points outside"):
        load_model(tmp_path / "model")


def test_only_scikit_learns_own_objects_need_its_version(tmp_path, own_tree, changed, recwarn):
    load_model(changed(NEW, "versions.scikit-learn", "0.1"))
    assert not recwarn
    save_model(own_tree, tmp_path / "tree", {})
    with pytest.warns(VersionWarning, match="scikit-learn 0.1") as caught:
        load_model(changed(tmp_path / "tree", "versions.scikit-learn", "0.1"))
    assert caught[0].filename == __file__


def test_an_estimator_that_this_scikit_learn_cannot_build_names_the_version(
    tmp_path, own_tree, changed, monkeypatch
):
    other = saving.estimator_bytes(own_tree.estimator)
    inner = members_of(io.BytesIO(other))
    inner["schema.json"] = inner["schema.json"].replace(b'"nodes"', b'"knots"')
    monkeypatch.setattr(saving, "estimator_bytes", lambda _: zipped(inner))
    save_model(own_tree, tmp_path / "tree", {})
    with pytest.raises(InputError, match=r"scikit-learn 0\.1.*cannot load it.*Install that"):
        load_model(changed(tmp_path / "tree", "versions.scikit-learn", "0.1"))


def test_what_cannot_predict_is_refused(tmp_path, own_tree):
    save_model(replace(own_tree, estimator=[1]), tmp_path / "list", {})
    with pytest.raises(InputError, match="a list, which cannot predict"):
        load_model(tmp_path / "list")


@pytest.mark.filterwarnings("ignore:A column-vector")
@pytest.mark.parametrize(
    ("estimator", "rows"),
    [
        (RadiusNeighborsClassifier(1e-3, algorithm="brute"), classed_rows()),
        (OneVsRestClassifier(LogisticRegression()), labelled_rows()),
        (DecisionTreeClassifier(), labelled_rows()),
        (DecisionTreeClassifier(), labelled_rows(n_labels=1)),
    ],
)
def test_the_checks_pass_users_estimators_of_any_shape(tmp_path, estimator, rows):
    save_model(model := fitted_model("own", estimator, load_dataset(*rows)), tmp_path / "model", {})
    assert load_model(tmp_path / "model").predict(rows[0]).equals(model.predict(rows[0]))


@pytest.mark.parametrize("source", [OLD, NEW], ids=["format 1", "format 2"])
def test_a_field_that_is_missing_or_of_the_wrong_type_is_named(source, changed):
    places = ["format_version", "method", "kind", "labels", "target", "features", "versions"]
    conventions = json.loads(members_of(OLD)["model.json"])["conventions"]
    places += ["conventions", *(f"conventions.{name}" for name in conventions)]
    for place in places + ["checksums"] * (source == NEW):
        for value in (REMOVED, 1.5, [[]], {"a": 1.5}):
            with pytest.raises(InputError, match=f"model.json: '{place.partition('.')[0]}"):
                load_model(changed(source, place, value))


COLOUR = ["colour", ["blue", "green", "red"]]


@pytest.mark.parametrize(
    ("model", "place", "value", "message"),
    [
        ("class-forest", "labels", ["a", "b"], "2 names, but the estimator has 3"),
        ("class-majority", "labels", list("abcd"), "4 names, but the estimator has 3"),
        ("class-forest", "labels", ["a", "a", "b"], "'a' 2 times"),
        ("label-chain-lr", "labels", ["a"], "1 names, but the estimator has 2"),
        ("class-forest", "kind", "multi-label", "'kind' is multi-label, but"),
        ("label-chain-lr", "kind", "multi-class", "'kind' is multi-class, but"),
        ("class-forest", "kind", "regression", "'kind' is wrong"),
        ("class-forest", "features", [COLOUR], "1 entries, but the encoder has 2"),
        ("class-forest", "features", [COLOUR, ["size", None]], "categories of 'colour'"),
        ("class-forest", "features", [["size", None], ["colour", ["a"]]], "categories of 'colour'"),
        ("class-forest", "features", [["colour", None], COLOUR], "'colour' 2 times"),
        ("class-forest", "format_version", 0, "'format_version' is wrong"),
        ("class-forest", "conventions.mark", "x", "decimal mark"),
        ("class-forest", "conventions.tags", {"genre": ["a"]}, "no column 'genre'"),
        ("class-forest", "conventions.colour", "x", "'conventions.colour' is unknown"),
        ("class-forest", "conventions.options", {"sheet": "x"}, "'sheet' is not an option"),
        ("class-forest", "conventions.options", {"decimal": "x"}, "not valid reading options"),
    ],
)
def test_a_field_that_cannot_be_right_is_named(model, place, value, message, changed):
    with pytest.raises(InputError, match=message):
        load_model(changed(FIXTURES / f"models-1/multi-{model}.model", place, value))


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("labels", ["plain", "=1+1", "<script>"]),
        ("features", [["size", None], ["colour", ["red", "green", "blue"]]]),
        ("conventions.mark", ","),
        ("method", "blend"),
        ("score_in_run", {"accuracy": 1.0}),
        ("format_version", 1),
    ],
)
def test_format_2_shows_even_an_edit_that_is_plausible(place, value, changed):
    with pytest.raises(InputError, match=f"'{place.partition('.')[0]}' is not what was saved"):
        load_model(changed(NEW, place, value))


def test_another_models_estimator_is_refused(changed):
    other = members_of(NEW.with_stem("multi-class-majority"))["estimator.skops"]
    with pytest.raises(InputError, match=r"'estimator.skops' is not what was saved"):
        load_model(changed(NEW, members={"estimator.skops": other}))


PADDING = b" " * 2**21


@pytest.mark.parametrize(
    "grow",
    [
        lambda members: {"model.json": members["model.json"] + PADDING},
        lambda _: {"encoder.npz": zipped({"fill_.npy": PADDING})},
        lambda _: {"estimator.skops": zipped({"schema.json": PADDING})},
        lambda _: {"estimator.skops": zipped({"1.npz": zipped({"data.npy": PADDING})})},
        lambda _: {"estimator.skops": zipped(dict.fromkeys("ab", zipped({"x": PADDING[::3]})))},
    ],
)
def test_a_file_that_unpacks_past_the_limit_is_refused(grow, changed, monkeypatch):
    monkeypatch.setattr(unpacking, "ALWAYS_ALLOWED_BYTES", 2**20)
    with pytest.raises(InputError, match="unpacks to more than 1 MiB"):
        load_model(changed(OLD, members=grow(members_of(OLD))))


def test_trust_lifts_the_limit_and_export_keeps_to_it(changed, monkeypatch):
    monkeypatch.setattr(unpacking, "ALWAYS_ALLOWED_BYTES", 2**20)
    path = changed(NEW, members={"model.json": members_of(NEW)["model.json"] + PADDING})
    assert load_model(path, trust_code=True).method == "forest"
    with pytest.raises(InputError, match="is not a model"):
        refuse_other_file(path)


def test_a_compression_that_cannot_be_bounded_is_refused(tmp_path):
    (tmp_path / "model").write_bytes(zipped(members_of(NEW), zipfile.ZIP_BZIP2))
    with pytest.raises(InputError, match="compressed in a way that no model is"):
        load_model(tmp_path / "model")
