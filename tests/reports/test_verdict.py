"""The verdict: whether anything was learned, the fastest good method, and what to export."""

import json
import os
import re
import shlex

import numpy as np
import pandas as pd
import pytest

from chainforest.core.metrics import METRICS
from chainforest.core.outputs import Outputs, Truth
from chainforest.core.target import Target
from reports.analysis.chance import beats_chance
from reports.analysis.exported import choose_result
from reports.wording.phrases import score
from tests.commands import ROOT, in_process
from tests.reports.pages import folds, report, table
from tests.reports.runs import Held

pytestmark = pytest.mark.usefixtures("undrawn")

RUNS = int(os.environ.get("SIMULATED_RUNS", 40))


def verdict(run):
    return (run.place / "verdict.txt").read_text(encoding="utf-8")


def guessing(run, classes=3):
    return lambda actual: run.rng.integers(classes, size=len(actual))


def test_a_run_on_shuffled_labels_says_that_nothing_was_learned(tmp_path, plain_executor):
    flowers = pd.read_csv(ROOT / "examples/flowers.csv")
    flowers["species"] = np.random.default_rng(0).permutation(flowers["species"])
    flowers.to_csv(path := tmp_path / "shuffled.csv", index=False)
    flags = ["--target", "species", "--methods", "discriminant,majority", "--folds", 3]
    printed = in_process("run", path, *flags, "--out", tmp_path / "run").stdout
    page = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    assert printed.startswith("Nothing was learned")
    assert "<h1>Nothing was learned" in page
    for text in (printed, page):
        assert not [words for words in ("is best", " leads", "chainforest export") if words in text]


