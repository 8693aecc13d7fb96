"""The manual's `sh` and `python` examples give what it says, and its links lead somewhere."""

import io
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yaml

from tests.commands import ROOT, environment, in_process, table, working_in

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FIRST_PAGE, MODELS_PAGE = ROOT / "docs/start.md", ROOT / "docs/models.md"
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PLAIN_COMMAND = re.compile(r"chainforest [^|&;<>$`]*")

# What examples/new-flowers.csv holds, by Fisher's table.
SPECIES = np.array(["setosa", "versicolor", "virginica"])
NEW_FLOWERS = SPECIES[[1, 1, 1, 0, 0, 0, 2, 1, 2, 0]]


def in_a_shell(code):
    env = environment()
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    done = subprocess.run(["bash", "-ec", code], env=env, text=True, capture_output=True)
    assert done.returncode == 0, f"{code}\n{done.stdout}{done.stderr}"
    return done.stdout


def follow(page):
    """Run a page's examples in order. The manual's first line uses the installed command."""
    printed, variables = [], {}
    for language, code in EXAMPLE.findall(page.read_text()):
        lines = code.replace("\\\n", " ").splitlines()
        if language == "python":
            with redirect_stdout(io.StringIO()) as output:
                exec(code, defined := {"__name__": "__main__"})
            printed.append(output.getvalue())
            variables |= defined
        elif all(map(PLAIN_COMMAND.fullmatch, lines)):
            if page == FIRST_PAGE and not printed:
                printed.append(in_a_shell(lines.pop(0)))
            printed += [in_process(*shlex.split(line, comments=True)[1:]).stdout for line in lines]
        else:
            printed.append(in_a_shell(code))
        for out in re.findall(r"--out (\S+)", code):
            assert Path(out).exists(), out
    return SimpleNamespace(printed="".join(printed), variables=variables)


def assert_finished_and_learned(run):
    results, report = table(run), (run / "report.html").read_text()
    assert set(results["status"]) - {"skipped"} == {"ok"}
    assert len(results) == len(table(run, "plan"))
    assert all(method in report for method in results["method"])
    for name, rows in table(run, "predictions").groupby("dataset"):
        guessing = rows["actual"].map(tuple).value_counts(normalize=True).max()
        assert rows.groupby("method")["correct"].mean().max() > guessing, name


def accuracies(run):
    return table(run).groupby(["method", "dataset"])["accuracy"].mean()


def the_new_flowers_and_the_messages_are_named(shown):
    assert (run_scores := accuracies("runs/flowers"))["majority"].item() < 0.4
    assert run_scores.drop("majority").min() > 0.85
    assert "runs/flowers/report.html" in shown.printed
    flowers = re.search(r"^species\n((?:\w+\n){10})", shown.printed, re.MULTILINE)[1]
    assert (np.array(flowers.split()) == NEW_FLOWERS).sum() >= 9
    tags = table("runs/messages").set_index("method")["micro_f1"]
    assert tags["linear"] > tags["majority"] + 0.3
    the_command_and_python_give_the_same_chances(follow(MODELS_PAGE))


def the_users_estimator_is_ranked(shown):
    score = accuracies("runs/digits")["sklearn.svm:SVC"].item()
    assert score > 0.95
    assert re.search(rf"sklearn.svm:SVC +{score:.3f}", shown.printed)


def the_file_is_loaded_and_split(shown):
    data, splits = shown.variables["data"], shown.variables["splits"]
    assert (data.X.shape, list(data.labels)) == ((140, 4), list(SPECIES))
    np.testing.assert_array_equal(shown.variables["from_arrays"].X, data.X)
    assert np.bincount(np.concatenate([split.test for split in splits])).tolist() == [2] * 140


def the_study_is_tuned_and_the_wine_exported(shown):
    assert accuracies("runs/study").min() > 0.75
    trials = table("runs/study", "trials").groupby(["dataset", "method", "split"]).size()
    assert trials.tolist() == [3] * 3 * (1 + 3)
    wine = accuracies("runs/wine")
    assert wine["forest"].item() > 0.9 > 0.45 > wine["majority"].item()
    model, X, y = (shown.variables[name] for name in ("model", "X", "y"))
    assert (model.predict(X).iloc[:, 0] == y).mean() > 0.95


def the_estimators_learn(shown):
    made = SimpleNamespace(**shown.variables)
    assert ((made.marginals > 0.5) == made.Y).mean() > 0.8
    assert made.sets.shape == (200, 3, 4)
    assert (np.diff(made.probabilities) <= 0).all()
    assert min(made.cascade.layer_scores_) > 0.85
    assert made.logs.shape == (8, 50, 50)


def the_command_and_python_give_the_same_chances(shown):
    chances = pd.read_csv("chances.csv")
    assert (chances.idxmax(axis=1) == NEW_FLOWERS).sum() >= 9
    from_python = shown.variables["model"].predict_proba(shown.variables["rows"])
    pd.testing.assert_frame_equal(chances, from_python, check_dtype=False, atol=1e-4)


def both_models_are_scored(shown):
    scores = pd.read_csv("scores.csv", index_col="model")
    assert list(scores.index) == ["linear.model", "forest.model"]
    assert scores["accuracy"].min() >= 0.8
    assert scores["accuracy"].tolist() == shown.variables["scores"]["accuracy"].tolist()
    assert "No column shows drift" in shown.printed


OUTCOMES = {
    "evaluate.md": both_models_are_scored,
    "start.md": the_new_flowers_and_the_messages_are_named,
    "adding-a-method.md": the_users_estimator_is_ranked,
    "data.md": the_file_is_loaded_and_split,
    "experiments.md": the_study_is_tuned_and_the_wine_exported,
    "methods.md": the_estimators_learn,
}
# The page on models continues from the first page's run, and is followed there.
STANDALONE_PAGES = [page for page in PAGES if page != MODELS_PAGE]


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in STANDALONE_PAGES
        if page.name in OUTCOMES or EXAMPLE.search(page.read_text())
    ],
    ids=lambda p: p.name,
)
def test_the_examples_give_what_the_page_says(page, tmp_path, plain_executor):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    with working_in(tmp_path):
        shown = follow(page)
        for manifest in tmp_path.rglob("manifest.json"):
            assert_finished_and_learned(manifest.parent)
        if page.name in OUTCOMES:
            OUTCOMES[page.name](shown)


def test_the_readme_shows_commands_of_the_first_page():
    commands = re.findall(r"^chainforest \w+ \S+/.*", (ROOT / "README.md").read_text(), re.M)
    assert commands
    assert set(commands) <= set(FIRST_PAGE.read_text().splitlines())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_runtime_environment_lists_the_projects_dependencies():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    listed = yaml.safe_load((ROOT / "examples/runtime-env.yaml").read_text())["pip"]
    assert listed == project["dependencies"]
