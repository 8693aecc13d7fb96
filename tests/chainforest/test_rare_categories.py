"""A model gives away no category that one training row alone has."""

import io
import re
import warnings
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import chainforest
from chainforest import load_dataset, load_model
from chainforest.data import FORMS, Feature, ReadingWarning
from chainforest.data.columns.encoding.rare_categories import (
    with_placeholders,
    without_rare_categories,
)
from chainforest.methods import find_method
from chainforest.models.saving import save_model
from tests.estimators import installed
from tests.model_fixtures import FIXTURES, exported_model, small_estimator, small_params

KEPT = {"target": "y", "categorical": "email,full_name"}
SECRETS = ["example.test", "name1", "diplomat", "leprosy", "99950"]


def people():
    """Rows 3, 4 and 5 each have a category of their own, in a column of few."""
    table = pd.read_csv(FIXTURES / "inputs/people.csv", dtype={"zip": str}).assign(illness="flu")
    table.loc[3, "plan"], table.loc[4, "illness"], table.loc[5, "zip"] = SECRETS[2:]
    return table


def unpacked(content):
    """All the bytes of a file, and of the zips within it."""
    if not zipfile.is_zipfile(stream := io.BytesIO(content)):
        return content
    with zipfile.ZipFile(stream) as archive:
        return b"".join(unpacked(archive.read(name)) for name in archive.namelist())


def readable(path, words):
    content = unpacked(path.read_bytes()).lower()
    encodings = ("utf-8", "utf-32-le")  # the second is that of NumPy's strings

    def is_there(word, encoding):
        pattern = re.escape(word.lower().encode(encoding))
        # Digits within a longer number, such as a weight or a checksum, are there by chance.
        return re.search(rb"(?<![\d.])%b(?!\d)" % pattern if word.isdigit() else pattern, content)

    return [word for word in words if any(is_there(word, encoding) for encoding in encodings)]


def saved(data, path, name="linear", form=None):
    method = installed(find_method(name, data.kind))
    model = exported_model(name, small_estimator(method), data, form or method.input)
    save_model(model, path, {})
    return model


@pytest.mark.filterwarnings("ignore::chainforest.data.ReadingWarning")
@pytest.mark.parametrize("copies", [1, 2, 3])
@pytest.mark.parametrize(
    ("name", "form"),
    [
        *(("linear", form) for form in FORMS if form != "frame"),
        *((name, None) for name in ("lightgbm", "catboost", "forest", "svm")),
    ],
)
def test_a_model_without_them_predicts_as_its_method_does(name, form, copies, tmp_path):
    table = pd.concat([people(), *[people()[:20]] * (copies - 1)], ignore_index=True)
    data = load_dataset(table, **KEPT)
    model = saved(data, path := tmp_path / "model", name, form)
    assert readable(path, [*SECRETS, "basic", "10115", "flu"]) == ["basic", "10115", "flu"]
    found = load_model(path).predict_proba(table)
    assert found.equals(model.predict_proba(table))
    in_run = model.estimator.predict_proba(model.encoder.transform(data.X))
    np.testing.assert_allclose(found, in_run, atol=1e-6)


def test_an_exported_ensemble_holds_none_and_no_folder(tmp_path, plain_executor):
    people().to_csv(file := tmp_path / "people.csv", index=False)
    names = ["linear", "lightgbm", "forest"]
    methods = [{"method": n, "params": small_params(find_method(n, "multi-class"))} for n in names]
    methods.append({"method": "ensemble", "members": names, "params": {"prune": False}})
    run = chainforest.run(file, tmp_path / "run", methods=methods, holdout=0.3, **KEPT)
    for source in (run, run.path):
        with warnings.catch_warnings(action="ignore"):
            model = chainforest.export(source, path := tmp_path / "model", method="ensemble")
            assert load_model(path).predict_proba(file).equals(model.predict_proba(file))
        assert readable(path, [*SECRETS, tmp_path.name, "basic"]) == ["basic"]


