from itertools import pairwise

import pytest

from tests.reports.pages import HOSTILE, report
from tests.reports.runs import Run, layer


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path / "run")


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    run = Run(tmp_path_factory.mktemp("hostile") / "run")
    chain = list(pairwise(HOSTILE))
    for dataset, kind in zip(HOSTILE, ["multi-label"] * 2 + ["multi-class"], strict=False):
        run.dataset(dataset, HOSTILE, kind, rows=40, warnings=HOSTILE, credit=HOSTILE[0])
        for method in HOSTILE:
            details = {
                "gives": "probabilities",
                "dags": [(HOSTILE[4], chain)] if method == dataset else [],
                "layers": [layer(1, 0.5, chosen=True)] if kind == "multi-class" else [],
                "trials": [{"status": "failed", "error": method}, {"status": "ok", "score": 0.5}],
            }
            run.fit(dataset, method, run.rng.random(), **details)
            run.publish(dataset, method, "macro_f1", 0.5)
        run.fail(dataset, HOSTILE[4] * 2, HOSTILE[0])
    return run, report(run, name=HOSTILE[4])
