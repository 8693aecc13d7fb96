"""What passes between Tune's thread and the event loop. A stand-in takes Tune's place."""

import asyncio
import threading
import warnings
from unittest.mock import Mock

import pytest

from cluster.attempts import Limits
from cluster.devices import Hardware
from tuning.runner import TrialRunner


@pytest.fixture
def tuner(monkeypatch):
    tuner = Mock()
    monkeypatch.setattr("ray.tune.Tuner", lambda *_, **__: tuner)
    return tuner


def serving():
    return TrialRunner(Mock(capacity=Mock(workers=1, most_workers=1))).serving()


@pytest.mark.parametrize("error", [OSError, SystemExit])
def test_whatever_ends_tune_reaches_the_trials_that_wait(tuner, error):
    async def wait(runner):
        with pytest.raises(error):
            await runner.run(Limits(), Hardware(), None, None, None)

    tuner.fit.side_effect = error
    with serving() as runner:
        asyncio.run(asyncio.wait_for(wait(runner), 60))


def test_warnings_stay_on_if_tune_ends_while_the_driver_is_catching_them(tuner):
    has_begun, may_end, before = threading.Event(), threading.Event(), list(warnings.filters)

    def fit():
        has_begun.set()
        may_end.wait(60)
        raise OSError

    async def score_meanwhile(runner):
        trial = asyncio.create_task(runner.run(Limits(), Hardware(), None, None, None))
        await asyncio.to_thread(has_begun.wait, 60)
        with warnings.catch_warnings():  # as scikit-learn's metrics do
            may_end.set()
            await asyncio.gather(trial, return_exceptions=True)

    tuner.fit.side_effect = fit
    with serving() as runner:
        asyncio.run(score_meanwhile(runner))
    assert warnings.filters == before