def test_a_frames_categories_that_no_row_has_are_not_kept(tmp_path):
    plan = pd.Categorical(["basic", "team"] * 10, ["basic", "diplomat", "team"])
    saved(load_dataset(pd.DataFrame({"plan": plan}), [0, 1] * 10), tmp_path / "model")
    assert readable(tmp_path / "model", ["diplomat", "team"]) == ["team"]


def test_a_text_that_stands_twice_leaves_no_word(tmp_path):
    notes = [f"please call about order {row % 5} on day {row % 7}" for row in range(30)]
    notes += ["call Zebediah about his order"] * 2
    data = load_dataset(pd.DataFrame({"note": notes}), [0, 1] * 16, text="note")
    saved(data, tmp_path / "model", form="sparse")
    assert readable(tmp_path / "model", ["zebediah", "zebe", "please"]) == ["please"]


def test_a_row_that_stands_twice_leaves_no_tag(tmp_path):
    tags = ["cough|fever", "fever|rash", "rash|cough"] * 10 + ["leprosy|fever"] * 2
    data = load_dataset(pd.DataFrame({"signs": tags, "age": [*range(31), 30]}), [0, 1] * 16)
    saved(data, tmp_path / "model")
    assert readable(tmp_path / "model", ["leprosy", "signs (fever)"]) == ["signs (fever)"]


def test_the_warning_is_true_and_says_nothing_of_ids(tmp_path):
    saved(load_dataset(people(), **KEPT), tmp_path / "model")
    model = load_model(tmp_path / "model")
    with warnings.catch_warnings(action="error"):
        model.predict(people()[6:])
    with pytest.warns(ReadingWarning, match="at most one training row has: 'diplomat'") as caught:
        model.predict(people()[:4])
    assert len(caught) == 1


@pytest.mark.filterwarnings("ignore::chainforest.data.ReadingWarning")
def test_arrays_still_give_positions_or_values(tmp_path):
    table = people()[["email", "plan", "x", "y"]]
    model = saved(data := load_dataset(table, target="y", categorical="email"), tmp_path / "model")
    assert model.predict_proba(data.X).equals(model.predict_proba(table))
    table = pd.DataFrame({"code": [10, 20] * 9 + [30, 40, 50], "x": np.linspace(0, 1, 21)})
    data = load_dataset(table, np.arange(21) % 2, categorical="code")
    model = saved(data, tmp_path / "model")
    assert model.predict_proba(table.to_numpy()).equals(model.predict_proba(table))


@pytest.mark.filterwarnings("ignore")
def test_explain_still_recognises_the_training_rows(tmp_path):
    model = replace(saved(load_dataset(people(), **KEPT), tmp_path / "model"), metric="accuracy")
    assert model.explain(people(), repeats=2, quiet=True).attrs["trained_rows"] == 120


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_equal_rows_that_chance_explains_keep_their_categories(layout):
    shop = np.arange(60) // 2
    shops, regions = (tuple(f"{word} {n}" for n in range(30)) for word in ("shop", "region"))
    features = [Feature("shop", shops), Feature("region", regions[:3]), Feature("x")]
    X = np.column_stack([shop, shop % 3, np.zeros(60)]).astype(np.float32)
    assert with_placeholders(features, layout(X)) == tuple(features)
    X[:, 2] = shop + 0.5
    masked = sparse.csr_array(without_rare_categories(layout(X), features)).toarray()
    assert np.isnan(masked).sum(axis=0).tolist() == [60, 0, 0]


@pytest.mark.parametrize("categories", [("0", "1"), ("no", "yes"), ("False", "True")])
def test_a_truth_value_of_one_row_is_kept(categories):
    X, features = np.eye(9, 1, dtype=np.float32), (Feature("word", categories),)
    assert without_rare_categories(X, features) is X
    assert with_placeholders(features, X) == features
