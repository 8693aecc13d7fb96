import json
import re
import threading
import time
import traceback
from unittest.mock import Mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from chainforest.cli.writing import refuse_unwritable
from chainforest.errors import InputError
from reports.report import write_report
from reports.store import location as location_module
from reports.store import locking, object_stores, parquet
from reports.store.folder import RunFolder
from reports.store.location import Location, RunFolderError
from tests import stores
from tests.reports.runs import Run

RECORD = {"status": "ok", "scores": {"accuracy": 0.5}}


@pytest.fixture(params=[stores.s3, stores.gcs])
def store(request):
    with request.param() as running:
        yield running


def test_each_file_has_the_content_type_of_its_suffix(store):
    location = Location(store.uri)
    for name, kind in {
        "report.html": "text/html; charset=utf-8",
        "figures/roc.svg": "image/svg+xml",
        "figures/roc.pdf": "application/pdf",
        "tables/summary.tex": "text/x-tex; charset=utf-8",
        "tables/summary.csv": "text/csv; charset=utf-8",
        "manifest.json": "application/json",
        "results.parquet": "application/vnd.apache.parquet",
    }.items():
        location.write(name, "content")
        with location.files.open_input_stream(f"{location.root}/{name}") as stream:
            found = stream.metadata()
        assert (found.get("Content-Type") or found["contentType"]).decode() == kind


def test_every_operation_outlasts_an_outage_that_the_client_gives_up_on(store, monkeypatch):
    monkeypatch.setattr(object_stores, "FIRST_PAUSE", 0.001)
    monkeypatch.setattr(object_stores, "FIRST_PATIENCE_SECONDS", 60)
    location, table = Location(store.uri), pa.table({"x": [1, 2]})
    content = bytes(parquet.with_checksum(table))

    def in_an_outage(operation, *arguments):
        store.faults.outage = 3 if store.uri.startswith("s3") else 2
        found = operation(*arguments)
        assert not store.faults.outage
        return found

    in_an_outage(location.write, "a.parquet", content)
    assert in_an_outage(location.read, "a.parquet") == content
    assert in_an_outage(location.names) == ["a.parquet"]
    with in_an_outage(location.opened, "a.parquet") as file:
        assert pq.read_table(file) == table
    location.write("a.parquet", "rewritten")
    with location.opened("a.parquet") as file:
        assert file.read() == b"rewritten"
    in_an_outage(location.delete, "a.parquet")
    assert not location.exists("a.parquet")


