import json
import re
import signal
import socket
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from html import escape

import numpy as np
import pandas as pd
import pytest
import uvicorn
from hypothesis import given, settings
from hypothesis import strategies as st
from openapi_spec_validator import validate
from sklearn.linear_model import LogisticRegression

from chainforest import InputError, load_dataset, load_model
from chainforest.data import ReadingWarning
from chainforest.models.serving import running
from chainforest.models.serving.answers import Answerer, Options
from chainforest.models.serving.grouping import alike_rows
from chainforest.models.serving.rows import RowError
from tests.commands import in_process
from tests.model_fixtures import (
    FIXTURES,
    every_column_table,
    exported_model,
    messages_table,
    user_table,
)
from tests.servers import serving

pytestmark = pytest.mark.filterwarnings("ignore::chainforest.data.ReadingWarning")

EVERY_COLUMN = FIXTURES / "models-3/columns/scaled.model"
ROW = {"size": 0.7, "colour": "red"}


def linear(X, y=None, **options):
    return exported_model("linear", LogisticRegression(), load_dataset(X, y, **options), "scaled")


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def answer(model, rows, **options):
    *_, text = Answerer(model, Options(), {}).turns(json.dumps(rows).encode(), Options(**options))
    return json.loads(text)


def assert_same(answers, frame):
    assert answers == [pytest.approx(row, abs=1e-5) for row in records(frame)]
    assert [list(row) for row in answers] == [list(frame)] * len(frame)


@pytest.fixture(scope="module")
def model():
    return linear(user_table()[["size", "colour", "kind"]], target="kind")


@pytest.fixture(scope="module")
def client(model):
    with serving(model, megabytes=0.1) as client:
        yield client


@pytest.mark.parametrize(
    "name", ["multi-class-ensemble", "multi-label-lightgbm-features", "columns/scaled"]
)
def test_the_answers_are_those_of_predict(name):
    model = load_model(path := FIXTURES / f"models-3/{name}.model")
    rows = pd.read_csv(file := path.with_name("rows.csv"), dtype={"zip": str})
    with serving(model) as client:
        assert_same(client.predict(records(rows)), model.predict(file))
        texts = records(pd.read_csv(file, dtype=str, keep_default_na=False))
        answers = client.predict(texts, "with_probabilities=true")
        assert_same(answers, model.predict(file, with_probabilities=True))
        if model.kind == "multi-label":
            assert client.predict(texts, "as_list=1") == records(model.predict(file, as_list=True))


@pytest.mark.parametrize("classes", [(3, 10), (False, True), ("007", "1"), (0.5, 2.0)])
def test_classes_keep_their_type(classes):
    model = linear(pd.DataFrame({"x": [-2.0, 2.5] * 10, "y": classes * 10}), target="y")
    answers = answer(model, [{"x": -2}, {"x": 2.5}])
    assert [(type(row["y"]), row["y"]) for row in answers] == [(type(c), c) for c in classes]


def test_probabilities_kept_keys_and_reasons_can_be_asked_for(model, client):
    rows = [{"id": "007", **ROW}, {"id": 2**70, "size": -1.5, "colour": None}]
    answers = client.predict(rows, "keep=id,colour&with_probabilities=true&reasons=2")
    assert [(a.pop("id"), a.pop("colour")) for a in answers] == [("007", "red"), (2**70, None)]
    assert_same(answers, model.predict(rows, with_probabilities=True, reasons=2))


def test_half_an_emoji_has_a_reason(client):
    [found] = client.predict([{"size": 1, "colour": "red \ud83d"}], "reasons=2")
    assert "colour = red ? (" in found["reason_1"] + found["reason_2"]


def test_flags_are_the_defaults_of_the_parameters(model):
    with serving(model, with_probabilities=True, keep=["id"]) as client:
        assert len(client.predict([{**ROW, "id": 1}])[0]) == 5
        assert len(client.predict([{**ROW, "id": 1}], "with_probabilities=false")[0]) == 2
        assert list(client.predict([ROW], "keep=&with_probabilities=0")[0]) == ["kind"]


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("missing=red", "'missing' is no parameter"),
        ("reasons=-1", "'reasons' is wrong"),
        ("reasons=101", "'reasons' is wrong"),
        ("threshold=nan", "'threshold' is wrong"),
        ("threshold=0.5", "two classes"),
        ("keep=kind", "'kind' of its own"),
    ],
)
def test_a_wrong_parameter_is_not_blamed_on_a_row(client, query, named):
    refusal = client.predict([{**ROW, "kind": 1}] * 2, query, expect=422)
    assert list(refusal) == ["detail"]
    assert named in refusal["detail"]


