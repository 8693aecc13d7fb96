"""The page and its exported tables, from run folders of every sort."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from sklearn.metrics import precision_recall_fscore_support

import chainforest
from chainforest.cli.printing import print_leaderboard
from chainforest.core.metrics import METRICS, Metric
from reports.analysis.leaderboard import leaderboard
from reports.store.location import RunFolderError
from reports.tables.files import as_csv, as_latex
from reports.wording.phrases import p_equals
from tests.reports.pages import HOSTILE, Page, folds, report, table
from tests.reports.runs import Run, layer


@pytest.mark.usefixtures("undrawn")
class TestAnswer:
    @pytest.mark.parametrize(
        ("skills", "answer"),
        [
            ([0.6, 0.9], "b is best (accuracy 0.900), 0.300 ahead of a, and the two can be told"),
            ([0.81, 0.8], "a leads (accuracy 0.810), 0.010 ahead of b, but the two cannot be told"),
            ([0.8, 0.8], "a and b tie for first (accuracy 0.800)."),
            ([0.8, 0.8, 0.8], "a, b and c tie for first (accuracy 0.800)."),
            ([0.8], "a is the only method with a result (accuracy 0.800)."),
        ],
    )
    def test_one_data_set(self, run, skills, answer):
        run.dataset("d")
        for method, skill in zip("abc", skills, strict=False):
            run.fit("d", method, skill)
        assert report(run).answer.startswith(answer)

    def test_the_lowest_loss_wins(self, run):
        run.dataset("d", "wxyz", "multi-label", metric="hamming_loss")
        run.fit("d", "a", 0.5)
        run.fit("d", "b", 0.9)
        assert report(run).answer.startswith("b is best (Hamming loss 0.025), 0.100 ahead of a,")
        [duel] = table(run, "comparisons").itertuples()
        assert 0 < duel.low < duel.lead < duel.high

    def test_only_splits_that_both_finished_are_compared(self, run):
        run.dataset("d")
        folds(run, "d", "whole", [0.5, 0.5, 0.5, 1, 1])
        folds(run, "d", "part", [0.9, 0.9125, 0.8875])
        run.fail("d", "part", "MemoryError", "fold-4")
        run.plan("d", "part", "fold-5")
        page = report(run, gather=False)
        assert page.answer.startswith(
            "whole leads so far (accuracy 0.700), though it is 0.400 behind part on the 3 splits"
        )
        assert "Unfinished run: 1 fit to go" in page.text
        [duel] = table(run, "comparisons").itertuples()
        assert (duel.splits, duel.test, duel.verdict) == (3, "corrected t-test", "leader worse")
        assert table(run, "leaderboard")["finished"].tolist() == [5, 3]

    @pytest.mark.parametrize(
        ("skill", "margin"), [(1, "but is level with part"), (0.8, "0.200 ahead of part")]
    )
    def test_a_margin_on_some_of_the_splits_says_so(self, run, skill, margin):
        run.dataset("d")
        folds(run, "d", "whole", [1, 0.5, 0.5, 0.5, 0.5])
        folds(run, "d", "part", [skill])
        run.fail("d", "part", "MemoryError", "fold-2")
        assert f"(accuracy 0.600), {margin} on the 1 split that both finished" in report(run).answer

    @pytest.mark.parametrize("second", [0.6, 0.5875, 0.1])
    def test_a_better_method_with_a_failed_split_is_named(self, run, second):
        run.dataset("d")
        folds(run, "d", "a", [0.6] * 5)
        folds(run, "d", "b", [second] * 5)
        folds(run, "d", "c", [0.95] * 4)
        run.fail("d", "c", "MemoryError", "fold-5")
        answer = report(run).answer
        assert answer.endswith("; c is 0.350 ahead of a on the 4 splits that both finished.")

    def test_a_method_that_always_failed_is_named(self, run):
        run.dataset("d")
        run.fit("d", "a", 0.9)
        run.fit("d", "b", 0.3)
        run.fail("d", "<script>", "MemoryError")
        assert report(run).answer.endswith("Every fit of <script> failed.")

    def test_methods_with_no_split_in_common_are_not_compared(self, run):
        run.dataset("d")
        for method, done, waiting in [("a", 0, 1), ("b", 1, 0)]:
            run.fit("d", method, 0.9 - done / 2, "test", done)
            run.plan("d", method, "test", waiting)
        assert report(run).answer.endswith("but shares no finished split with b.")

    def test_an_unsteady_third_keeps_the_leader_from_winning(self, run):
        run.dataset("d")
        folds(run, "d", "a", [0.9] * 5)
        folds(run, "d", "b", [0.8] * 5)
        folds(run, "d", "c", [1, 1, 1, 0.4, 0.4])
        answer = report(run).answer
        assert answer.startswith("a leads")
        assert answer.endswith("it is not shown to beat c.")

    @pytest.mark.parametrize(
        ("split", "shift", "test"),
        [("test", 0, "bootstrap"), ("time", 0, "bootstrap"), ("holdout", 9, "corrected t-test")],
    )
    def test_the_test_suits_the_split(self, run, split, shift, test):
        run.dataset("d")
        for method in "ab":
            for repeat in range(3):
                run.fit("d", method, 0.8, split, repeat, np.arange(100) + shift * repeat)
        report(run)
        assert table(run, "comparisons")["test"].tolist() == [test]

    def test_the_data_sets_groups_reach_the_bootstrap(self, run):
        run.dataset("d", groups=[0] * 200 + [1] * 200)
        run.fit("d", "a", 0.9)
        run.fit("d", "b", 0.2)
        assert report(run).answer.endswith("there is too little data for a test.")

    def test_data_sets_are_ranked_in_comparable_groups(self, run):
        for number in range(9):
            name = f"d{number}"
            run.dataset(name, rows=40, fingerprint=str(min(number, 7)))
            run.fit(name, "weak", 0.5)
            run.fit(name, "strong", 0.9) if number else run.fail(name, "strong", "Error")
            if number in (1, 2):
                run.fit(name, "extra", 1.0)
        run.dataset("other kind", kind="multi-label", rows=40)
        run.fit("other kind", "weak", 0.9)
        page = report(run)
        assert page.answer == (
            "Over 7 multi-class data sets and 2 methods that they share, strong is best (mean rank "
            "1.00 of 2), 0.400 ahead of weak in mean accuracy, and the two can be told apart."
        )
        assert "Over 2 multi-class data sets, extra leads" in page.text
        assert "failed or unfinished fits: d0." in page.text
        assert "same rows as another data set: d8." in page.text
        assert table(run, "ranks").groupby("group")["datasets"].first().tolist() == [7, 5, 2]

    def test_an_unfinished_ranking_says_so_and_names_who_is_left_out(self, run):
        for name in "defghi":
            run.dataset(name, rows=20)
            run.fit(name, "a", 0.8)
            run.fit(name, "b", 0.5)
            run.fit(name, "c", 1) if name in "def" else run.plan(name, "c")
        answer = report(run).answer
        assert "a is best so far (" in answer
        assert answer.endswith("Failed or unfinished fits leave out c.")

    def test_a_tie_in_rank_names_all_who_share_it(self, run):
        for name in "de":
            run.dataset(name, rows=20)
            for method, skill in zip("abcz", [1, 1, 1, 0.5], strict=True):
                run.fit(name, method, skill)
        assert "a, b and c tie for first (mean rank 2.00 of 4)." in report(run).answer

    @pytest.mark.parametrize("fingerprints", ["wxyz", "xyxy"])
    def test_failures_on_some_data_sets_leave_the_rest_ranked(self, run, fingerprints):
        for name, fingerprint in zip("defg", fingerprints, strict=True):
            run.dataset(name, rows=20, fingerprint=fingerprint)
            run.fit(name, "a", 0.8)
            run.fit(name, "b", 0.5) if name in "fg" else run.fail(name, "b", "Error")
        assert report(run).answer.startswith("Over 2 multi-class data sets, a leads (")

    def test_data_sets_of_two_kinds_have_no_overall_answer(self, run):
        for kind in ("multi-class", "multi-label"):
            run.dataset(kind, kind=kind, rows=40)
            run.fit(kind, "a", 0.3)
            run.fit(kind, "b", 0.9)
        page = report(run)
        assert page.answer.startswith("There is no overall answer:")
        assert "b is best (subset accuracy 0.900)" in page.text

    def test_ranks_put_the_lowest_loss_first(self, run):
        for name in "de":
            run.dataset(name, kind="multi-label", rows=40, metric="hamming_loss")
            run.fit(name, "a", 0.3)
            run.fit(name, "b", 0.9)
        assert "b leads (mean rank 1.00 of 2), 0.200 ahead of a" in report(run).answer


def printed(run, capsys):
    tables = run.written().tables("results", "plan", "datasets").values()
    print_leaderboard(leaderboard(*(own.to_pandas() for own in tables)))
    return " ".join(capsys.readouterr().out.split())


@pytest.mark.usefixtures("undrawn")
class TestMetrics:
    def test_a_new_row_reaches_the_intervals_the_tests_and_the_page(self, run, monkeypatch):
        def cost(truth, outputs):
            return 100 * np.mean(1 - outputs.probabilities[np.arange(len(truth.y)), truth.y])

        row = Metric("cost", "cost in cents", ("multi-class",), True, "probabilities", cost)
        monkeypatch.setitem(METRICS, "cost", row)
        run.dataset("d", metric="cost")
        for method, skill in [("a", 0.5), ("b", 0.9)]:
            run.fit("d", method, skill, gives="probabilities")
        run.publish("d", "b", "cost", 99)
        assert report(run).answer.startswith("b is best (cost in cents ")
        best, worst = table(run, "leaderboard").itertuples()
        assert 1 < best.low < best.cost < best.high < worst.low
        [duel] = table(run, "comparisons").itertuples()
        assert 1 < duel.low < duel.lead < duel.high
        assert table(run, "published")["verdict"].tolist() == ["better"]
        monkeypatch.delitem(METRICS, "cost")
        with pytest.raises(RunFolderError, match="ranks d by 'cost', a metric that this"):
            report(run)
        with pytest.raises(chainforest.InputError, match="ranks d by 'cost'"):
            chainforest.export(run.place, run.place.with_name("model"))

    @pytest.mark.parametrize("gather", [True, False])
    def test_methods_without_the_metric_come_last_with_the_reason(self, run, gather):
        run.dataset("d", ["no", "yes"], metric="roc_auc", positive="yes")
        run.fit("d", "votes", 1, gives="decisions")
        run.fit("d", "old", 1)
        run.fit("d", "broken", 1, gives="decisions", note="its probabilities are unusable: NaN")
        run.fit("d", "svm", 0.9, gives="scores")
        run.fit("d", "forest", 0.6, gives="probabilities")
        page = report(run, gather=gather)
        assert re.match(r"svm is best \(ROC AUC 0.\d+ for class 'yes'\)", page.answer)
        assert page.answer.endswith(
            "There is no ROC AUC for votes: the method gives neither probabilities nor a decision "
            "function. There is no ROC AUC for old: the results were stored before probabilities "
            "were kept. There is no ROC AUC for broken: its probabilities are unusable: NaN."
        )
        assert "No log loss for svm and votes: the method gives no probabilities." in page.text
        assert not re.search(r"\b(nan|None|NA)\b", page.text)
        board = table(run, "leaderboard")
        assert board["method"].tolist() == ["svm", "forest", "votes", "old", "broken"]
        assert board["place"].count() == board["low"].count() == 2
        assert table(run, "comparisons")["rival"].tolist() == ["forest"]

    @pytest.mark.parametrize("datasets", ["d", "de"])
    def test_no_method_has_the_metric(self, run, datasets):
        for name in datasets:
            run.dataset(name, rows=20, metric="log_loss")
            run.fit(name, "svm", 0.9, gives="scores")
        page = report(run)
        assert page.answer.startswith(
            ("There is no answer. There is no log", "There is no answer: no m")
        )
        assert "no log loss for svm: the method gives no probabilities." in page.text

    def test_a_metric_that_no_method_has_is_explained(self, run):
        run.dataset("d")
        run.fit("d", "svm", 0.9, gives="scores")
        assert "No log loss or Brier score for svm: the method gives no" in report(run).text

    def test_a_split_without_positives_is_left_out_for_all(self, run):
        run.dataset("d", "ny", metric="roc_auc", positive="y")
        parts = [np.flatnonzero(run.data["d"][1] == 0), np.arange(100), np.arange(100, 200)]
        for k, rows in enumerate(parts):
            for method in "ab":
                run.fit("d", method, 0.8, f"fold-{k}", 0, rows, gives="scores")
            run.fit("d", "part", 1, f"fold-{k}", 0, rows, gives="scores" if k < 2 else None)
        assert "ROC AUC is undefined on 1 split, which" in report(run).text
        assert table(run, "comparisons")["splits"].tolist() == [2]
        assert table(run, "leaderboard")["score"].notna().tolist() == [True, True, False]

    def test_the_standings_say_who_lacks_the_metric(self, run):
        for name in "de":
            run.dataset(name, rows=40, metric="log_loss")
            run.fit(name, "svm", 1, gives="scores")
            run.fit(name, "a", 0.3, gives="probabilities")
            run.fit(name, "b", 0.9, gives="probabilities")
        page = report(run)
        assert "b leads (mean rank 1.00 of 2)" in page.answer
        assert page.answer.endswith("told apart. Having no log loss leaves out svm.")
        assert "unfinished" not in page.text

    def test_the_rule_and_the_positive_class_are_named(self, run, capsys):
        run.dataset("d", ["<no>", "<yes>"], metric="f1", positive="<yes>")
        for repeat in range(2):
            run.fit("d", "a", 0.9, "test", repeat, gives="scores", rule=f"threshold 0.{repeat + 3}")
            run.fit("d", "b", 0.8, "test", repeat, gives="scores", rule=["weights", None][repeat])
            run.fit("d", "c", 0.7, "test", repeat, gives="decisions")
        for text in (report(run).text, printed(run, capsys)):
            assert "The positive class, for F1 and ROC AUC, is '<yes>'." in text
            for rule in ("threshold 0.3", "weights (a rule on 1 of 2 splits)", "its own"):
                assert f": {rule}" in text

    def test_short_tables_have_a_few_metrics_and_the_rest_are_in_reach(self, run, capsys):
        run.dataset("d", kind="multi-label", metric="jaccard")
        run.fit("d", "a", 0.9, gives="probabilities")
        short, rest = report(run).text.split("All 15 metrics")
        assert ("Ranking precision" in short, "Ranking precision" in rest) == (False, True)
        heading = "method jaccard subset accuracy hamming loss macro f1 micro f1 fit s done"
        assert heading in printed(run, capsys)
        assert set(METRICS) <= set(table(run, "leaderboard"))
        assert "| accuracy |" not in (run.place / "tables/leaderboard.md").read_text()


@pytest.mark.parametrize("gather", [True, False])
@pytest.mark.parametrize("datasets", [0, 1, 2])
def test_a_run_with_no_results(run, gather, datasets):
    for name in "de"[:datasets]:
        run.dataset(name)
        run.plan(name, "a")
        run.plan(name, "b", skip_reason="it is not for multi-class data")
        run.publish(name, "a", "accuracy", 0.9)
    page = report(run, gather=gather)
    assert page.answer == "There is no answer yet: no fit has finished."
    assert not re.search(r"\b(nan|None|NA)\b", page.text)


@pytest.mark.parametrize("datasets", [1, 2])
def test_a_run_in_which_everything_failed(run, datasets):
    for name in "de"[:datasets]:
        run.dataset(name)
        for repeat in range(2):
            run.fail(name, "a", "ValueError: no good", "test", repeat)
    page = report(run)
    assert page.answer == "There is no answer: every fit failed."
    assert "a on d: 2 fits failed" in page.text
    assert "Traceback: ValueError: no good" in page.text


def test_a_data_set_that_no_method_suits(run):
    run.dataset("d")
    run.dataset("e", kind="multi-label")
    run.fit("d", "forest", 0.9)
    run.plan("e", "forest", skip_reason="it is not for multi-label data")
    page = report(run)
    assert page.answer.startswith("On d, forest is the only method")
    assert "no method of this run suits the data" in page.text
    assert "because it is not for multi-label data: forest." in page.text


def test_a_baseline_far_behind_is_named_but_left_off_the_scale(run):
    run.dataset("d", rows=2000)
    for method, skill in [("a", 0.98), ("b", 0.97), ("c", 0.95), ("majority", 0.1)]:
        run.fit("d", method, skill)
    page = report(run)
    assert "Too far behind to draw: majority (0.100)." in page.text
    assert page.text.count("far off") == 2


def test_a_mean_over_some_of_the_splits_is_marked_or_left_out(run):
    run.dataset("d")
    folds(run, "d", "a", [1, 0.5])
    folds(run, "d", "b", [0.9, 0.4])
    folds(run, "d", "part", [0.9])
    run.fail("d", "part", "MemoryError", "fold-2")
    run.publish("d", "part", "accuracy", 0.8)
    page = report(run)
    assert "other splits than the leader: part." in page.text
    assert "0.900 on 1 of 2 splits" in page.text
    assert table(run, "published")[["finished", "planned"]].to_numpy().tolist() == [[1, 2]]


@pytest.mark.usefixtures("undrawn")
def test_defaults_that_failed_on_a_split_have_no_mean(run):
    run.dataset("d")
    good, poor = ({"status": "ok", "score": score} for score in (0.9, 0.5))
    run.fit("d", "a", 0.8, "test", 0, trials=[good, good])
    run.fit("d", "a", 0.8, "test", 1, trials=[{"status": "failed", "error": "Diverged"}, poor])
    report(run)
    [row] = table(run, "tuning").itertuples()
    assert np.isnan(row.default_score)
    assert row.best_score == pytest.approx(0.7)


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize("split", ["test", "holdout"])
def test_only_our_user_splits_are_said_to_keep_groups_whole(run, split):
    run.dataset("d", groups=[0, 1] * 200)
    run.fit("d", "a", 0.8, split)
    assert ("kept whole" in report(run).text) == (split == "holdout")


def test_a_p_value_is_not_rounded_across_the_threshold():
    shown = [" ".join(p_equals(value).split()) for value in (0.0004, 0.049, 0.0497, 0.0503)]
    assert shown == ["p < 0.001", "p = 0.049", "p < 0.050", "p = 0.050"]


def test_the_details_of_a_data_set(run):
    run.dataset("d", warnings=["Row 3 is odd."], credit="Made up by a test")
    layers = [layer(1, 0.7), layer(2, 0.8, chosen=True), layer(3, 0.85)]
    trials = [
        {"status": "ok", "score": 0.6},
        {"status": "stopped", "score": 0.99},
        {"status": "failed", "error": "Diverged"},
        {"status": "ok", "score": 0.7},
    ]
    actual, predicted = run.fit("d", "a", 0.8, layers=layers, trials=trials)
    run.publish("d", "a", "accuracy", 0.9)
    run.publish("d", "a", "micro_f1", 0.8004)
    page = report(run)
    for words in ("Row 3 is odd.", "Made up by a test", "0.100 worse", "Worse than 1 of 2"):
        assert words in page.text
    for words in ("1 tuning trial failed", "Diverged", "Oracle (best on test)"):
        assert words in page.text
    assert table(run, "layers").iloc[0, 2:].tolist() == [0.7, 2, 0.8, 3, 0.85]
    assert table(run, "tuning").iloc[0, 3:8].tolist() == [4, 1, 1, 0.6, 0.7]
    expected = np.transpose(precision_recall_fscore_support(actual, predicted))
    found = table(run, "labels")[["precision", "recall", "f1", "test_rows"]]
    assert found.to_numpy() == pytest.approx(expected)


def test_a_thousand_labels_make_a_small_page(run):
    labels = [f"label-{number}" for number in range(1000)]
    run.dataset("d", labels, "multi-label", rows=20, metric="macro_f1")
    tree = [(labels[number // 3], labels[number]) for number in range(1, 1000)]
    run.fit("d", "a", 0.8, dags=[("chow-liu", tree), ("pc", [])])
    page = report(run)
    assert len(page.html) < 150_000
    assert "Only the 80 most connected of 1,000" in page.text
    assert "found no dependence" in page.text
    assert (len(table(run, "labels")), len(table(run, "dag_edges"))) == (1000, 999)


@pytest.mark.usefixtures("undrawn")
def test_stale_tables_go_and_the_users_files_stay(run):
    run.dataset("d")
    run.fail("d", "a", "Error")
    report(run)
    assert (run.place / "tables/failures.tex").exists()
    (run.place / "tables/notes.md").write_text("mine")
    again = Run(run.place)
    again.dataset("d")
    again.fit("d", "a", 0.5)
    report(again)
    stems = {path.stem for path in (run.place / "tables").iterdir()}
    assert stems == {"leaderboard", "labels", "confusion", "summary", "protocol", "notes"}


class TestHostileNames:
    def test_the_page_has_no_script_and_asks_for_nothing(self, hostile):
        _, page = hostile
        assert not page.tags & {"script", "img", "iframe", "object", "image"}
        links = [value for name, value in page.attributes if name.endswith(("href", "src"))]
        ids = [value for name, value in page.attributes if name == "id"]
        assert len(ids) == len(set(ids))
        assert set(links) <= {"data:,", *(f"#{name}" for name in ids)}
        assert not re.search(r"https?:|@import|url\((?!#)", page.html)

    def test_they_stay_text_in_the_page_and_its_figures(self, hostile):
        _, page = hostile
        for name in HOSTILE:
            assert name in page.text
            assert page.drawn.count(name) >= 7  # the DAGs, the confusion matrices and the ranks

    def test_no_csv_cell_is_a_formula(self, hostile):
        run, _ = hostile
        files = list((run.place / "tables").glob("*.csv"))
        assert len(files) == 13
        for path in files:
            with path.open(encoding="utf-8", newline="") as stream:
                assert not [cell for row in csv.reader(stream) for cell in row if cell[:1] == "="]
        assert set(table(run, "labels")["label"]) == {*HOSTILE, "'=1+1"} - {"=1+1"}
        signs = as_csv(pd.DataFrame({"name": ["-a", "+b", "@c", " =d"], "lead": -0.5}))
        assert signs.splitlines()[1:] == ["'-a,-0.5", "'+b,-0.5", "'@c,-0.5", "' =d,-0.5"]

    def test_markdown_renders_them_as_written(self, hostile):
        run, _ = hostile
        markdown = (run.place / "tables/labels.md").read_text(encoding="utf-8")
        rendered = Page(MarkdownIt().enable("table").render(markdown))
        assert rendered.tags == {"table", "thead", "tbody", "tr", "th", "td"}
        assert set(HOSTILE) <= set(rendered.pieces)
        assert r"\$x\$" in markdown

    def test_latex_escapes_them(self, hostile):
        run, _ = hostile
        latex = (run.place / "tables/labels.tex").read_text(encoding="utf-8")
        for cell in (r"\textless{}script\textgreater{}", "=1+1", r"\$x\$", r"a\_b\&c"):
            assert f" & {cell} & " in latex
        rows = as_latex(pd.DataFrame({"name": ["[1]\n\n50%", r"\input{x}"]})).splitlines()[6:8]
        assert rows == [r"{[}1{]} 50\% \\", r"\textbackslash{}input\{x\} \\"]


def test_a_new_process_writes_the_same_page_and_nothing_else(hostile, tmp_path):
    run, page = hostile
    script = """if True:
        import os, sys
        from reports.store.folder import RunFolder
        from reports.report import write_report
        assert "matplotlib" not in sys.modules
        write_report(RunFolder(sys.argv[1]))
        assert not {"ray", "torch", "matplotlib.pyplot"} & set(sys.modules)
        assert "MPLCONFIGDIR" not in os.environ
    """
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    env["PYTHONPATH"] = str(Path(__file__).parents[1] / "startup")
    command = [sys.executable, "-W", "error", "-c", script, run.place]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], env=env, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert not list(tmp_path.iterdir())
    assert (run.place / "report.html").read_text(encoding="utf-8") == page.html