class TestNothingLearned:
    @pytest.mark.parametrize(
        ("skill", "answer"),
        [
            (0.55, "no method beats majority (accuracy 0.600)."),
            (0.6, "no method beats majority (accuracy 0.600)."),
            (
                0.62,
                "no method is shown to beat majority (accuracy 0.600). The best score, 0.620 by a, "
                "could be luck.",
            ),
        ],
    )
    def test_no_winner_is_crowned(self, run, skill, answer):
        run.dataset("d")
        run.fit("d", "a", skill)
        run.fit("d", "majority", 0.6)
        page = report(run)
        assert page.answer == f"Nothing was learned: {answer}"
        assert 'class="leader"' not in page.html
        assert "chainforest export" not in page.text + verdict(run)

    def test_nor_do_the_thresholds_offer_a_model(self, run):
        run.dataset("d", "ny", positive="y")
        run.fit("d", "a", 0.5, gives="probabilities")
        text = report(run).text
        assert ("Where to cut a" in text, "chainforest export" in text) == (True, False)

    def test_majority_is_known_under_another_name(self, run):
        run.dataset("d")
        run.fit("d", "a", 0.6)
        run.fit("d", "base", 0.7)
        page = report(run, methods=[{"method": "majority", "name": "base"}])
        assert page.answer.startswith("Nothing was learned: no method beats base (")

    @pytest.mark.parametrize("baseline", [True, False])
    def test_guessing_is_not_learning_though_it_beats_majority(self, run, baseline):
        run.dataset("d", rows=2000, metric="macro_f1")
        run.fit("d", "noise", guessing(run))
        if baseline:
            run.fit("d", "majority", np.zeros_like)
        answer = report(run).answer
        assert answer.startswith("Nothing was learned: no method's macro F1 is shown to beat guess")
        assert not baseline or table(run, "comparisons")["verdict"].item() == "leader better"

    def test_a_wide_lead_on_two_folds_is_learning(self, run):
        run.dataset("d")
        folds(run, "d", "a", [0.95, 0.75])
        folds(run, "d", "majority", [0.35, 0.35])
        assert report(run).answer.startswith("a leads")
        assert table(run, "comparisons")["verdict"].item() == "not told apart"

    def test_a_high_score_on_a_handful_of_rows_is_unproven(self, run):
        def add(name):
            run.dataset(name, rows=12)
            run.fit(name, "a", 1.0, "holdout")
            run.fit(name, "majority", 0.67, "holdout")

        add("d")
        page = report(run)
        assert page.answer.startswith("With only 6 test rows, nothing is proven: no method is show")
        assert ("--folds" in page.text, "chainforest export" in page.text) == (True, False)
        add("e")
        assert report(run).answer == "Nothing is proven on any of 2 multi-class data sets."
        run.plan("d", "a", "holdout", 1)
        report(run)
        assert "d: Nothing was learned so far" in verdict(run)

    def test_a_good_ranking_that_gains_no_accuracy_is_pointed_out(self, run):
        run.dataset("d", "ny", positive="y")
        run.fit("d", "a", 0.8, gives="probabilities")
        run.fit("d", "majority", 0.8)
        page = report(run)
        assert page.answer.startswith("Nothing was learned that shows in accuracy: no method beats")
        assert "Yet a ranks the rows better than chance (ROC AUC 0." in page.text

    @pytest.mark.parametrize(
        ("kind", "answer"),
        [
            ("multi-class", "on any of 2 multi-class data sets."),
            ("multi-label", "on any data set."),
        ],
    )
    def test_nor_is_one_crowned_across_data_sets(self, run, kind, answer):
        for name, own in (("d", "multi-class"), ("e", kind)):
            run.dataset(name, kind=own)
            run.fit(name, "a", 0.51)
            run.fit(name, "majority", 0.5)
        assert report(run).answer == f"Nothing was learned {answer}"

    @pytest.mark.parametrize("metric", ["accuracy", "macro_f1", "roc_auc"])
    @pytest.mark.parametrize("splits", [1, 5])
    def test_noise_seldom_beats_chance_and_a_weak_signal_mostly_does(self, metric, splits):
        """A nearest-centroid classifier, fitted on 300 rows of three classes. `-s` shows rates."""
        metric, target, rows = METRICS[metric], Target("abc", False), np.arange(300)
        parts = np.split(rows, 5) if splits == 5 else [rows[150:]]

        def passes(seed, signal):
            rng, fits = np.random.default_rng(seed), []
            y = rng.integers(3, size=len(rows))
            X = rng.normal(size=(len(rows), 10)) + signal * np.eye(3, 10)[y]
            for k, test in enumerate(parts):
                train = np.setdiff1d(rows, test)
                centres = np.array([X[train[y[train] == own]].mean(axis=0) for own in range(3)])
                scores = -((X[test, None] - centres) ** 2).sum(axis=2)
                scores -= scores.mean(axis=1, keepdims=True)
                told = Truth(y[test], 3), Outputs(scores.argmax(axis=1), scores=scores)
                fits.append(Held.of(metric, *told, (str(k), 0), test, len(train)))
            return beats_chance(fits, target, metric, 0.05)

        noise, weak = (np.mean([passes(seed, own) for seed in range(RUNS)]) for own in (0, 0.7))
        print(f"{metric.name}, {splits} splits: noise {noise:.1%}, a weak signal {weak:.1%}")
        assert noise <= 0.05
        assert weak > 0.75

    @pytest.mark.parametrize("sizes", [[3], [10], [1, 1, 2, 5, 20]], ids=str)
    @pytest.mark.parametrize("metric", ["accuracy", "macro_f1"])
    def test_luck_on_groups_of_like_rows_is_not_learning(self, metric, sizes):
        """A group's rows share their class and their prediction, as copies do."""
        metric, target = METRICS[metric], Target("abc", False)
        groups = np.repeat(np.arange(100), np.resize(sizes, 100))

        def passes(seed, skill, groups_told):
            rng = np.random.default_rng(seed)
            y, guess = rng.integers(3, size=(2, 100))
            decisions = np.where(rng.random(100) < skill, y, guess)
            told = Truth(y[groups], 3), Outputs(decisions[groups])
            fit = Held.of(metric, *told, ("test", 0), np.arange(len(groups)), 1000)
            return beats_chance([fit], target, metric, 0.05, groups_told)

        by_rows, noise, signal = (
            np.mean([passes(seed, *case) for seed in range(max(RUNS, 100))])
            for case in ((0, None), (0, groups), (0.5, groups))
        )
        print(f"{metric.name}, {sizes}: {by_rows:.1%} by rows, {noise:.1%}, signal {signal:.1%}")
        assert noise <= 0.05 < by_rows
        assert signal > 0.75

    def test_the_verdict_shuffles_the_data_sets_groups(self, run):
        def lucky(actual):
            return np.where(np.arange(len(actual)) < 100, actual, (actual + 1) % 3)

        for name, groups in (("rows", None), ("groups", (np.arange(400) // 20).tolist())):
            run.dataset(name, groups=groups)
            run.data[name] = (list("abc"), np.resize([0, 1, 1, 2, 2, 0, 0, 1, 2], 20).repeat(20))
            run.fit(name, "a", lucky)
        report(run)
        assert "rows: a is the only" in verdict(run)
        assert "groups: Nothing was learned" in verdict(run)

    def test_a_few_large_groups_do_not_hide_what_was_learned_within_them(self, run):
        run.dataset("d", groups=np.repeat([0, 1, 2, 3], [200, 150, 40, 10]).tolist())
        run.fit("d", "a", 0.6)
        assert report(run).answer.startswith("a is the only method")


class TestFastest:
    def fit(self, run, **methods):
        run.dataset("d")
        for method, (skill, seconds) in methods.items():
            run.fit("d", method, skill, fit_seconds=seconds)
        return report(run).text

    def test_it_is_the_quickest_of_those_not_shown_to_be_worse(self, run):
        text = self.fit(run, a=(0.9, 50), b=(0.89, 9), c=(0.88, 2), d=(0.5, 1), majority=(0.3, 0.1))
        said = (
            "c is the fastest method that is not significantly worse than the best: it is 0.020 "
            "behind, and takes 2.00 s to fit, against 50.0 s."
        )
        assert said in text
        assert verdict(run).splitlines()[1] == said

    def test_it_may_be_the_leader(self, run):
        assert "a is also the fastest method that" in self.fit(run, a=(0.9, 1), b=(0.89, 9))

    def test_a_clear_winner_has_no_alternative(self, run):
        assert "significantly worse, so a is also the" in self.fit(run, a=(0.9, 9), b=(0.5, 1))

    def test_one_that_is_nearer_to_majority_is_passed_over(self, run):
        run.dataset("d", rows=80)
        for seconds, (method, skill) in enumerate({"majority": 0.5, "b": 0.65, "a": 0.85}.items()):
            run.fit("d", method, skill, fit_seconds=1 + seconds)
        assert "Apart from b, too weak on the test rows, a is also the" in report(run).text

    def test_a_small_gap_over_many_folds_is_left_to_their_test(self, run):
        run.dataset("d", rows=4000)
        for k in range(10):
            place = f"fold-{k}", 0, np.arange(k, 4000, 10)
            run.fit("d", "a", 0.99, *place, fit_seconds=9)
            run.fit("d", "b", 0.99 - 0.045 * (k < 3), *place, fit_seconds=1)
        assert "b is the fastest method that" in report(run).text

    @pytest.mark.parametrize("weak", [[0.5, 0.25], [0.8, 0.55]], ids=["guessing", "far behind"])
    def test_two_folds_do_not_make_a_weak_method_a_good_choice(self, run, weak):
        run.dataset("d")
        methods = {"a": [0.975, 0.95], "b": [0.95, 0.95], "{c}": weak, "majority": [0.35] * 2}
        for seconds, (method, skills) in zip([9, 5, 1, 0.1], methods.items(), strict=True):
            for k, skill in enumerate(skills):
                rows = np.arange(k, 400, 2)
                run.fit("d", method, skill, f"fold-{k}", 0, rows, fit_seconds=seconds)
        text = report(run).text
        verdicts = table(run, "comparisons").set_index("rival")["verdict"]
        assert verdicts["{c}"] == "not told apart"
        assert "Apart from {c}, too weak on the test rows, b is the fastest method that" in text
        assert "too few for that test" in (run.place / "tables/summary.tex").read_text()


class TestExport:
    def command(self, run, **experiment):
        page = report(run, **experiment)
        command = verdict(run).partition("Export the best: ")[2].splitlines()[0]
        assert command in page.text
        return command

    def test_the_command_keeps_odd_names_as_words(self, run):
        for dataset in ("$(touch x); <b>it's", "e"):
            run.dataset(dataset)
            run.fit(dataset, "a `b`", 0.9)
        assert shlex.split(self.command(run)) == [
            *("chainforest", "export", ".", "--dataset", "$(touch x); <b>it's"),
            *("--method", "a `b`", "--out", "touch-x-b-it-s.model"),
        ]

    @pytest.mark.parametrize(
        ("entry", "ending"),
        [
            ({"method": "mine:Tree"}, "--method best --out d.model --trust-code"),
            ({"method": "mine:Tree", "objects": {}}, "export(run, 'd.model', method='best')"),
        ],
    )
    def test_a_users_own_method_gets_what_it_needs(self, run, entry, ending):
        run.dataset("d")
        run.fit("d", "best", 0.9)
        assert self.command(run, methods=[{**entry, "name": "best"}]).endswith(ending)

    def test_predicting_with_a_users_own_method_trusts_it_too(self, run):
        run.dataset("d", "ny", positive="y")
        run.fit("d", "mine:Tree", 0.9, gives="probabilities")
        assert re.search(r"predict d-cut.model FILE --threshold \S+ --trust-code", report(run).text)

    def test_it_is_not_majority_that_leads_by_finishing_more_splits(self, run):
        run.dataset("d")
        folds(run, "d", "majority", [0.35] * 4)
        folds(run, "d", "a", [0.9] * 3)
        run.fail("d", "a", "Error", "fold-4")
        assert "--method a " in self.command(run)

    def test_nor_majority_that_is_left_alone(self, run):
        run.dataset("d")
        run.fit("d", "majority", 0.35)
        run.fail("d", "a", "Error")
        assert "chainforest export" not in report(run).text + verdict(run)

    def test_no_command_overwrites_anothers_model(self, run):
        for dataset in ("d e", "D-e"):
            run.dataset(dataset, "ny", positive="y")
            run.fit(dataset, "a", 0.9, gives="scores")
            run.fit(dataset, "b", 0.8, gives="probabilities")
        text = report(run).text
        saved = set(re.findall(r"--method (\w)(?: --threshold \S+)? --out (\S+)", text))
        assert saved == {
            *[("a", "1-d-e.model"), ("b", "1-d-e-b-cut.model")],
            *[("a", "2-D-e.model"), ("b", "2-D-e-b-cut.model")],
        }
        assert "predict 1-d-e-b-cut.model FILE" in text

    def test_the_settings_and_the_rule_shown_are_those_exported(self, run):
        run.dataset("d")
        for repeat, (default, best) in enumerate([(0.8, 0.82), (0.6, 0.7), (0.9, 0.9)]):
            tuned = json.dumps({"depth": 10 + repeat})
            trials = [
                {"status": "ok", "score": default, "params": '{"depth": 1}'},
                {"status": "ok", "score": best, "params": tuned},
            ]
            run.fit("d", "a", 0.8, "test", repeat, trials=trials, params=tuned, rule=f"r{repeat}")
        text = report(run).text
        assert "Exported, from test, repeat 1: depth=11" in text
        assert "decisions: r1" in text
        frames = (own.to_pandas() for own in run.written().tables("results", "trials").values())
        chosen = {"dataset": "d", "method": "a", "metric": "accuracy", "kind": "multi-class"}
        assert choose_result(*frames, chosen)["params"] == '{"depth": 11}'

    def test_an_ensemble_shows_its_members_and_which_are_exported(self, run):
        run.dataset("d")
        for k, (rows, combiner) in enumerate(
            [(np.arange(120), "pool"), (np.arange(120, 220), "mix")]
        ):
            members = [
                {"method": "a", "weight": 0.6 + 0.2 * k, "gain": 0.1, "params": {"depth": k}},
                {"method": "b", "weight": 0.4, "gain": 0.04, "params": {}},
            ]
            summary = {"members": members[: 2 - k], "dropped": ["b"] * k, "combiner": combiner}
            made = json.dumps({**summary, "left_out": {"c": "it failed: <Error>"}})
            run.fit("d", "ensemble", 0.9, f"fold-{k}", 0, rows, ensemble=made)
            run.fit("d", "a", 0.8, f"fold-{k}", 0, rows)
        text = report(run).text
        assert "holds a (depth=1), joined by the combiner mix as on split fold-1." in text
        assert "Left out, because it failed: <Error>" in text
        found = table(run, "members")[["kept", "weight", "gain", "score_alone"]].fillna(0)
        expected = [[2, 0.7, 0.1, 0.8], [1, 0.2, 0.02, 0], [0, 0, 0, 0]]
        assert found.to_numpy() == pytest.approx(np.array(expected))


def test_a_score_is_written_one_way_whatever_its_type():
    assert score(np.float64(0.9625)) == score(0.9625) == f"{0.9625:.3f}"


def test_a_few_heavy_rows_prove_nothing(run):
    run.dataset("d", weights=np.where(np.arange(400) >= 397, 1e4, 1))
    run.fit("d", "a", lambda actual: np.where(np.arange(200) == 199, actual, (actual + 1) % 3))
    run.fit("d", "majority", 0.0)
    assert report(run).answer.startswith("With weighted rows worth only 3 equal rows, nothing is")
