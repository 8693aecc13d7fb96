"""Encodings, on the files where a detector has least to go by."""

import random

import pytest

from chainforest.data import load_dataset
from chainforest.data.formats.text_file import open_text

WESTERN, ANY = "éèüößñçÅøÃ€°µ±½’–", "котпёс猫犬あい한😀"
ROWS = "x,k\n" + "1,a\n2,b\n" * 20


def short_table(rng, letters):
    def word():
        return "".join(rng.choice(letters if rng.random() < 0.1 else "abcxyzKQ01") for _ in "word")

    delimiter, line_end = rng.choice(",;\t"), rng.choice(["\n", "\r\n", "\r"])
    rows = (delimiter.join(word() for _ in range(2)) for _ in range(rng.randint(2, 5)))
    return line_end.join(rows) + rng.choice(["", line_end])


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_a_short_table_with_few_accents(write, encoding):
    rng = random.Random(encoding)
    for _ in range(60):
        text = short_table(rng, WESTERN if encoding == "cp1252" else rng.choice([WESTERN, ANY]))
        file = open_text(write(text.encode(encoding)), None)
        assert "".join(file.lines()) == text
        assert bool(file.warnings) == (encoding == "cp1252" and not text.isascii())


@pytest.mark.parametrize("line_end", ["\n", "\r"])
@pytest.mark.parametrize("size", range(8, 14))
def test_a_block_never_ends_inside_a_letter(write, monkeypatch, line_end, size):
    monkeypatch.setattr("chainforest.data.formats.text_file._BLOCK_BYTES", size)
    text = ROWS.replace("a", "猫é😀").replace("\n", line_end)
    assert "".join(open_text(write(text), None).lines()) == text


def test_the_first_letter_beyond_ascii_decides_however_late(write, monkeypatch, refusal):
    monkeypatch.setattr("chainforest.data.formats.text_file._BLOCK_BYTES", 16)
    assert load_dataset(write(ROWS.encode() + b"3,\xe8\n")).labels == ("a", "b", "è")
    assert "line 42: this is not cp1252" in refusal(write(ROWS.encode() + b"3,\x81\n"))
    start = ROWS.replace("a", "é").encode()
    assert "line 42: this is not utf-8" in refusal(write(start + b"3,\xe8\n"))
    assert "line 42: this is not utf-8" in refusal(write(start + b"3,\xe8\n"), encoding="utf-8")


@pytest.mark.parametrize("text", ["€,k\n1,a\n", "x,k\ncharset=cp1252,é\n"])
def test_valid_utf_8_is_never_read_as_another_encoding(write, text):
    assert open_text(write(text), None).head == text


def test_a_mark_wins_over_the_named_encoding(write):
    path = write(ROWS.replace("a", "кот").encode("utf-16"))
    assert load_dataset(path, encoding="cp1251").labels == ("b", "кот")


def test_padding_with_zeros_is_not_utf_16(write):
    content = "measurement,species of animal\0\n1.25000000000000000000,catfish\0\n"
    assert open_text(write(content), None).head == content