@pytest.mark.parametrize(
    ("row", "column"),
    [
        ('{"colour": "red"}', "size"),
        ('{"size": "large", "colour": "red"}', "size"),
        ('{"size": "big \\ud83d", "colour": "red"}', "size"),
        ('{"size": [1], "colour": "red"}', "size"),
        ('{"size": 1, "colour": {"name": "red"}}', "colour"),
        ('{"size": NaN, "colour": "red"}', "size"),
        ('{"size": 1, "colour": -Infinity}', "colour"),
        ('{"size": 1e39, "colour": "red"}', "size"),
        ('{"size": 1, "size": 2, "colour": "red"}', "size"),
        *((f'{{"size": {"9" * n}, "colour": "red"}}', "size") for n in (50, 400, 5000)),
        ("null", None),
        ('[1, "red"]', None),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_row_is_named_with_its_column(client, row, column):
    body = f"[{(json.dumps(ROW) + ',') * 502}{row},{json.dumps(ROW)}]"
    refusal = client.predict(body.encode(), expect=422)
    assert (refusal["row"], refusal.get("column")) == (503, column)
    assert refusal["detail"].startswith(f"Row 503, column '{column}': " if column else "Row 503: ")


@pytest.mark.parametrize("body", [b"", b"[{", b"\xff\x00\xfe", b"{}", b"3", b"[" * 50_000])
def test_a_body_that_is_no_list_is_refused(client, body):
    assert client.predict(body, expect=422)["detail"].startswith("The body ")


def test_no_rows_give_no_answers(client):
    assert client.predict([]) == []


def test_extra_keys_are_ignored_however_odd(client):
    odd = f'"a": NaN, "a": {"9" * 5000}, "size.0": [[{{"": 1e999}}]], "\\ud83d": 1, "SIZE": "x"'
    body = f'[{{{odd}, "missing": "red", {json.dumps(ROW)[1:]}]'.encode()
    query = "with_probabilities=true"
    assert client.predict(body, query) == client.predict([ROW], query)
    assert client.predict([{"Size ": 0.7, "colour": "red"}], query) == client.predict([ROW], query)


def test_a_request_never_names_a_file(tmp_path):
    messages_table()[["message"]].to_csv(file := tmp_path / "rows.csv", index=False)
    model = linear(messages_table()[["message", "topic"]], target="topic")
    with serving(model) as client:
        for body in (str(file), [str(file)], [[str(file)]], {"source": str(file)}):
            client.predict(body, expect=422)
        assert len(client.predict([{"message": str(file)}])) == 1


def test_a_model_without_names_takes_lists():
    X = np.random.default_rng(0).normal(size=(40, 3))
    with serving(model := linear(X, X[:, 0] > 0)) as client:
        X[1, 1] = np.nan
        rows = [list(row.values()) for row in records(pd.DataFrame(X))]
        answers = client.predict(rows, "with_probabilities=1")
        assert_same(answers, model.predict(X, with_probabilities=True))
        assert client.predict([[1, 2]], expect=422)["row"] == 1
        assert client.predict([[1, "x", 2]], expect=422)["column"] == "column 2"
        assert client.predict([[1, 2, 1e39]], expect=422)["column"] == "column 3"
        validate(json.loads(client.send("GET", "/openapi.json")[1]))


def test_nested_columns_come_as_in_training_or_flat():
    X = np.random.default_rng(0).normal(size=(40, 3))
    rows = [{"at": [a, b], "car": {"age": c}} for a, b, c in X.tolist()]
    model = linear(rows, X.sum(axis=1) > 0)
    mixed = [
        {"at": [0.5, -1], "car": {"age": 2, "other": [[]]}},
        {"at.0": 0.5, "at.1": -1, "car.age": 2},
        {"at": "[0.5, -1]", "car": None},
        {"at": "", "car": {"age": None}},
    ]
    alone = pd.concat([model.predict([row], with_probabilities=True) for row in mixed])
    with serving(model) as client:
        assert_same(client.predict(mixed, "with_probabilities=1"), alone)
        for short in ([1], "x", 3, {}):
            assert "at." in client.predict([{"at": short, "car": None}], expect=422)["column"]


CELLS = {
    "a": [None, 1, 2.5, 1.234, True, "1.234", "1,234", "1,5", "2.25", "4%", "$1", "", "NA", 2**60],
    "b": [None, 3, 0.25, "1.234", "0.125", "2,5", "1,234.5", "1.234,5", "7"],
    "day": [None, "2024-04-05", "04/05/2024", "25/03/2024", "03/25/2024", 45322, "5 May 2024"],
    "code": [None, "1.1", "1.10", 1.1, 2, "2", True, "true", "new", 2**70],
}


@pytest.fixture(scope="module", params=[".", ","])
def spelled(request, tmp_path_factory):
    """A column's seen range is wide, so that any other reading moves the probabilities."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(0, 900, (60, 2)).round(2), columns=["a", "b"])
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(300, size=60), "D")
    table["code"], table["y"] = ["1.1", "1.10", "2", "true"] * 15, random.choice(["p", "q"], 60)
    file = tmp_path_factory.mktemp("spelled") / "data.csv"
    table.to_csv(file, index=False, sep=";", decimal=request.param)
    model = linear(file, target="y", categorical="code")
    return replace(model, conventions=replace(model.conventions, date_orders={}))


@settings(max_examples=12)
@given(data=st.data())
def test_a_row_is_answered_as_it_would_be_alone(spelled, data):
    # Variants of one row, since only rows that are much alike are read together.
    cells = {name: st.sampled_from(values) for name, values in CELLS.items()}
    first = data.draw(st.fixed_dictionaries(cells))
    changes = st.sampled_from(list(cells)).flatmap(lambda n: st.fixed_dictionaries({n: cells[n]}))
    rows = [first | change for change in data.draw(st.lists(changes, min_size=3, max_size=8))]
    assert_answered_alone(spelled, rows)


@pytest.mark.parametrize(
    "changes",
    [
        [{"a": "1.234"}, {"a": "1,5"}],
        [{"a": "1.234", "b": None}, {"a": "1.234", "b": "2,5"}],
        [{"a": "1,234", "b": 3}, {"a": "1,234", "b": 0.25}],
        [{"a": "5"}, {"a": "4%"}],
        [{"day": "25/03/2024"}, {"day": "04/05/2024"}],
        [{"code": 1.1}, {"code": "1.10"}, {"code": True}],
    ],
)
def test_one_row_does_not_settle_the_spelling_of_another(spelled, changes):
    assert_answered_alone(spelled, [dict.fromkeys(CELLS) | change for change in changes])


def assert_answered_alone(model, rows):
    alone = {}
    for number, row in enumerate(rows, 1):
        try:
            alone[number] = model.predict([row], with_probabilities=True)
        except InputError:
            continue
    if len(alone) < len(rows):
        with pytest.raises(RowError) as refusal:
            answer(model, rows)
        assert refusal.value.row not in alone
        assert refusal.value.column in CELLS
    if alone:
        answers = answer(model, [rows[number - 1] for number in alone], with_probabilities=True)
        assert_same(answers, pd.concat(alone.values()))


def test_a_rows_reasons_do_not_depend_on_the_other_rows():
    model = linear(table := every_column_table(), target="topic")
    rows = records(table[:3])
    rows[0] |= {"income": 90_000, "amount": 3}
    rows[1] |= {"income": None, "message": None}
    assert answer(model, rows, reasons=12) == [answer(model, [row], reasons=12)[0] for row in rows]


def test_a_long_request_lets_others_take_turns(model, monkeypatch):
    monkeypatch.setattr("chainforest.models.serving.answers._TURN_SECONDS", -1)
    *pauses, text = Answerer(model, Options(), {}).turns(json.dumps([ROW] * 1001), Options())
    assert (pauses, len(json.loads(text))) == ([None] * 3, 1001)


def test_ordinary_rows_are_predicted_in_one_piece(model):
    table = user_table()[["size", "colour"]]
    columns = Answerer(model, Options(), {}).checker.columns
    for rows in (records(table), records(table.round(3).astype(str))):
        assert len(alike_rows(rows, columns, model.conventions)) == 1


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_large_body_is_refused_before_it_has_all_come(client, is_chunked):
    with client.connect() as connection:
        connection.putrequest("POST", "/predict")
        if is_chunked:
            connection.putheader("Transfer-Encoding", "chunked")
            connection.endheaders(b"%x\r\n%s\r\n" % (100_001, b" " * 100_001))
        else:
            connection.putheader("Content-Length", 10**12)
            connection.endheaders()
        reply = connection.getresponse()
        assert reply.status == 413
        assert "0.1 MB" in json.load(reply)["detail"]
    assert client.predict(b"[]".ljust(100_000)) == []


def test_health_answers_while_the_model_works(model, client, monkeypatch):
    has_begun, may_end, predict = threading.Event(), threading.Event(), type(model).predict

    def slowly(*arguments, **options):
        has_begun.set()
        may_end.wait(60)
        return predict(*arguments, **options)

    monkeypatch.setattr(type(model), "predict", slowly)
    with ThreadPoolExecutor(1) as other:
        answers = other.submit(client.predict, [ROW])
        assert has_begun.wait(60)
        assert client.send("GET", "/health") == (200, '{"status":"ok"}')
        assert not answers.done()
        may_end.set()
        assert len(answers.result()) == 1


def test_the_schema_has_the_models_columns_and_an_example_that_works():
    with serving(load_model(EVERY_COLUMN), keep=["id"]) as client:
        validate(schema := json.loads(text := client.send("GET", "/openapi.json")[1]))
        operation = schema["paths"]["/predict"]["post"]
        asked = operation["requestBody"]["content"]["application/json"]
        answered = operation["responses"]["200"]["content"]["application/json"]
        assert client.predict(asked["example"]) == answered["example"]
    columns = asked["schema"]["items"]["properties"]
    types = {name: columns[name]["type"][0] for name in ("income", "opened", "tags", "zip")}
    assert types == {"income": "number", "opened": "string", "tags": "array", "zip": "string"}
    assert columns["zip"]["examples"] == ["02134", "10115"]
    assert "opened (year)" not in columns
    assert "rare category" not in text


def test_the_page_needs_no_other_host_and_shows_names_as_text():
    name, category = "<img src=x>$method", "</textarea><script>1</script>"
    table = user_table().assign(**{name: [category, "z"] * 45})[["size", name, "kind"]]
    with serving(linear(table, target="kind")) as client:
        status, page = client.send("GET", "/docs")
    assert status == 200
    assert f"<td>{escape(name)}</td><td>category</td>" in page
    assert escape(category) in page
    assert (page.count("<script"), page.count("</textarea"), page.count("<img")) == (1, 1, 0)
    assert not re.search('https?:|="//', page)


def test_warnings_neither_pile_up_nor_flood_the_log(capsys):
    now, registry = [0], {}
    with running.few_warnings(lambda: now[0]):
        for number in range(1000):
            warnings.warn_explicit(f"odd {number // 2}", ReadingWarning, "f", 1, registry=registry)
        lines = capsys.readouterr().err.splitlines()
        now[0] = running.PERIOD_SECONDS
        warnings.warn("later", ReadingWarning, stacklevel=1)
    assert lines[:-1] == [f"Warning: odd {n}" for n in range(running.WARNINGS_IN_A_PERIOD)]
    assert "left out" in lines[-1]
    assert capsys.readouterr().err == "Warning: later\n"
    assert len(registry) <= 1


def test_what_keeps_it_from_starting_is_named(tmp_path, monkeypatch):
    (damaged := tmp_path / "cut.model").write_bytes(EVERY_COLUMN.read_bytes()[:2000])
    assert "is damaged" in in_process("serve", damaged, "--port", 0, expect=2).stderr
    done = in_process("serve", EVERY_COLUMN, "--port", 0, "--threshold", 2, expect=2)
    assert "from 0 to 1" in done.stderr
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        done = in_process("serve", EVERY_COLUMN, "--port", port, expect=2)
    assert f"Port {port} is in use" in done.stderr
    monkeypatch.setattr("chainforest.cli.serving.find_spec", lambda name: None)
    assert "chainforest[serve]" in in_process("serve", EVERY_COLUMN, expect=2).stderr


def test_it_listens_on_loopback_and_ends_cleanly_on_ctrl_c(monkeypatch, request):
    addresses, startup = [], uvicorn.Server.startup

    async def start_and_interrupt(server, sockets):
        await startup(server, sockets)
        addresses.append(sockets[0].getsockname())
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(uvicorn.Server, "startup", start_and_interrupt)
    monkeypatch.setattr(uvicorn.Config, "configure_logging", lambda _: None)
    for stop in (signal.SIGINT, signal.SIGTERM):
        request.addfinalizer(partial(signal.signal, stop, signal.getsignal(stop)))
    done = in_process("serve", FIXTURES / "models-3/multi-class-majority.model", "--port", 0)
    [(host, port)] = addresses
    assert (host, done.stderr) == ("127.0.0.1", "")
    assert f"http://127.0.0.1:{port}" in done.stdout
