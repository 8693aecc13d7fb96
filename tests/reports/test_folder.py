import json
import time

import pytest

from reports.store import locking
from reports.store.folder import RunFolder
from reports.store.location import Location, RunFolderError

PLAN = [
    {"dataset": "d", "method": m, "split": "test", "repeat": 0, "key": m, "trials": 0, "dags": []}
    for m in "ab"
]


@pytest.fixture
def folder(tmp_path):
    folder = RunFolder(tmp_path / "run")
    with folder.claimed():
        folder.begin({}, {"plan": PLAN, "datasets": [], "published": []})
        folder.put("tasks", "b", {"status": "ok", "accuracy": 0.5})
    return folder


def test_an_unfinished_run_is_read_from_its_store(folder):
    unfinished = RunFolder(folder.location.shown).tables()
    assert unfinished["results"].select(["method", "accuracy"]).to_pylist() == [
        {"method": "b", "accuracy": 0.5}
    ]
    folder.gather()
    assert folder.tables() == unfinished


def test_a_write_that_fails_leaves_the_old_file(folder):
    def fail():
        with folder.location.writing("manifest.json") as stream:
            stream.write(b"half")
            raise OSError("the disk is full")

    before = sorted(folder.location.local.iterdir())
    with pytest.raises(OSError, match="full"):
        fail()
    assert folder.manifest()["format_version"] == 1
    assert sorted(folder.location.local.iterdir()) == before


def test_a_newer_format_is_neither_read_nor_overwritten(folder):
    folder.location.write("manifest.json", json.dumps({**folder.manifest(), "format_version": 99}))
    with pytest.raises(RunFolderError, match="Upgrade"):
        folder.tables()
    with pytest.raises(RunFolderError, match="Upgrade"), folder.claimed():
        pass


@pytest.mark.parametrize("is_local", [True, False])
def test_one_driver_at_a_time(tmp_path, monkeypatch, is_local):
    monkeypatch.setattr(locking, "SETTLE_SECONDS", 0)
    location = Location(tmp_path)
    if not is_local:
        location.local = None
    with locking.exclusive(location), pytest.raises(RunFolderError, match="Another run"):
        locking.exclusive(location).__enter__()
    if not is_local:
        lapsed = {"id": "", "host": "gone", "pid": 1, "time": time.time() - 61}
        location.write(locking.LOCK, json.dumps(lapsed))
    with locking.exclusive(location):
        assert location.exists(locking.LOCK)
