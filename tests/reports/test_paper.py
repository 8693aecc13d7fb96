"""The table, the figures and the paragraph for a paper."""

import io
import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from defusedxml import ElementTree
from fontTools.ttLib import TTFont

from reports.figures.canvas import Picture
from reports.figures.pdf import _small_font
from tests.reports.pages import HOSTILE, folds, report, table
from tests.reports.runs import Run

SVG = "{http://www.w3.org/2000/svg}"


def latex(run, name):
    return (run.place / f"tables/{name}.tex").read_text(encoding="utf-8")


@pytest.mark.usefixtures("undrawn")
class TestSummary:
    def test_it_has_means_spreads_the_best_ties_and_ranks(self, run):
        for name, (a, b) in {"d_1": (0.9, 0.875), "e": (0.6, 0.9)}.items():
            run.dataset(name)
            folds(run, name, "a&", [a - 0.05, a, a + 0.05])
            folds(run, name, "b%", [b, b, b])
            folds(run, name, "c", [0.4] * 3)
        run.fail("d_1", "c", "Error", "fold-4")
        report(run)
        rows = latex(run, "summary").replace(r"\tiny$\,\pm$", "±").splitlines()[5:11]
        assert [row for row in rows if row != r"\hline"] == [
            r"Data set & b\% & a\& & c \\",
            r"d\_1 & 0.875{±0.000}$^\dagger$ & \textbf{0.900}{±0.050} & 0.400{±0.000}$^*$ \\",
            r"e & \textbf{0.900}{±0.000} & 0.600{±0.050} & 0.400{±0.000} \\",
            r"Mean rank & 1.50 & 1.50 & -- \\",
        ]

    @pytest.mark.parametrize("splits", [2, 3, 4, 5])
    def test_a_far_weaker_method_is_not_marked_as_level_on_few_splits(self, run, splits):
        run.dataset("d")
        skills = {"a": [0.95] * 5, "close": [0.95, 0.925] * 3, "weak": [0.85, 0.3] * 3}
        for method, skill in skills.items():
            folds(run, "d", method, skill[:splits])
        report(run)
        assert set(table(run, "comparisons")["verdict"]) == {"not told apart"}
        _, *cells = latex(run, "summary").splitlines()[7].split("&")
        assert ["dagger" in cell for cell in cells] == [False, True, False]

    def test_one_split_has_the_standard_error_of_its_rows(self, run):
        run.dataset("d")
        run.fit("d", "a", 0.8)
        report(run)
        spread = float(re.search(r"pm\$(0\.\d+)", latex(run, "summary"))[1])
        assert spread == pytest.approx(np.sqrt(0.8 * 0.2 / 200), abs=0.002)
        assert "bootstrap standard error" in latex(run, "summary")

    @pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
    def test_it_compiles_without_a_package_and_fits_the_page(self, run, tmp_path):
        names = ["a_b 50% R&D", "[x]#{~}^", r"\input{x} é", *HOSTILE[:5]]
        for number, dataset in enumerate(names):
            run.dataset(dataset, rows=60, metric="accuracy" if number else "macro_f1")
            for method in [*names, "a_method_with_quite_a_long_name"][: 9 if number < 3 else 2]:
                run.fit(dataset, method, run.rng.uniform(0.7, 1))
        report(run)
        (tmp_path / "paper.tex").write_text(
            r"\documentclass{article}\begin{document}\input{run/tables/summary}"
            r"{\raggedright\input{run/tables/protocol}\par}\end{document}"
        )
        command = ["pdflatex", "-no-shell-escape", "-interaction=nonstopmode", "paper.tex"]
        done = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, errors="replace"
        )
        assert done.returncode == 0, done.stdout
        assert not re.search("Overfull|too large", done.stdout), done.stdout


