import hashlib
import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from chainforest.data import (
    Feature,
    ReadingWarning,
    TextFeature,
    limits,
    load_dataset,
    read_features,
    read_rows,
)

ROWS = 60


def phrases(words, length, between=" "):
    orders = itertools.permutations(words.split(), length)
    return [between.join(order) for order in itertools.islice(orders, ROWS)]


def frame(cells):
    return pd.DataFrame({"note": cells, "plan": ["a", "b"] * (len(cells) // 2)})


COMMENTS = phrases("my card was blocked again today", 5)
TEXTS = {
    "comments": COMMENTS,
    "titles": phrases("Red Night Iron Garden Last River Cold Star King", 2),
    "a few sentences": COMMENTS[:6],
    "mostly a default": COMMENTS[:24] + ["No comment"] * 36,
    "many that repeat": [f"{a} {b}" for a in COMMENTS for b in ("now", "here")] * 5,
    "with numbers among them": [*COMMENTS[:50], *map(str, range(10))],
    "russian": phrases("моя карта снова не работает", 4),
    "arabic": phrases("بطاقتي لا تعمل اليوم أبدا", 3),
    "hindi": phrases("मेरा कार्ड काम नहीं करता", 3),
    "korean": phrases("카드가 오늘 다시 안 됩니다", 3),
    "chinese": phrases("银行 卡片 今天 无法 使用", 3, ""),
    "japanese": phrases("カードが 今日は また 使えません 困った", 3, ""),
    "thai": phrases("บัตรของฉัน ใช้งาน ไม่ได้ วันนี้ อีกแล้ว", 3, ""),
}
NOT_TEXTS = {
    "hashes": [hashlib.sha256(bytes(i)).hexdigest() for i in range(ROWS)],
    "codes": [f"AB-{i:04}" for i in range(ROWS)],
    "plates": [f"{'ABCDE'[i % 5]}X {i:03} {'KLM'[i % 3]}Z" for i in range(ROWS)],
    "numbered": [f"Order number {i}" for i in range(ROWS)],
    "numbered in chinese": [f"订单编号{i}" for i in range(ROWS)],
    "bytes": [bytes([170 + i, 171, 255 - i]).hex(" ") for i in range(ROWS)],
    "addresses": [f"{name}@example.org" for name in phrases("ann bo cy di ed", 3, ".")],
    "a few long phrases": COMMENTS[:4] * 15,
    "thirty repeated phrases": COMMENTS[:30] * 4,
    "cities": ["北京市", "上海市", "乌鲁木齐市", "呼和浩特市"] * 15,
}


@pytest.mark.parametrize("name", TEXTS)
def test_phrases_are_text_in_any_script(name):
    data = load_dataset(frame(TEXTS[name]), target="plan")
    [feature] = data.features
    assert isinstance(feature, TextFeature)
    assert [feature.categories[int(place)] for place in data.X[:, 0]] == TEXTS[name]
    assert not any("'note'" in warning for warning in data.warnings)


@pytest.mark.parametrize("name", NOT_TEXTS)
def test_identifiers_and_repeated_phrases_are_categories(name):
    [feature] = load_dataset(frame(NOT_TEXTS[name]), target="plan").features
    assert type(feature) is Feature
    assert set(feature.categories) == set(NOT_TEXTS[name])


@pytest.mark.parametrize("kind", ["frame", "category", "csv", "jsonl", "xlsx", "parquet", "arff"])
def test_texts_stay_unaltered_in_every_format(tmp_path, kind):
    texts = ["None", "NA", 'Two  spaces, a "quote"\nand Ｗｉｄｅ', "1.0", *COMMENTS[:55]]
    table, path = frame([*texts, None]), tmp_path / f"table.{kind}"
    if kind == "arff":
        cells = [*map(repr, texts), "?"]
        rows = "\n".join(
            f"{{0 {cell},1 {plan}}}" for cell, plan in zip(cells, table.plan, strict=True)
        )
        header = "@relation r\n@attribute note string\n@attribute plan {a,b}\n@data\n"
        path.write_text(header + rows, encoding="utf-8")
    elif kind == "jsonl":
        table.to_json(path, orient="records", lines=True)
    elif kind in ("frame", "category"):
        path = table.astype({"note": "category"}) if kind == "category" else table
    else:
        getattr(table, f"to_{kind.replace('xlsx', 'excel')}")(path, index=False)
    data = load_dataset(path, target="plan")
    assert isinstance(data.features[0], TextFeature)
    assert data.features[0].categories == tuple(texts)
    assert_array_equal(sparse.csr_array(data.X).toarray()[:, 0], [*range(59), np.nan])


def test_goemotions_and_banking(shared_data):
    folder = shared_data / "goemotions"
    roles = {"header_row": 0, "labels": "column 2", "drop": "column 3"}
    data = load_dataset(folder / "train.tsv", test=folder / "test.tsv", **roles)
    assert (data.X.shape, data.train_rows, len(data.labels)) == ((48_837, 1), 43_410, 28)
    assert 'Three words, no subtlety. "Dude. Stop. Seriously." ' in data.features[0].categories
    banking = load_dataset(shared_data / "nlupp" / "banking.csv", labels="intents", drop="fold")
    assert (banking.X.shape, len(banking.labels)) == ((2071, 1), 48)
    assert data.has_text
    assert banking.has_text


def test_test_rows_add_their_texts_without_a_warning():
    test = frame([COMMENTS[0], "all new words"])
    data = load_dataset(frame(COMMENTS), test=test, target="plan")
    assert data.features[0].categories == (*COMMENTS, "all new words")
    assert isinstance(data.features[0], TextFeature)
    assert data.X[ROWS:, 0].tolist() == [0, ROWS]
    assert not any("categor" in warning for warning in data.warnings)


def test_new_rows_come_with_their_texts(write, assert_cells):
    path = write("id,note\n1,None\n2,\n3,007\n4,known\n")
    known = [TextFeature("note", ("known",))]
    X, [feature] = read_rows(path, known)
    assert_cells(X, [[1], [np.nan], [2], [0]])
    assert isinstance(feature, TextFeature)
    assert feature.categories == ("known", "None", "007")
    with pytest.warns(ReadingWarning, match="read_rows keeps them"):
        assert_cells(read_features(path, known), [[np.nan], [np.nan], [np.nan], [0]])


def test_the_fingerprint_tells_text_from_category():
    data = load_dataset(frame(COMMENTS), target="plan")
    assert replace(data, features=(Feature(*data.features[0]),)).fingerprint != data.fingerprint


def test_a_cell_past_the_limit_is_refused(refusal):
    cells = ["é" * limits.MAX_CELL_CHARACTERS, *COMMENTS[1:]]
    assert load_dataset(frame(cells), target="plan").X.shape == (ROWS, 1)
    cells[2] = cells[0] + "s"
    assert "row 3, column 'note': the cell has 1,000,001 characters" in refusal(frame(cells))
