import random

import numpy as np
import pytest

from tuning.search import Search, Trial
from tuning.space import Space

SPACE = Space({"x": {"low": -5.0, "high": 5.0}, "kind": ["a", [1, 2]], "n": {"low": 1, "high": 9}})


def search(budget=30, seed=0, **options):
    return Search(SPACE, {"x": "auto", "kind": "a", "n": 1}, budget, seed, 3, True, **options)


def evaluate(proposal):
    if proposal.number == 2:
        return Trial(2, proposal.params, "failed", error="no luck")
    score = -abs((proposal.params["x"] if proposal.number else 4) - 2)
    status = "stopped" if score < proposal.bars[0] else "ok"
    return Trial(proposal.number, proposal.params, status, score, (score,))


def drive(searching, workers, order=0):
    running, started, chance = [], [], random.Random(order)
    while not searching.finished:
        while len(running) < workers and (proposal := searching.propose()):
            running.append(proposal)
            started.append(proposal.number)
        if running:
            searching.record(evaluate(running.pop(chance.randrange(len(running)))))
    return started


def test_neither_the_workers_nor_the_order_of_finishing_changes_a_search():
    searches = [search(16) for _ in range(3)]
    for order, (searching, workers) in enumerate(zip(searches, (1, 2, 8), strict=True)):
        drive(searching, workers, order)
    assert searches[0].trials == searches[1].trials == searches[2].trials
    drive(other := search(16, seed=1), 1)
    assert other.trials != searches[0].trials


def test_it_starts_with_the_defaults_stops_poor_trials_and_closes_in():
    drive(searching := search(), 2)
    trials = [searching.trials[number] for number in range(30)]
    assert trials[0].params == searching.defaults
    assert {trial.status for trial in trials} == {"ok", "stopped", "failed"}
    assert searching.best().params["x"] == pytest.approx(2, abs=0.3)
    assert np.mean([t.score for t in trials[20:]]) > np.mean([t.score for t in trials[3:10]])


def test_a_resumed_search_repeats_only_missing_and_failed_trials():
    drive(whole := search(12), 2)
    resumed = search(12, stored={n: trial for n, trial in whole.trials.items() if n < 9 and n != 5})
    assert drive(resumed, 2) == [2, 5, 9, 10, 11]
    assert resumed.trials == whole.trials


def test_a_small_space_is_covered_before_a_setting_repeats():
    searching = Search(Space({"n": [1, 2, 3, 4]}), {"n": 2}, 4, 0, 4, False)
    assert sorted(searching.propose().params["n"] for _ in range(4)) == [1, 2, 3, 4]


def test_a_tie_goes_to_the_defaults_and_a_stopped_trial_never_wins():
    searching = search(3)
    for number, status, score in [(2, "stopped", 0.9), (1, "ok", 0.5), (0, "ok", 0.5)]:
        searching.record(Trial(number, {}, status, score))
    assert searching.best().number == 0