@pytest.mark.usefixtures("undrawn")
def test_the_protocol_states_what_was_done(run):
    run.dataset("d", "ny", metric="f1", positive="y", groups=list(range(400)))
    trials = [{"status": "ok", "score": 0.5}] * 3
    for repeat, k in np.ndindex(2, 4):
        place = f"fold-{k}", repeat, np.arange(k, 400, 4)
        run.fit("d", "a", 0.9, *place, trials=trials, rule="threshold 0.3")
        run.fit("d", "b", 0.8, *place)
    run.dataset("e")
    run.fit("e", "a", 0.9, "time", 0, np.arange(300, 400))
    run.fit("e", "b", 0.9, "time", 0, np.arange(300, 400))
    run.fail("e", "c", "Error", "time")
    run.dataset("f")
    folds(run, "f", "a", [0.9])
    run.plan("f", "a", "fold-2", skip_reason="it did not fit in the budget")
    methods = [{"method": "rbcc", "name": "a", "paper": True, "params": {"epochs": 8}}]
    methods += [{"method": "b", "params": {}}, {"method": "c", "params": {"failed": True}}]
    settings = {"tuning": {"validation": 0.25}, "resources": {"budget": 120.0}}
    page = report(run, seed=7, methods=methods, **settings)
    written = " ".join(latex(run, "protocol").split()).replace(r"\%", "%").replace("{'}", "'")
    assert written in page.text
    for words in (
        "We compared 2 methods (a and b) on 3 data sets. Not every method has a result on every",
        "a method chooses by itself was chosen on its training rows.",
        "2-fold cross-validation (1 of the 2 splits have results).",
        "F1 for class 'y' by stratified 4-fold cross-validation, keeping groups of rows whole, "
        "repeated with 2 seeds.",
        "On e, we measured accuracy on the last 25% of the rows in time order.",
        "The seed was 7. We gave a the paper's settings and epochs = 8. On each split,",
        "we tuned a with 3 trials",
        "a budget of 120 seconds",
        "1 fit failed",
        "(1,000 resamples) where there was one test set and Nadeau and Bengio's",
    ):
        assert words in written


def test_every_figure_is_a_pdf_and_an_svg_in_which_names_stay_text(hostile):
    run, page = hostile
    drawings = sorted(run.place.glob("figures/*.svg"))
    assert len(drawings) == page.html.count("<svg") == len(list(run.place.glob("figures/*.pdf")))
    texts = set()
    for path in drawings:
        assert re.fullmatch("[a-z0-9-]+", path.stem)
        assert path.with_suffix(".pdf").read_bytes().startswith(b"%PDF-")
        assert b"/Type3" not in path.with_suffix(".pdf").read_bytes()
        root = ElementTree.parse(path).getroot()
        shapes = {"svg", "defs", "g", "path", "use", "text", "clipPath", "rect"}
        assert {own.tag.removeprefix(SVG) for own in root.iter()} <= shapes
        texts |= {own.text for own in root.iter(f"{SVG}text")}
    assert set(HOSTILE) <= texts
    assert any(text.startswith("● ") for text in texts)
    assert not any(text.startswith("● ") for text in page.drawn)
    for kind in ("confusion", "roc", "precision-recall", "calibration"):
        assert (run.place / f"figures/1-script-{kind}.pdf").exists()


@pytest.mark.parametrize(("name", "is_small"), [("café −1…", True), ("Ωμέγα", False)])
def test_a_pdf_embeds_from_a_font_that_has_its_signs(name, is_small):
    with Picture("title").diagram(40) as axes:
        text = axes.text(0, 20, name)
    # The small copy is a temporary file, and Matplotlib's whole font needs no path.
    assert (text.get_fontproperties().get_file() is not None) == is_small
    signs = TTFont(io.BytesIO(_small_font())).getBestCmap()
    assert len(signs) < 300
    assert (set(map(ord, name)) <= set(signs)) == is_small


def test_stale_figures_go_and_the_users_files_stay(run):
    for name in ("old", "new"):
        again = Run(run.place)
        again.dataset(name, "ny")
        again.fit(name, "a", 0.9)
        report(again)
        (run.place / "figures/2024-final-roc.pdf").write_text("mine")
    names = {path.name for path in run.place.glob("figures/[!.]*")}
    assert names == {"2024-final-roc.pdf", "1-new-confusion.pdf", "1-new-confusion.svg"}


@pytest.mark.usefixtures("undrawn")
def test_the_versions_are_those_that_made_the_results(run):
    run.dataset("d")
    for method, torch in {"a": "2.1", "b": "2.2", "c": "2.2"}.items():
        libraries = json.dumps({"torch": torch, "numpy": "2.0", "catboost": None})
        run.fit("d", method, 0.9, libraries=libraries)
    text = report(run).text
    assert "We used torch 2.1 or 2.2 and numpy 2.0." in text
    assert "Run with torch 2.1 or 2.2, numpy 2.0." in text


@pytest.mark.usefixtures("undrawn")
def test_a_run_with_no_limit_says_so(run):
    run.dataset("d")
    run.fit("d", "a", 0.9)
    assert "There was no time budget." in report(run, resources={}).text
