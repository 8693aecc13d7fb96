"""--min-accuracy: a row's confidence, the cut, and what runs and models do with them."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import cross_val_predict
from sklearn.multiclass import OutputCodeClassifier
from statsmodels.stats.proportion import proportion_confint

import chainforest
from chainforest import InputError
from chainforest.cli.commands import app
from chainforest.core.abstaining.confidence import confidence
from chainforest.core.abstaining.curve import Curve, answered, tallies_of
from chainforest.core.abstaining.evidence import Evidence, as_accuracy
from chainforest.core.outputs import LabelSets, Outputs, Truth
from chainforest.models.abstaining import abstention_of
from chainforest.models.assembling import VerdictWarning
from chainforest.models.serving.answers import Answerer, Options
from tests.commands import table

pytestmark = pytest.mark.usefixtures("plain_executor")


def rows_of(n, seed, strength=2.5):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(n, 3)), columns=list("abc"))
    return frame.assign(y=np.where(random.random(n) < expit(strength * frame["a"]), "yes", "no"))


def evidence_of(sure, is_right, *more):
    return Evidence(len(sure), 1.0, 0.0, Curve.of(sure, tallies_of(is_right, *more)))


def command(*words):
    app([str(word) for word in words], standalone_mode=False)


@pytest.fixture(scope="module")
def model(plain_executor):
    asked = {"methods": "linear", "min_accuracy": "90%", "quiet": True}
    return chainforest.fit(rows_of(1500, 0), target="y", **asked)


@pytest.fixture(scope="module")
def new():
    return rows_of(4000, 1)


def test_confidence_is_that_of_the_decision_made():
    given = np.array([[0.7, 0.2, 0.1], [0.7, 0.2, 0.1]])
    assert confidence(Outputs(np.array([0, 1]), given)).tolist() == [0.7, 0.2]
    assert confidence(Outputs(np.array([0, 1]), scores=given)) == pytest.approx([0.5, -0.5])
    labels = np.array([[1, 0, 0], [1, 1, 0]])
    assert confidence(Outputs(labels, given)) == pytest.approx([0.504, 0.126])
    assert confidence(Outputs(labels, scores=given - 0.5)) == pytest.approx([0.2, -0.3])
    assert confidence(Outputs(labels)) is None


def test_a_set_has_its_own_probability_and_an_unlisted_one_no_more_than_the_listed():
    sets = sparse.csr_array(np.tile([[1, 1], [0, 0]], (3, 1)))
    ranked = LabelSets(sets, np.tile([0.5, 0.125], (3, 1)))
    outputs = Outputs(np.array([[1, 1], [0, 0], [1, 0]]), np.full((3, 2), 0.5), label_sets=ranked)
    assert confidence(outputs).tolist() == [0.5, 0.125, 0.125]


def test_a_cut_seldom_misses_on_new_rows():
    random, missed, shares = np.random.default_rng(0), [], []
    future = expit(np.abs(random.normal(0, 3, 20_000)))
    for _ in range(100):
        sure = expit(np.abs(random.normal(0, 3, 1000)))
        cut = evidence_of(sure, random.random(1000) < sure).keeping(0.9).cut
        missed.append(future[future >= cut].mean() < 0.9)
        shares.append((future >= cut).mean())
    assert np.mean(missed) <= 0.1
    assert np.mean(shares) > 0.68  # with hindsight it would be 0.78


def test_a_few_lucky_rows_give_no_cut():
    is_right = np.append(np.ones(15, bool), np.arange(485) % 10 < 7)
    evidence = evidence_of(np.linspace(1, 0.5, 500), is_right)
    assert evidence.keeping(0.9) is None
    assert 0.7 < evidence.best() < 0.9
    assert evidence.keeping(evidence.best())


def test_no_cut_parts_a_category_whose_confidence_differs_by_fold():
    """The final model would answer all of the second, and so be right on 89% of the rows."""
    random, n = np.random.default_rng(0), 8000
    is_hard, fold = np.arange(n) % 4 == 0, np.arange(n) % 5
    is_right = random.random(n) < np.where(is_hard, 0.6, 0.99)
    learned = np.array([is_right[is_hard & (fold != f)].mean() for f in range(5)])
    point = evidence_of(np.where(is_hard, learned[fold], 0.99), is_right).keeping(0.9)
    assert is_right[is_hard].mean() < point.cut <= 0.99


def test_ties_stay_together_and_a_large_one_hides_no_rows_above_it():
    sure = np.concatenate([np.linspace(1, 0.9, 303), np.full(5000, 0.6)])
    point = evidence_of(sure, np.arange(5303) < 3000).keeping(0.95)
    assert (point.cut, point.share) == (0.9, 303 / 5303)


def test_weights_count_in_the_accuracy_and_not_as_repeats():
    sure, is_right = np.repeat([0.9, 0.6], 500), np.arange(1000) < 960
    assert evidence_of(sure, is_right).keeping(0.9).share == 1
    heavy = np.where(is_right, 1.0, 10.0)
    assert evidence_of(sure, is_right, heavy).keeping(0.9).share == pytest.approx(500 / 1360)
    even = answered(0, sure > 0, is_right, np.full(1000, 50.0))
    assert even[3:] == pytest.approx(proportion_confint(960, 1000, method="wilson"), abs=1e-5)


def test_copies_of_a_row_are_one_piece_of_evidence():
    is_right, units = np.arange(1000) < 950, np.arange(1000) // 50
    assert evidence_of(np.ones(1000), is_right).keeping(0.9)
    assert evidence_of(np.ones(1000), is_right, None, units).keeping(0.9) is None


def test_the_cut_allows_for_a_final_model_that_is_only_surer():
    random = np.random.default_rng(0)
    y = random.integers(2, size=40_000)
    X = random.normal(size=(len(y), 10)) + 0.5 * y[:, None]
    timid, n = LogisticRegression(C=1e-4, fit_intercept=False), 12_000
    X -= 0.25
    folds = cross_val_predict(timid, X[:n], y[:n], cv=3, method="predict_proba")
    evidence = Evidence.of(Truth(y[:n], 2), Outputs(folds.argmax(axis=1), folds), 2 / 3)
    final = timid.fit(X[:n], y[:n]).predict_proba(X[n:])
    is_right, sure = final.argmax(axis=1) == y[n:], final.max(axis=1)
    assert is_right[sure >= replace(evidence, fold_share=1.0).keeping(0.9).cut].mean() < 0.89
    point = evidence.keeping(0.9)
    assert is_right[sure >= point.cut].mean() > 0.897
    assert (sure >= point.cut).mean() == pytest.approx(point.share, abs=0.04)


@pytest.mark.parametrize("given", [95, 1, "100%", -0.1, "nan", "high", True])
def test_an_accuracy_is_a_share_below_1(given, model, new):
    assert as_accuracy("95%") == as_accuracy(" 0,95") == 0.95
    message = "--min-accuracy must be a share below 1"
    with pytest.raises(InputError, match=message):
        chainforest.fit(new, target="y", min_accuracy=given)
    with pytest.raises(InputError, match=message):
        model.predict(new, min_accuracy=given)


def test_a_model_marks_rows_and_keeps_its_promise(model, new):
    found, plain = model.predict(new), model.predict(new, min_accuracy=0)
    assert list(found) == ["y", "confidence", "needs_review"]
    assert list(plain) == ["y"]
    assert found["y"].equals(plain["y"])
    is_right, is_answered = found["y"] == new["y"], ~found["needs_review"]
    assert is_right.mean() < 0.85 < 0.895 < is_right[is_answered].mean()
    assert is_answered.mean() == pytest.approx(abstention_of(model).expected.share, abs=0.04)
    [scores] = model.evaluate(new, quiet=True).to_dict("records")
    assert scores["answered"] == pytest.approx(is_answered.mean())
    assert scores["answered_accuracy"] == pytest.approx(is_right[is_answered].mean())


@pytest.mark.parametrize("threshold", [0.03, 0.3, 0.97])
def test_another_threshold_gets_a_cut_of_its_own(model, new, threshold):
    found = model.predict(new, threshold=threshold, positive="yes", with_probabilities=True)
    decided = np.where(found["y"] == "yes", found["p(yes)"], found["p(no)"])
    np.testing.assert_allclose(found["confidence"], decided)
    assert (found["y"] == new["y"])[~found["needs_review"]].mean() > 0.895
    assert found["needs_review"].mean() < 0.8


def test_any_model_of_fit_can_be_asked_later_and_its_file_keeps_the_cut(model, new, tmp_path):
    replace(model, min_accuracy=None).save(tmp_path / "plain.model")
    plain = chainforest.load_model(tmp_path / "plain.model")
    assert list(plain.predict(new)) == ["y"]
    assert "answered" not in plain.evaluate(new, quiet=True)
    assert plain.predict(new, min_accuracy=0.9).equals(model.predict(new))
    summary = plain.evaluate(new, min_accuracy="95%", quiet=True).attrs["summary"]
    assert "the 95% that was asked" in summary
    with pytest.raises(InputError, match="no out-of-fold confidences"):
        replace(plain, evidence=None).predict(new, min_accuracy=0.9)


def test_evaluate_says_when_the_accuracy_is_missed(model):
    summary = model.evaluate(rows_of(1000, 2, strength=0.5), quiet=True).attrs["summary"]
    assert "which misses the 90% that was asked" in summary


def test_the_command_the_server_and_like_keep_the_accuracy(model, new, tmp_path, capsys):
    model.save(saved := tmp_path / "m.model")
    new[:300].to_csv(file := tmp_path / "new.csv", index=False)
    command("predict", saved, file, "--out", tmp_path / "out.csv")
    expected = model.predict(new[:300])["needs_review"].tolist()
    assert pd.read_csv(tmp_path / "out.csv")["needs_review"].tolist() == expected
    *_, text = Answerer(model, Options(), {}).turns(
        new[:300].to_json(orient="records").encode(), Options()
    )
    assert [row["needs_review"] for row in json.loads(text)] == expected
    command("fit", file, "--like", saved, "--out", tmp_path / "next.model")
    assert "For an accuracy of 90%, expect the model to answer" in capsys.readouterr().out


def test_an_accuracy_out_of_reach_is_said_with_the_best_in_reach():
    rows = rows_of(400, 0, strength=1)
    with pytest.warns(VerdictWarning, match="99% cannot be reached") as said:
        fitted = chainforest.fit(rows, target="y", methods="linear", min_accuracy=0.99, quiet=True)
    with pytest.warns(UserWarning, match="marks every row for review"):
        assert fitted.predict(rows)["needs_review"].all()
    best = str(said[-1].message).split()[-1].rstrip(".")
    assert not fitted.predict(rows, min_accuracy=best)["needs_review"].all()


def test_scores_give_a_margin_and_decisions_alone_are_refused(new):
    X, y = new[["a", "b"]], new["y"]
    fitted = chainforest.Classifier(RidgeClassifier(), min_accuracy=0.9).fit(X[:1500], y[:1500])
    is_answered = ~fitted.needs_review(X[1500:])
    assert (fitted.predict(X[1500:]) == y[1500:])[is_answered].mean() > 0.895
    least, most = (float(s[:-1]) for s in abstention_of(fitted.model_).share.split(" to "))
    assert 40 < least - 3 < 100 * is_answered.mean() < most  # a ridge's margins do not grow
    with pytest.raises(InputError, match="neither probabilities nor scores"):
        chainforest.Classifier(OutputCodeClassifier(RidgeClassifier()), min_accuracy=0.9).fit(X, y)


def test_a_run_adds_only_inner_folds_and_exports_its_cut(tmp_path, new, capsys):
    rows_of(1500, 0).to_csv(file := tmp_path / "rows.csv", index=False)
    methods = ["linear", {"method": OutputCodeClassifier(RidgeClassifier()), "name": "codes"}]
    out, asked = tmp_path / "run", {"methods": methods, "holdout": 0.3, "quiet": True}

    def run(**more):
        finished = chainforest.run(file, out, target="y", **asked, **more)
        fits = {path: path.stat().st_mtime_ns for path in (out / "store/fits").iterdir()}
        return finished, finished.results.set_index("method"), fits

    (_, plain, before), (_, _, with_folds) = run(), run(min_accuracy=0.999)
    assert before.items() < with_folds.items()
    assert len(with_folds) == len(before) + 5
    assert "cannot reach an accuracy of 99.9%" in doubts_of_export(out, "linear")
    finished, results, after = run(min_accuracy="90%")
    assert after == with_folds
    assert results[["key", "accuracy"]].equals(plain[["key", "accuracy"]])
    assert plain["cut"].isna().all()
    rows, linear = table(out, "predictions").query("method == 'linear'"), results.loc["linear"]
    is_answered = rows["confidence"] >= linear["cut"]
    assert linear["answered"] == pytest.approx(is_answered.mean())
    assert linear["answered_accuracy"] == pytest.approx(rows["correct"][is_answered].mean())
    exported = chainforest.export(out, tmp_path / "m.model", method="linear")
    assert f"linear answers {linear['answered']:.1%} of the test rows" in capsys.readouterr().err
    found = exported.predict(new)
    assert (found["y"] == new["y"])[~found["needs_review"]].mean() > 0.895
    with pytest.warns(VerdictWarning, match="codes cannot keep to an accuracy of 90%"):
        chainforest.export(finished, tmp_path / "codes.model", method="codes")


def doubts_of_export(out, method):
    with pytest.warns(VerdictWarning) as said:
        chainforest.export(out, out.parent / "doubted.model", method=method)
    return str(said[-1].message)


def test_whole_sets_are_surer_than_their_marginals_say(tmp_path):
    """Six labels that always agree: a set is as likely as one label, not that to the sixth."""
    rows = rows_of(700, 0)
    Y = pd.DataFrame(dict.fromkeys(["confidence", *"vwxyz"], rows.pop("y") == "yes")).astype(int)
    trees = {"method": "powerset-et", "params": {"n_estimators": 20, "min_samples_leaf": 10}}
    data = chainforest.load_dataset(rows, Y)
    asked = {"methods": [trees, "linear", {"method": "ensemble", "members": ["powerset-et"]}]}
    asked |= {"min_accuracy": 0.85, "quiet": True}
    for methods in ([trees], asked["methods"]):
        fitted = chainforest.fit(data, **asked | {"methods": methods})
        assert fitted.predict(rows)["confidence_"].min() > 0.4
    results = chainforest.run(data, tmp_path, holdout=0.3, **asked).results
    least = table(tmp_path, "predictions").groupby("method")["confidence"].min()
    assert least["linear"] < 0.1 < 0.4 < least[["powerset-et", "ensemble"]].min()
    assert (results["answered"] > 0.3).all()


def test_the_folds_of_a_cut_change_no_decision(tmp_path):
    rows = rows_of(300, 0)
    data = chainforest.load_dataset(rows[["a", "b"]], (rows[["a", "c"]] > 1).astype(int))
    asked = {"methods": "linear", "metric": "hamming_loss", "holdout": 0.3, "quiet": True}
    plain = chainforest.run(data, tmp_path, **asked).results
    with_cut = chainforest.run(data, tmp_path, min_accuracy=0.5, **asked).results
    assert with_cut["cut"].notna().all()
    assert with_cut[["key", "decision"]].equals(plain[["key", "decision"]])
