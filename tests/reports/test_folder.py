import json
import shutil
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from reports.store import locking, parquet
from reports.store.folder import RunFolder
from reports.store.location import Location, RunFolderError
from tests.commands import ROOT

PLAN = [
    {"dataset": "d", "method": m, "split": "test", "repeat": 0, "key": m, "trials": 0, "dags": []}
    for m in "ab"
]


@pytest.fixture
def folder(tmp_path):
    folder = RunFolder(tmp_path / "run")
    with folder.claimed():
        folder.begin({}, {"plan": PLAN, "datasets": [], "published": []})
        folder.put("tasks", "b", {"status": "ok", "scores": {"accuracy": 0.5}})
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
    assert folder.manifest()["format_version"] == 3
    assert sorted(folder.location.local.iterdir()) == before


def test_a_newer_format_is_neither_read_nor_overwritten(folder):
    folder.location.write("manifest.json", json.dumps({**folder.manifest(), "format_version": 99}))
    with pytest.raises(RunFolderError, match="Upgrade"):
        folder.tables()
    with pytest.raises(RunFolderError, match="Upgrade"), folder.claimed():
        pass


def test_one_driver_at_a_time(tmp_path):
    location = Location(tmp_path)
    with locking.exclusive(location), pytest.raises(RunFolderError, match="Another run"):
        locking.exclusive(location).__enter__()
    with locking.exclusive(location):
        assert location.exists(locking.LOCK)


def test_tables_that_take_too_long_are_given_up_and_the_store_still_serves(folder):
    with pytest.raises(TimeoutError):
        folder.gather(seconds=-1)
    assert not folder.manifest()["gathered"]
    assert folder.tables("results")["results"]["method"].to_pylist() == ["b"]


def with_probabilities(place, matrices):
    """A run with one finished task for each (rows, labels) matrix."""
    plan = [
        {**PLAN[0], "method": f"m{n}", "key": f"k{n}", "test_rows": len(matrix)}
        for n, matrix in enumerate(matrices)
    ]
    folder = RunFolder(place)
    folder.begin({}, {"plan": plan, "datasets": [], "published": []})
    for n, matrix in enumerate(matrices):
        folder.put_fit(f"f{n}", {"probabilities": matrix}, {"fit_seconds": 1.0})
        rows = [{"row": row} for row in range(len(matrix))]
        record = {"status": "ok", "scores": {"accuracy": 0.5}, "predictions": rows}
        folder.put("tasks", f"k{n}", {**record, "fit": f"f{n}"})
    return folder


def test_probabilities_stream_through_row_groups_and_are_read_by_task(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "BYTES_PER_GROUP", 1000)
    monkeypatch.setattr("reports.store.folder.BYTES_PER_GROUP", 3000)
    random = np.random.default_rng(0)
    matrices = [random.random((rows, 7), np.float32) for rows in (200, 3, 1, 90)]
    folder = with_probabilities(tmp_path, matrices)
    for _ in ("from the store", "from the table"):
        for n, matrix in enumerate(matrices):
            probabilities, scores = folder.rankings("d", f"m{n}", "test", 0)
            np.testing.assert_array_equal(probabilities, matrix)
            assert scores is None
        assert "probabilities" not in folder.tables()["predictions"].column_names
        folder.gather()
    assert pq.ParquetFile(tmp_path / "predictions.parquet").num_row_groups > 4
    stored = pd.read_parquet(tmp_path / "predictions.parquet")["probabilities"]
    np.testing.assert_array_equal(np.stack(stored), np.concatenate(matrices))


@pytest.mark.parametrize("piece", ["tasks/k0", "fits/f0"])
def test_any_flipped_bit_makes_a_piece_count_as_missing(tmp_path, piece):
    folder = with_probabilities(tmp_path, [np.ones((3, 2))])
    path, (kind, key) = tmp_path / f"store/{piece}.parquet", piece.split("/")
    whole = path.read_bytes()
    for place in range(0, len(whole), 5):
        content = bytearray(whole)
        content[place] ^= 1 << place % 8
        path.write_bytes(content)
        assert (folder.get_fit(key) if kind == "fits" else folder.get(kind, key)) is None
    assert folder.damaged == {f"store/{piece}.parquet"}
    assert len(folder.tables("results")["results"]) == 0


def test_a_flipped_bit_in_a_tables_score_is_refused(folder):
    folder.gather()
    path = folder.location.local / "results.parquet"
    file = pq.ParquetFile(path)
    column = file.metadata.row_group(0).column(file.schema_arrow.names.index("accuracy"))
    content = bytearray(path.read_bytes())
    content[column.data_page_offset - 2] ^= 1  # the dictionary's page ends there, with the value
    path.write_bytes(content)
    with pytest.raises(RunFolderError, match=r"results\.parquet cannot be read.*Repeat the run"):
        folder.tables()


@pytest.mark.parametrize("kept", [0, 40, None])
def test_a_manifest_that_is_cut_short_or_lost_strands_nothing(folder, kept):
    before, path = folder.tables(), folder.location.local / "manifest.json"
    path.unlink() if kept is None else path.write_bytes(path.read_bytes()[:kept])
    reopened = RunFolder(folder.location.shown)
    assert reopened.tables() == before
    with reopened.claimed():
        reopened.begin({"experiment": {}}, {"plan": PLAN, "datasets": [], "published": []})
    assert reopened.manifest()["experiment"] == {}
    assert reopened.get("tasks", "b") is not None


@pytest.mark.parametrize("full_at", ["plan.parquet", "manifest.json", "predictions.parquet"])
def test_a_full_disk_leaves_the_previous_report_and_tables(folder, monkeypatch, full_at):
    folder.gather()
    folder.location.write("report.html", "the previous report")
    before, writing = folder.tables("results"), folder.location.writing

    def filling(name):
        if name == full_at:
            raise OSError("No space left on device")
        return writing(name)

    def run_again():
        folder.begin({}, {"plan": PLAN, "datasets": [], "published": []})
        folder.gather()

    monkeypatch.setattr(folder.location, "writing", filling)
    with pytest.raises(OSError, match="No space"):
        run_again()
    assert folder.location.read("report.html") == b"the previous report"
    assert pq.read_table(folder.location.local / "results.parquet") == before["results"]
    assert folder.tables("results") == before


def test_format_1s_store_gathers_to_the_tables_that_it_wrote(tmp_path):
    old = RunFolder(ROOT / "tests/fixtures/run-1").tables()
    folder = RunFolder(shutil.copytree(ROOT / "tests/fixtures/run-1", tmp_path / "run"))
    planned = {name: old[name].to_pylist() for name in ("plan", "datasets", "published")}
    folder.begin({"versions": {"numpy": "9"}}, planned)
    (folder := RunFolder(tmp_path / "run")).gather()
    new = folder.tables()
    libraries = new["results"]["libraries"].drop_null().to_pylist()
    assert {json.loads(text)["numpy"] for text in libraries} == {"2.4.6"}
    for tables in (old, new):
        tables["results"] = tables["results"].drop_columns("libraries")
    assert {name: table.to_pylist() for name, table in new.items()} == {
        name: table.to_pylist() for name, table in old.items()
    }
    assert folder.rankings("classes", "forest", "holdout", 0) == (None, None)


def test_a_folder_that_is_made_while_it_is_listed_counts_as_empty(tmp_path):
    location = Location(tmp_path)
    location.files = Mock(**{"get_file_info.side_effect": FileNotFoundError("Cannot list")})
    assert location.names("store/tasks") == []
