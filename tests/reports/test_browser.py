"""In Chromium, a report asks for nothing, logs nothing, and no label is clipped or covered."""

import shutil
from pathlib import Path

import pytest

from reports.report import write_report
from reports.store.folder import RunFolder
from tests.reports.browser import chromium, faults, run_faults
from tests.reports.pages import HOSTILE, report, table

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


def test_the_check_finds_each_kind_of_fault(browser, tmp_path):
    (page := tmp_path / "faulty.html").write_text(
        '<svg viewBox="0 0 99 40"><text y="20">one</text><text x="9" y="22">two</text>'
        '<text x="80" y="38">outside</text></svg><img src="absent.png"><p style="width:999px">wide'
    )
    found = " ".join(faults(browser, [page], 360))
    for fault in ("overlap: one | two", "clipped: outside", "sideways", "request:", "console:"):
        assert fault in found


def test_odd_names(browser, hostile):
    assert run_faults(browser, hostile[0].place) == []


def test_a_run_of_format_1(browser, tmp_path):
    place = shutil.copytree(Path(__file__).parents[1] / "fixtures/run-1", tmp_path / "run")
    write_report(RunFolder(place))
    assert run_faults(browser, place) == []


def test_two_classes_a_hundred_and_a_thousand_labels_with_long_names(browser, run):
    for size, kind in ((2, "multi-class"), (100, "multi-class"), (1000, "multi-label")):
        labels = [f"WHOLESALE_and_retail_trade_of_motor_vehicles_{n}" for n in range(size)]
        name = f"quarterly_survey_of_establishments_with_{size}_kinds"
        run.dataset(name, labels, kind, **{"positive": labels[1]} if size == 2 else {})
        for method, skill in (("sklearn.ensemble:HistGradientBoostingClassifier", 0.8), ("b", 0.7)):
            run.fit(name, method, skill, gives="probabilities")
    assert len(report(run).html) < 500_000
    assert run_faults(browser, run.place) == []


def test_the_cuts_and_ids_that_hold_html(browser, run, undrawn):
    ids = [*HOSTILE, "<img src=x onerror=alert(1)>", "<b>bold</b>", "0123456789abcdef" * 8]
    weights = run.rng.gamma(2, size=400)
    facts = {"ids_column": HOSTILE[4], "ids": ids * 40, "weights": weights}
    run.dataset("d", HOSTILE[:2], positive=HOSTILE[0], **facts)
    run.fit("d", "a", 0.7, gives="probabilities")
    report(run)
    assert run_faults(browser, run.place) == []
    with browser.new_page(offline=True) as page:
        page.goto((run.place / "report.html").as_uri())
        shown = page.locator(".id").all_text_contents()
        assert shown == [
            text[:118] + " …" * (len(text) > 120)
            for text in table(run, "mistakes")["id"].str.lstrip("'")[:10]
        ]
        assert any("<" in text for text in shown)
        assert page.locator("img, script, .id *").count() == 0
        assert page.locator(".cut").count() > 10
