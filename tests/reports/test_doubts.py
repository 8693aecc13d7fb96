"""What makes a score doubtful goes wherever the verdict goes, and no folder's name does."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from reports.report import write_report
from reports.store.folder import RunFolder
from reports.wording.folder_names import without_folders
from tests.commands import ROOT
from tests.reports.pages import Page, folds, report

pytestmark = pytest.mark.usefixtures("undrawn")

FACT = "Column 'No. Of' gives the target away, so the scores will be too good."
COPY = f"{FACT} Unless new rows will have it, leave it out with --drop 'No. Of'."
LATE = "it did not fit the budget of 1m; run again with more time to go on"


def texts(place):
    """The verdict, the page's header, the protocol and the summary."""
    page, verdict, *paper = (
        (place / name).read_text(encoding="utf-8")
        for name in ("report.html", "verdict.txt", "tables/protocol.tex", "tables/summary.tex")
    )
    unescaped = (" ".join(text.split()).replace("{'}", "'") for text in paper)
    return verdict, Page(page.partition("</header>")[0]).text, *unescaped


def compare(run, name="d", **facts):
    run.dataset(name, **facts)
    folds(run, name, "a", [0.9] * 3)
    folds(run, name, "majority", [0.35] * 3)


class TestDoubts:
    def test_a_doubt_stands_under_the_answer_and_in_the_papers_files(self, run):
        compare(run, doubts=[COPY])
        report(run)
        verdict, header, *paper = texts(run.place)
        assert verdict.splitlines()[1] == f"Doubt: {COPY}"
        assert f"Doubt: {COPY}" in header
        for text in paper:
            assert f"The scores on d are in doubt. {FACT}" in text
            assert "drop" not in text

    def test_a_sound_run_has_none(self, run):
        compare(run, warnings=["Class 'a' has one row."])
        report(run)
        assert "doubt" not in "".join(texts(run.place)).lower()

    def test_the_answer_across_many_data_sets_names_those_in_doubt(self, run):
        for name in "defgh":
            compare(run, name, doubts=[COPY] * (name == "g"))
        report(run)
        verdict, header, protocol, _ = texts(run.place)
        assert verdict.splitlines()[1] == "Doubt: The scores on g are in doubt: see below."
        assert (verdict.count(COPY), header.count(COPY), protocol.count(FACT)) == (1, 1, 1)

    @pytest.mark.parametrize(
        ("missing", "doubt"),
        [
            (lambda run: run.plan("d", "b"), "The run is unfinished, with 1 of 7 fits to go"),
            (lambda run: run.plan("d", "b", "fold-1", skip_reason=LATE), "budget left out b, so"),
            (lambda run: run.plan("d", "a", "fold-4", skip_reason=LATE), "out 1 of the 4 splits"),
            (lambda run: run.fail("d", "a", "Error", "fold-4"), "Some fits of a failed"),
        ],
        ids=["unfinished", "a late method", "a late split", "failed"],
    )
    def test_missing_work_is_one(self, run, missing, doubt):
        compare(run)
        missing(run)
        report(run, gather=False)
        assert [doubt in text for text in texts(run.place)] == [True] * 4

    def test_a_data_set_that_has_not_begun_is_not_passed_over(self, run):
        compare(run)
        run.dataset("e")
        run.plan("e", "a")
        report(run, gather=False)
        verdict, header, protocol, _ = texts(run.place)
        assert verdict.splitlines()[1].startswith("Doubt: The run is unfinished")
        assert "Doubt: The run is unfinished" in header
        assert "There is no result on e." in protocol

    def test_many_leave_the_caption_short_and_the_protocol_whole(self, run):
        compare(run, doubts=[COPY] * 20)
        report(run)
        *_, protocol, summary = texts(run.place)
        assert protocol.count(FACT) == 20
        assert "The scores on d are in doubt, for reasons that the protocol gives." in summary

    def test_the_summary_says_where_its_best_learned_nothing(self, run):
        run.dataset("d")
        run.fit("d", "a", 0.36)
        run.fit("d", "majority", 0.35)
        report(run)
        assert "No method is shown to have learned anything on d." in texts(run.place)[3]

    @pytest.mark.parametrize("fixture", ["run-1", "run-2/run"])
    def test_an_older_folders_warnings_become_doubts(self, fixture, tmp_path):
        doubts = [
            COPY,
            "One test row repeats a training row, which flatters every method's scores.",
            "12 rows repeat an earlier row. Copies on both sides of a split flatter the scores.",
            "The training and the test rows share 3 of their groups.",
        ]
        other = "Class 'x' has one row, too few to learn or to score."
        place = shutil.copytree(ROOT / "tests/fixtures" / fixture, tmp_path / "run")
        old = pq.read_table(place / "datasets.parquet").replace_schema_metadata()
        rows = [
            {**row, "warnings": [other, *doubts], "first_test_row": 9} for row in old.to_pylist()
        ]
        pq.write_table(pa.Table.from_pylist(rows, old.schema), place / "datasets.parquet")
        write_report(folder := RunFolder(place))
        verdict = texts(place)[0]
        assert all(f"Doubt: {doubt}" in verdict for doubt in doubts)
        assert ("pooled and split anew" in verdict) == ("first_test_row" in old.column_names)
        assert folder.tables("datasets")["datasets"]["warnings"][0].as_py() == [other]