def test_a_store_that_stays_down_is_an_error_and_a_refusal_is_not_retried(monkeypatch):
    monkeypatch.setattr(object_stores, "FIRST_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(object_stores, "FEWEST_TRIES", 1)
    with stores.s3() as store:
        store.faults.share = 1
        with pytest.raises(OSError, match="SLOW_DOWN"):
            Location(store.uri).write("a", "content")
        store.faults.share = 0
        monkeypatch.setattr(object_stores.time, "sleep", lambda _: pytest.fail("it was retried"))
        monkeypatch.setattr(object_stores, "FEWEST_TRIES", 3)
        with pytest.raises(OSError, match="NO_SUCH_BUCKET"):
            Location(store.uri.replace("runs", "missing")).write("a", "content")


def test_pieces_are_written_side_by_side_while_the_caller_goes_on(tmp_path, monkeypatch):
    folder, gate = RunFolder(tmp_path), threading.Barrier(4, timeout=30)
    write = folder.location.write

    def held_up(name, content):
        gate.wait()
        write(name, content)

    monkeypatch.setattr(folder.location, "write", held_up)
    with folder.claimed():
        for key in "abc":
            folder.put("tasks", key, RECORD)
        assert folder.get("tasks", "b")["status"].to_pylist() == ["ok"]
        assert not RunFolder(tmp_path).keys("tasks")
        gate.wait()
    assert RunFolder(tmp_path).keys("tasks") == set("abc")


def test_the_later_of_two_writes_of_a_piece_stands(tmp_path, monkeypatch):
    folder, delays = RunFolder(tmp_path), [0, 0.2]
    write = folder.location.write
    monkeypatch.setattr(folder.location, "write", lambda *w: time.sleep(delays.pop()) or write(*w))
    with folder.claimed():
        folder.put("tasks", "a", {"status": "failed"})
        folder.put("tasks", "a", RECORD)
    assert RunFolder(tmp_path).get("tasks", "a")["status"].to_pylist() == ["ok"]


def test_a_write_that_fails_in_the_background_fails_the_run(tmp_path):
    folder = RunFolder(tmp_path)

    def run():
        with folder.claimed():
            folder.put("tasks", "a", RECORD)
            folder.flush()
            (tmp_path / "store/trials").symlink_to(tmp_path / "nowhere")
            folder.put("trials", "a", {})

    with pytest.raises(FileExistsError):
        run()


@pytest.fixture
def leased(monkeypatch):
    for name, seconds in {"SETTLE": 0, "RENEW": 0.05, "LOOK": 0.05}.items():
        monkeypatch.setattr(locking, f"{name}_SECONDS", seconds)
    with stores.s3() as store:
        yield Location(store.uri)


@pytest.mark.parametrize("clock_is_ahead_by", [0, 3600])
def test_a_dead_drivers_lease_is_waited_out(leased, monkeypatch, clock_is_ahead_by):
    monkeypatch.setattr(locking, "LEASE_SECONDS", 1)
    start, said = time.time(), []
    claim = {"id": "dead", "host": "gone", "pid": 1, "time": start + clock_is_ahead_by}
    leased.write(locking.LOCK, json.dumps(claim))
    with locking.exclusive(leased, said.append):
        assert time.time() - start > 0.99
    assert "A run on gone has claimed" in said[0]
    assert not leased.exists(locking.LOCK)


def test_a_driver_that_renews_its_lease_keeps_the_folder(leased):
    with locking.exclusive(leased):
        for _ in range(10):
            with pytest.raises(RunFolderError, match="Another run"):
                locking.exclusive(leased).__enter__()


def test_a_living_driver_whose_clock_is_behind_keeps_the_folder(leased):
    def renew(*_):
        claim = {"id": "alive", "host": "slow", "pid": 1, "time": time.time() - 3600}
        leased.write(locking.LOCK, json.dumps(claim))

    renew()
    with pytest.raises(RunFolderError, match="Another run"):
        locking.exclusive(leased, say=renew).__enter__()


def test_a_command_names_the_same_store_and_no_secret():
    options = "scheme=http&region=eu-west-1&endpoint_override=127.0.0.1:9"
    location = Location(f"s3://key:secret@bucket/run/?{options}&allow_bucket_creation=true")
    assert location.in_commands == f"s3://bucket/run?{options}"


@pytest.mark.parametrize(
    ("given", "shown", "opened"),
    [
        ("s3://KEY:SEC/RET@bucket/x", "s3://bucket/x", "s3://KEY:SEC%2FRET@bucket/x"),
        ("s3://KEY:SEC%2FRET@bucket/x/", "s3://bucket/x", "s3://KEY:SEC%2FRET@bucket/x/"),
        ("s3://KEY:12/SEC+RET@bucket", "s3://bucket", "s3://KEY:12%2FSEC%2BRET@bucket"),
        ("s3://KEY:/SEC@RET@bucket/x", "s3://bucket/x", "s3://KEY:%2FSEC%40RET@bucket/x"),
        ("s3://KEY:SEC?#[RET%@b/x", "s3://b/x", "s3://KEY:SEC%3F%23%5BRET%25@b/x"),
        ("s3://bucket/me@home/12:30", "s3://bucket/me@home/12:30", None),
        ("hdfs://host:8020/me@home", "hdfs://host:8020/me@home", None),
        ("gs://anonymous@bucket/x", "gs://bucket/x", None),
        ("abfss://box@firm.dfs.example/x", "abfss://box@firm.dfs.example/x", None),
        ("abfss://box@firm.dfs.example/x?sig=SEC/RET", "abfss://box@firm.dfs.example/x", None),
        (
            "abfs://box:SEC/RET==@firm.dfs.example/x",
            "abfs://box@firm.dfs.example/x",
            "abfs://box:SEC%2FRET%3D%3D@firm.dfs.example/x",
        ),
    ],
)
def test_a_uri_is_opened_whole_and_shown_without_its_secret(given, shown, opened, monkeypatch):
    def refuse(uri):
        tried.append(uri)
        raise pa.ArrowInvalid(f"Cannot parse URI: '{uri}'")

    tried = []
    monkeypatch.setattr(location_module, "fs", Mock(FileSystem=Mock(from_uri=refuse)))
    with pytest.raises(RunFolderError) as refusal:
        Location(given)
    assert str(refusal.value) == f"{shown} cannot be opened: Cannot parse URI: '{shown}'"
    assert tried == [object_stores.with_defaults(opened or given)]
    assert not re.search("KEY|SEC|RET", "".join(traceback.format_exception(refusal.value)))


@pytest.mark.parametrize(
    "given", ["s3://KEY:SEC@RET/x@bucket/x", "s3://KEY:SEC/RET", "s3://K:SEC@"]
)
def test_a_uri_whose_secret_has_no_clear_end_is_refused_unseen(given):
    with pytest.raises(RunFolderError, match="where its secret ends") as refusal:
        Location(given)
    assert not re.search(r"\b(SEC|RET)\b", "".join(traceback.format_exception(refusal.value)))


@pytest.mark.parametrize("number", [(), (5,)])
def test_a_clients_error_loses_the_token_in_its_url(number, monkeypatch):
    failure = OSError(*number, "GetProperties for 'https://firm.example/box?sig=TOKEN' failed.")
    files = Mock(get_file_info=Mock(side_effect=failure))
    system = Mock(FileSystem=Mock(from_uri=lambda _: (files, "box/x")), LocalFileSystem=str)
    monkeypatch.setattr(location_module, "fs", system)
    location = Location("abfss://box@firm.dfs.example/x?enable_tls=false&sig=TOKEN")
    assert location.in_commands == "abfss://box@firm.dfs.example/x?enable_tls=false"
    with pytest.raises(OSError, match=r"for 'https://firm\.example/box' failed") as raised:
        location.exists()
    assert "TOKEN" not in repr(raised.value)


@pytest.mark.usefixtures("undrawn")
def test_a_secret_with_a_slash_opens_the_store_and_reaches_no_file():
    with stores.s3() as store:
        run = Run(store.uri.replace("s3://", "s3://KEYID:SEC/RET@"))
        run.dataset("d")
        run.fit("d", "a", 0.9)
        report, plain = write_report(run.written()), Location(store.uri)
        assert report.path == f"{store.uri.partition('?')[0]}/report.html"
        assert f"chainforest export '{store.uri}'" in plain.read("verdict.txt").decode()
        names = [name for name in plain.names() if "." in name]
        written = b"".join(map(plain.read, names)) + report.verdict.encode()
    assert not re.search(rb"KEYID|SEC(/|%2F)RET", written)


def test_predictions_are_not_written_to_a_folder_named_after_a_uri():
    with pytest.raises(InputError, match=r"^--out must be a local file") as refusal:
        refuse_unwritable("s3://KEY:SEC/RET@bucket/x.csv")
    assert "SEC" not in str(refusal.value)
