import json

import numpy as np
import pandas as pd
import pytest

from chainforest.data import limits, load_dataset, read_features

FRAME = pd.DataFrame(
    {
        "size": [np.nan, 1.5, 3.25, 4.0] * 3,
        "count": range(12, 0, -1),
        "city": ["Zoë", None, "NA", "a/b"] * 3,
        "tame": [True, False, False, True] * 3,
        "zip": ["01", "02", "x", "y"] * 3,
        "tags": [["cat", "dog"], ["dog"], [], ["it's, odd"]] * 3,
        "kind": ["1.10", "1.1", "b"] * 4,
    }
)
LAYOUTS = {
    "default.json": FRAME.to_json(),
    "named-rows.json": FRAME.rename(index="row {}".format).to_json(),
    "records.json": FRAME.to_json(orient="records", indent=2, force_ascii=False),
    "index.json": FRAME.to_json(orient="index"),
    "split.json": FRAME.to_json(orient="split"),
    "table.json": FRAME.to_json(orient="table", index=False),
    "lists.json": json.dumps(FRAME.to_dict("list")),
    "sparse.json": json.dumps([row.dropna().to_dict() for _, row in FRAME.iterrows()]),
    "lines.jsonl": FRAME.to_json(orient="records", lines=True),
    "lines.txt": "\ufeff" + FRAME.to_json(orient="records", lines=True).replace("\n", "\r\n\n"),
}


def lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("role", [{"target": "kind"}, {"labels": "tags"}])
def test_every_layout_reads_as_the_csv(write, assert_cells, name, role):
    path, csv = write(LAYOUTS[name], name), write(FRAME.to_csv(index=False))
    data = load_dataset(csv, **role)
    assert load_dataset(path, **role).fingerprint == data.fingerprint
    assert_cells(load_dataset(csv, test=path, **role).X[12:], data.X)
    assert_cells(read_features(path, data.features, data.conventions), data.X)


@pytest.mark.parametrize("suffix", [".csv.bz2", ".csv.xz", ".jsonl.gz", ".json.bz2", ".jsonl.xz"])
def test_compressions(tmp_path, write, refusal, monkeypatch, suffix):
    path = tmp_path / f"pets{suffix}"
    if "csv" in suffix:
        FRAME.to_csv(path, index=False)
    else:
        FRAME.to_json(path, orient="records", lines="jsonl" in suffix)
    data, packed = load_dataset(path), path.read_bytes()
    assert data.name == "pets"
    assert data.fingerprint == load_dataset(write(FRAME.to_csv(index=False))).fingerprint
    assert load_dataset(write(packed, "no-suffix.dat")).fingerprint == data.fingerprint
    for broken in (packed[:-20], packed[:40] + bytes(20) + packed[60:]):
        assert "cut short or damaged" in refusal(write(broken, path.name))
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", len(packed) + 1)
    assert "more than the limit" in refusal(write(packed, path.name))


def test_gaps_objects_vectors_and_mixed_types(write, assert_cells):
    path = write(
        lines(
            {"n": 1, "at": {"x": 1, "in": {"y": 2}}, "v": [0.5, 1], "tags": ["a", None, 7]},
            {"tags": "a", "n": "2.5", "at": None, "v": None},
            {"n": None, "at": {"x": 3}, "v": [2, 3], "tags": None, "late": 4},
        ),
        "rows.jsonl",
    )
    data, nan = load_dataset(path, labels="tags"), np.nan
    assert [f.name for f in data.features] == ["n", "at.x", "at.in.y", "v.0", "v.1", "late"]
    assert_cells(data.X, [[1, 1, 2, 0.5, 1, nan], [2.5] + [nan] * 5, [nan, 3, nan, 2, 3, 4]])
    assert (data.labels, data.y.tolist()) == (("7", "a"), [[1, 1], [0, 1], [0, 0]])
    assert len(load_dataset(path, labels="tags", drop="at,v").features) == 2


def test_a_last_column_of_lists_is_tags(write):
    data = load_dataset(write(FRAME.drop(columns="kind").to_json(), "pets.json"))
    assert data.labels == ("cat", "dog", "it's, odd")


def test_irregular_cells_are_named(write, refusal):
    path = write(lines({"a": "x", "k": "p"}, {"a": [{"b": 1}], "k": "q"}), "rows.jsonl")
    assert "line 2, column 'a': an object" in load_dataset(path).warnings[0]
    assert "line 2, column 'a': an object" in refusal(path, labels="a")


def test_one_record_to_predict_and_true_numbers_beside_decimal_commas(write, assert_cells):
    data = load_dataset(write("x;y;k\n1,5;2;a\n2,5;3;b\n"), decimal=",")
    for text in ('{"y": 1, "x": 1.250}', '{"x": {"0": 1.250}, "y": {"0": "1,0"}}'):
        new = write(text, "new.json")
        assert_cells(read_features(new, data.features, data.conventions), [[1.25, 1]])


def test_half_an_emoji_and_one_long_line(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 1 << 20)
    rows = [{"a": "é" * 2000, "k": "p"}, {"a": "cut \ud83d", "k": "q"}] * 100
    assert len(load_dataset(write(json.dumps(rows), "long.json")).y) == 200


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"a": 1, "k": "p"}\n\n{"a": 2, "k": ', "line 3, character 15: this is not valid JSON"),
        ('{"a": 1, "k": "p"}\n[1]', "line 2: this is not a record"),
        ("[[1, 2], [3, 4]]", "row 1: this is not a record"),
        ('{"a": 1, "k": "p"}\n{"a": 1, "a": 2}', "line 2: an object from here on has the key 'a'"),
        ('[{"a": 1, "k": "p"}, {"a": 2}]', "row 2, column 'k': the class is missing"),
        ('[{"a": 1, "k": 1}, {"a": 2, "k": 2}, {"a": true, "k": 2}]', "row 3, column 'a'"),
        ('[{"a.b": 1, "a": {"b": 2}}]', "two columns named 'a.b'"),
        ('{"a": [1, 2], "k": [1]}', "'a' has 2, 'k' has 1"),
        ('{"train": [{"a": 1}], "test": [{"a": 1}]}', "several lists of records"),
        ('{"columns": ["a", "k"], "data": [[1, 2], [3]]}', "row 2"),
        ('// exported\n[{"a": 1}]', "line 1, character 1: this is not valid JSON"),
        ("[]", "has no values"),
        ("{}", "has no values"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_refusals(write, refusal, text, expected):
    assert expected in refusal(write(text, "rows.json"))


def test_records_that_share_no_keys(write, refusal, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ABSENT_KEYS", 1000)
    assert "too few keys" in refusal(write(lines(*({f"w{n}": 1} for n in range(40))), "w.jsonl"))