class TestSplitting:
    def test_copies_are_not_called_groups(self, run):
        facts = {"kept_together": ["copies"], "id_columns": ["no"]}
        run.dataset("d", groups=(np.arange(400) // 2).tolist(), **facts)
        run.fit("d", "a", 0.9, "holdout")
        run.fit("d", "b", 0.8, "holdout")
        text = report(run).text
        assert (
            "No method trains on a copy of a test row. Column 'no' was left out as an ID." in text
        )
        assert "never training on a copy of a test row. Column 'no' was left out" in text
        assert "resamples the test rows, each with its copies" in text
        assert "group" not in text.lower()

    def test_a_given_test_file_is_not_said_to_be_kept_apart(self, run):
        run.dataset("d", groups=list(range(400)), kept_together=["groups", "copies"])
        run.fit("d", "a", 0.9)
        text = report(run).text
        assert not [words for words in ("whole", "a copy of a test row") if words in text]

    def test_folds_in_time_name_their_column(self, run):
        run.dataset("d", time="day")
        for k, repeat in np.ndindex(3, 2):
            rows = np.arange(100) + 100 * (k + 1)
            run.fit("d", "a", 0.9, f"fold-{k + 1}", repeat, rows, train_rows=int(rows[0]))
        text = report(run).text
        assert "3 folds in time order by column 'day', with 2 seeds:" in text
        assert "on 3 folds in time order by column 'day', each after all its training rows" in text

    def test_training_rows_that_were_left_out_change_neither_the_scheme_nor_the_share(self, run):
        run.dataset("d")
        for k in range(4):
            run.fit("d", "a", 0.9, f"fold-{k + 1}", 0, np.arange(k, 400, 4), train_rows=200)
        run.dataset("e")
        run.fit("e", "a", 0.9, "time", 0, np.arange(300, 400), train_rows=100)
        text = report(run).text
        assert "On d, we measured accuracy by stratified 4-fold cross-validation." in text
        assert "On e, we measured accuracy on the last 25% of the rows in time order." in text


class TestFolders:
    def test_no_file_that_is_passed_on_names_one(self, run):
        path = "/home/ann/acme"
        run.dataset("d", "ny", positive="y", warnings=[f"Rows were left out of {path}/d.csv: 3."])
        trials = [{"status": "failed", "error": f"OSError: {path}"}, {"status": "ok", "score": 0.5}]
        params = {"cache": f"{path}/cache.db"}
        members = [{"method": "a", "weight": 1, "gain": 0.1, "params": params}]
        left_out = {"c": f"it failed: no {path}/w.bin"}
        made = {"members": members, "dropped": [], "combiner": "pool", "left_out": left_out}
        run.fit("d", "a", 0.9, gives="probabilities", trials=trials, params=json.dumps(params))
        run.fit("d", "b", 0.8, gives="decisions", note=f"predict_proba failed on {path}/b.py")
        run.fit("d", "ensemble", 0.85, gives="probabilities", ensemble=json.dumps(made))
        run.fail("d", "c", f'File "{path}/mine.py", line 3')
        written = write_report(run.written(methods=[{"method": "a", "params": params}]))
        files = [run.place / "report.html", run.place / "verdict.txt", *run.place.glob("tables/*")]
        text = "".join(file.read_text(encoding="utf-8") for file in files)
        assert not [name for name in ("acme", "/home", run.place.parent.name) if name in text]
        assert all(name in text for name in ("d.csv", "cache.db", "w.bin", "b.py", "mine.py"))
        assert "chainforest export . --method a --out d.model\nRun it in the run's folder." in text
        assert f"chainforest export {run.place} --method a --out d.model\n" in written.verdict
        assert "Run it in" not in written.verdict

    @pytest.mark.parametrize(
        ("text", "expected"),
        [
            ('File "/home/Ann O\'Neil/My (old) code/m.py", line 3', 'File "m.py", line 3'),
            ('"/home/ann/.venv/lib/site-packages/sklearn/base.py"', '"sklearn/base.py"'),
            (r"No such file: 'C:\\Users\\ann\\d.csv'", "No such file: 'd.csv'"),
            (r'File "C:\Program Files (x86)\ann\m.py"', 'File "m.py"'),
            ("Copy ~/acme/a.csv and ../acme/b.csv to /home/ann.", "Copy a.csv and b.csv to …."),
            ("clients/acme/test.csv has fewer columns", "test.csv has fewer columns"),
            ("at file:///home/ann/x.npz", "at x.npz"),
            ("at s3://KEY:SEC/RET@bucket/a/x.npz?sig=1 now", "at s3://bucket/a/x.npz now"),
            ("x = a / b + c/d/2, in km/h on 1/2/2020, and/or </b>", None),
            ("see https://example.org/a/b.html", None),
        ],
    )
    def test_a_path_keeps_only_its_files_name(self, text, expected):
        assert without_folders(text) == (expected or text)

    def test_a_class_that_looks_like_a_path_stays_text(self, run):
        warning = "Class '/api/v1/users' has one row."
        compare(run, warnings=[warning])
        assert warning in report(run).text
