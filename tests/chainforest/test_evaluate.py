"""Saved models on a labelled file: the scores, the comparison, and the rows that count."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import MultiOutputClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from statsmodels.stats.proportion import proportion_confint

from chainforest import InputError, load_model
from chainforest.core.metrics import metrics_for
from chainforest.models.evaluating.overlap import find_overlap
from chainforest.models.expected import Expected
from tests.commands import in_process, working_in
from tests.evaluated import customers, model_for
from tests.model_fixtures import FIXTURES, user_table

OLD, NEW = customers(400, 0), customers(500, 1)


@pytest.fixture(scope="module")
def good():
    return replace(model_for(OLD), positive="yes")


@pytest.fixture(scope="module")
def poor():
    return model_for(OLD[["age", "churn"]])


def scores(model, *given, **options):
    return model.evaluate(*given, quiet=True, **options)


def said(model, *given, **options):
    return scores(model, *given, **options).attrs["summary"]


def test_the_scores_are_scikit_learns_and_the_interval_is_wilsons(good):
    (row,) = scores(good, NEW).itertuples()
    decided, chances = good.predict(NEW)["churn"], good.predict_proba(NEW)
    assert row.accuracy == pytest.approx(metrics.accuracy_score(NEW["churn"], decided))
    assert row.f1 == pytest.approx(metrics.f1_score(NEW["churn"], decided, pos_label="yes"))
    assert row.roc_auc == pytest.approx(metrics.roc_auc_score(NEW["churn"], chances["yes"]))
    assert row.log_loss == pytest.approx(metrics.log_loss(NEW["churn"], chances), rel=1e-5)
    assert row.majority == (NEW["churn"] == "no").mean()
    wilson = proportion_confint(500 * row.accuracy, 500, method="wilson")
    assert (row.low, row.high) == pytest.approx(wilson, abs=0.004)
    other = scores(good, NEW.drop(columns="churn"), NEW["churn"], positive="no")
    assert other["f1"][0] == pytest.approx(metrics.f1_score(NEW["churn"], decided, pos_label="no"))


def test_the_command_compares_models_of_one_file_name(good, poor, tmp_path):
    (tmp_path / "=old").mkdir()
    poor.save(tmp_path / "=old/a.model")
    good.save(tmp_path / "a.model")
    pd.concat([OLD[:30], NEW]).to_csv(tmp_path / "rows.csv", index=False)
    with working_in(tmp_path):
        flags = ["--out", "scores.csv", "--trained-out", "seen.csv"]
        printed = in_process("evaluate", "=old/a.model", "a.model", "rows.csv", *flags).stdout
        table, seen = pd.read_csv("scores.csv"), pd.read_csv("seen.csv")
        assert (
            "overwrite"
            in in_process("evaluate", "a.model", "rows.csv", "--out", "rows.csv", expect=2).stderr
        )
    assert table["model"].tolist() == ["'=old/a.model", "a.model"]
    assert {metric.name for metric in metrics_for("multi-class")} < set(table)
    assert table["accuracy"][1] == pytest.approx(scores(good, NEW)["accuracy"][0])
    lead = table["accuracy"].diff()[1]
    assert table["behind"].tolist() == pytest.approx([lead, 0])
    assert printed.startswith("a.model is best, with accuracy")
    assert f"It is {lead:.3f} ahead of =old/a.model" in printed
    assert "more than chance (p < 0.001)" in printed
    assert "a.model was trained on 30 of the 530 rows: rows 1-30." in printed
    assert seen.query("model == 'a.model'")["row"].tolist() == list(range(1, 31))


@pytest.mark.parametrize("paths", [["a.model"], ["rows.csv"], ["rows.csv", "a.model"]])
def test_the_command_says_which_paths_it_needs(paths):
    assert "and then the labelled file" in in_process("evaluate", *paths, expect=2).stderr


def test_a_small_lead_may_be_chance_and_a_loss_leads_when_lower(good, poor):
    assert "may be chance" in said(good, NEW, against=model_for(customers(400, 2))).split("\n")[1]
    assert "level with linear (2)" in said(good, NEW, against=[good])
    table = scores(poor, NEW, against={"new": good}, metric="log_loss")
    assert table["behind"][0] == pytest.approx(-table["log_loss"].diff()[1])
    assert table.attrs["summary"].startswith("new is best, with log loss")


def test_models_may_name_and_order_their_classes_and_target_differently(good):
    numbered = OLD.assign(left=(OLD["churn"] == "yes").astype(int)).drop(columns="churn")
    table = scores(model_for(numbered), NEW, against=good, positive="yes")
    assert table["log_loss"][0] == pytest.approx(table["log_loss"][1])
    assert table["f1"][0] == table["f1"][1] == scores(good, NEW)["f1"][0]
    with pytest.raises(InputError, match="Name the true one with --target"):
        scores(model_for(numbered), NEW.assign(left=1), against=good)


def test_a_class_that_a_model_never_saw_is_its_mistake(good):
    def with_third(table):
        return table.assign(churn=table["churn"].mask(table["age"] > 1, "maybe"))

    rows, wider = with_third(NEW), model_for(with_third(OLD))
    table = scores(good, rows, against={"wider": wider})
    right = [(model.predict(rows)["churn"] == rows["churn"]).mean() for model in (good, wider)]
    assert table["accuracy"].tolist() == pytest.approx(right)
    named = (
        f"linear never saw the class 'maybe', which counts as its mistake in {(NEW.age > 1).sum()}"
    )
    assert named in table.attrs["summary"]
    assert "wider never saw" not in table.attrs["summary"]
    alone = scores(good, rows)
    assert alone["accuracy"][0] == pytest.approx(right[0])
    found = metrics.f1_score(rows["churn"] == "yes", good.predict(rows)["churn"] == "yes")
    assert alone["f1"][0] == pytest.approx(found)


def labelled(table):
    return table.assign(
        a=(table["spend"] > 0) * 1, b=(table["age"] > 0) * 1, c=(table["spend"] > 1) * 1
    ).drop(columns="churn")


def tagger(labels):
    table = labelled(OLD)[["spend", "age", *labels]]
    return model_for(table, MultiOutputClassifier(LogisticRegression()), labels=list(labels))


def test_labels_match_by_name_and_an_unknown_tag_is_a_mistake():
    rows, narrow, wide = labelled(NEW), tagger("ba"), tagger("abc")
    truth = rows[["a", "b", "c"]]
    decided = [m.predict(rows).reindex(columns=truth.columns, fill_value=0) for m in (narrow, wide)]
    losses = [metrics.hamming_loss(truth, one) for one in decided]
    assert scores(narrow, rows, against=wide)["hamming_loss"].tolist() == pytest.approx(losses)
    tags = [";".join(truth.columns[row == 1]) for row in truth.to_numpy()]
    table = scores(narrow, NEW.assign(tags=tags), target="tags")
    assert table["hamming_loss"][0] == pytest.approx(losses[0])
    assert "never saw the tag 'c'" in table.attrs["summary"]
    assert "also predicts 'c'" in said(wide, rows.drop(columns="c"), against=narrow)
    with pytest.raises(InputError, match="has no column 'c'"):
        scores(wide, rows.drop(columns="c"))


def test_rows_without_a_label_are_counted_and_left_out(good):
    rows = NEW.assign(churn=NEW["churn"].mask(NEW.index.isin([0, 1, 2, 9])))
    table = scores(good, rows)
    assert table["accuracy"][0] == scores(good, rows.dropna())["accuracy"][0]
    assert "no label: 4 of 500 rows (rows 1-3, 10)" in table.attrs["summary"]
    with pytest.raises(InputError, match="4 of 500 rows are unlabelled"):
        scores(good, rows, unlabelled="refuse")


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (NEW.drop(columns="churn"), {}, "has no column 'churn'.*--target"),
        (NEW.rename(columns={"churn": "churned"}), {}, "Did you mean 'churned'"),
        (NEW.assign(churn=None), {}, "no value in column 'churn'"),
        (NEW.assign(churn="gone"), {}, "knows none of the classes"),
        (NEW.drop(columns="age"), {}, "has no column 'age'"),
        (NEW, {"target": "plan"}, "takes 'plan' as a feature"),
        (NEW, {"metric": "jaccard"}, "no metric of binary"),
        (NEW[NEW["churn"] == "no"], {"metric": "roc_auc"}, "lack a class"),
        (NEW, {"positive": "maybe"}, "not one of the classes"),
        (NEW, {"against": "a.model"}, "load_model"),
        (OLD, {}, "trained on all 400 labelled rows.*--keep-trained"),
    ],
)
def test_bad_input_names_its_cause(good, rows, options, message):
    with pytest.raises(InputError, match=message):
        scores(good, rows, **options)


def test_models_of_different_tasks_are_refused(good):
    with pytest.raises(InputError, match="different tasks"):
        scores(good, NEW, against=tagger("ab"))


def test_the_metric_is_the_models_where_all_can_give_it(good):
    by_loss, margins = replace(good, metric="log_loss"), model_for(OLD, LinearSVC())
    assert scores(by_loss, NEW)["metric"][0] == "log_loss"
    table = scores(by_loss, NEW, against=margins)
    assert table["metric"][0] == "accuracy"
    assert np.isnan(table["log_loss"][1])
    assert table["roc_auc"][1] == pytest.approx(table["roc_auc"][0], abs=0.01)


@pytest.mark.parametrize("way", ["groups", "copies", "time"])
def test_rows_that_go_together_widen_the_interval(good, way):
    few = NEW[:60].assign(visit=range(60))
    rows = few.loc[few.index.repeat(8)].reset_index(drop=True)
    apart = rows.assign(age=rows["age"] + np.arange(480) * 1e-4)
    together = scores(good, rows) if way == "copies" else scores(good, apart, **{way: "visit"})
    widths = [(t["high"] - t["low"])[0] for t in (scores(good, apart), together, scores(good, few))]
    assert widths[1] > 2 * widths[0]
    # Time is cut into a few blocks, whose interval is itself uncertain.
    assert widths[1] == pytest.approx(widths[2], rel=0.7 if way == "time" else 0.1)


def test_the_promise_stands_beside_todays_score(good):
    today = scores(good, NEW)["accuracy"][0]

    def promising(score):
        return replace(good, expected=Expected("accuracy", score, score - 0.03, score + 0.03, 400))

    assert "no further off than chance" in said(promising(today + 0.04), NEW)
    table = scores(promising(0.96), NEW)
    assert table["promised"][0] == 0.96
    assert f"has {today:.3f} now: worse, by more than chance" in table.attrs["summary"]
    assert np.isnan(scores(promising(0.96), NEW, metric="f1")["promised"][0])


def test_trained_rows_flatter_neither_the_score_nor_the_comparison(good):
    memorising = model_for(customers(300, 5), DecisionTreeClassifier(random_state=0))
    mixed = pd.concat([NEW[:100], customers(300, 5)])
    table, fair = (scores(memorising, rows, against=good) for rows in (mixed, NEW[:100]))
    assert table["accuracy"].tolist() == fair["accuracy"].tolist()
    assert table.attrs["trained_rows"] == {"linear": list(range(100, 400)), "linear (2)": []}
    kept = scores(memorising, mixed, against=good, keep_trained=True)
    assert kept["accuracy"][0] > 0.9 > kept["accuracy"][1]
    assert "no fair test" in kept.attrs["summary"]


def test_new_rows_of_a_few_categories_are_all_scored():
    def coarse(table):
        return table.assign(spend=table["spend"].round().clip(-1, 1), age=table["age"] > 0)

    table = scores(model_for(coarse(OLD)), coarse(NEW))
    assert (table["rows"][0], table["trained_rows"][0]) == (500, 0)
    assert "may be chance, so they count as new" in table.attrs["summary"]


@pytest.mark.parametrize("kinds", [4, 40, 150, 500, 3000])
@pytest.mark.parametrize("rows", [50, 500, 5000])
def test_matches_by_chance_are_not_taken_for_training_rows(kinds, rows):
    random = np.random.default_rng([kinds, rows])
    shares = random.dirichlet(np.ones(kinds))
    samples = (random.choice(kinds, 500 + rows, p=shares) for _ in range(50))
    assert sum(find_overlap(s[500:], s[:500]).is_trained.any() for s in samples) <= 1


def test_training_rows_are_found_among_matches_by_chance():
    random = np.random.default_rng(0)
    few, many = random.integers(200, size=1500), random.integers(1500, size=1500)
    assert find_overlap(few[:1000] % 5, few[:1000] % 5).is_trained.all()
    appended = find_overlap(few[:1200], few[:1000]).is_trained
    assert appended.tolist() == [True] * 1000 + [False] * 200
    assert find_overlap(many[500:], many[:1000]).is_trained[:500].mean() > 0.8
    doubled = np.arange(1000) // 2
    assert (
        find_overlap(np.arange(400, 700), doubled).is_trained.tolist()
        == [True] * 100 + [False] * 200
    )


@pytest.mark.parametrize("name", ["1/multi-class-forest", "2/rules/balanced", "2/rules/top-k-f1"])
@pytest.mark.filterwarnings("ignore::chainforest.models.archive.VersionWarning")
def test_older_models_are_scored_by_their_rules_and_say_what_they_lack(name):
    model, rows = load_model(FIXTURES / f"models-{name}.model"), user_table()
    rows["size"] += 0.2
    table, decided = scores(model, rows, keep_trained=True), model.predict(rows)
    right = (decided == rows[decided.columns]).all(axis=1).mean()
    assert table.iloc[0, 1] == pytest.approx(right)
    assert "drift cannot be checked" in table.attrs["summary"]
    lacks_rows = "no record of the rows" in table.attrs["summary"]
    assert lacks_rows == (model.trained_rows is None) == table["trained_rows"].isna()[0]


@pytest.mark.parametrize(("role", "words"), [("groups", "as 25 groups"), ("time", "close in time")])
def test_a_models_own_groups_or_time_order_is_the_default(good, role, words):
    model = replace(good, provenance={"reading": {role: "week"}})
    rows = NEW.assign(week=np.arange(500) // 20)
    assert words in said(model, rows)
    assert words not in said(model, rows, **{role: ""}) + said(model, NEW)


@pytest.mark.parametrize("third", [0, 20])
def test_under_f1_the_baseline_flags_everybody(good, third):
    rows = NEW.assign(churn=np.where(np.arange(500) < third, "paused", NEW["churn"]))
    share = (rows["churn"] == "yes").mean()
    assert scores(good, rows, metric="f1")["majority"][0] == pytest.approx(2 * share / (1 + share))
