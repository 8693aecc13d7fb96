"""LIBSVM's sparse text format: `2,5 1:0.5 17:1` is a row with labels 2 and 5, and two values.

scikit-learn's reader names no line in its errors, and guesses for each file apart whether indices
count from 0, which can shift a test file by one column. Here a feature is named by its index.
"""

import re
from array import array
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
from scipy import sparse

from chainforest.data import limits
from chainforest.data.formats.binary_file import plain_name
from chainforest.data.formats.text_file import TextFile
from chainforest.data.spelling import quoted, without_zero_fraction
from chainforest.data.table import StoredOutcome, Table, line_error

_NUMBER = r"[-+]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d++)?+"
_PAIR = re.compile(rf"\d++:(?:{_NUMBER}|[-+]?+(?i:nan|inf))(?!\S)", re.ASCII)
_PAIRS = re.compile(rf"(?:{_PAIR.pattern}\s*+)*+", re.ASCII)
_LABEL = r"[^\s,:;|\[{]++"
_START = re.compile(rf"\s*+(?:({_LABEL}(?:, ?{_LABEL})*+)(?:\s++|$))?(?:qid:\d++\s*+)?", re.ASCII)
_NUMERIC_LABELS = re.compile(rf"{_NUMBER}(?:, ?{_NUMBER})*+", re.ASCII)
# The Extreme Classification Repository's first line: rows, features and labels.
_COUNTS = re.compile(r"\s*(\d{1,12}) (\d{1,12}) \d{1,12}\s*", re.ASCII)
_SUFFIXES = (".svm", ".libsvm", ".svmlight")


def looks_like_libsvm(file: TextFile) -> bool:
    name = plain_name(file.path).lower()
    if name.endswith((*_SUFFIXES, ".csv", ".tsv")):
        return name.endswith(_SUFFIXES)
    for line in file.head.splitlines()[:200]:
        text = line.partition("#")[0]
        if _COUNTS.fullmatch(text):
            continue
        labels, pairs = _split(text)
        if labels and not _NUMERIC_LABELS.fullmatch(labels):
            return False
        if pairs:
            return bool(_PAIR.match(pairs))
    return False


def read_libsvm(file: TextFile, wanted: Sequence[str] = ()) -> Table:
    """`wanted` are the training file's features, which are columns even if no row mentions them."""
    counts = _COUNTS.fullmatch(next(file.lines(), ""))
    lines: list[int] = []
    labels: list[str] = []
    ends = [0]
    numbers = array("d")
    for line, text in enumerate(file.lines(), 1):
        row_labels, pairs = _split(text.partition("#")[0])
        # A single space is how a row with neither labels nor values is written.
        if (counts and line == 1) or not (row_labels or pairs or text.rstrip("\r\n") == " "):
            continue
        _require_pairs(file, line, pairs)
        lines.append(line)
        names = (without_zero_fraction(name.strip()) for name in row_labels.split(","))
        labels.append(",".join(name.removeprefix("+") for name in names))
        ends.append(ends[-1] + pairs.count(":"))
        numbers.extend(map(float, pairs.replace(":", " ").split()))
    if not lines:
        raise line_error(file.path, 1, "the file has no rows. Export it again.")
    if counts and int(counts[1]) != len(lines):
        raise line_error(
            file.path,
            1,
            f"{counts[1]} rows are announced, but {len(lines)} follow. Copy the file again.",
        )
    indices, values = np.reshape(numbers, (-1, 2)).T
    known = [int(name) for name in (*wanted[:1], *wanted[-1:]) if re.fullmatch("[0-9]{1,7}", name)]
    bounds = [*known, 0, int(counts[2]) - 1] if counts else known
    first, last = _index_range(file, indices, bounds, np.repeat(lines, np.diff(ends)))
    matrix = sparse.csr_array(
        (values, indices.astype(np.int64) - first, ends), shape=(len(lines), last + 1 - first)
    )
    source, line_of = str(file.path), lines.__getitem__
    cells = pa.chunked_array([labels], pa.large_string())
    outcome = Table(
        source=source, names=["label"], rows=len(lines), columns=[cells], line_of=line_of
    )
    is_multi_label = counts or any("," in text or not text for text in labels)
    warnings = [*file.warnings, *_doubts(file, labels, lines, last_line=text)]
    if known and len(unknown := indices[(indices < known[0]) | (indices > known[-1])]):
        warnings.append(
            f"{file.path.name} has indices that are not among the training features, such as "
            f"{unknown[0]:.0f}. They are left out. Check that both files count from the same index."
        )
    return Table(
        source=source,
        path=file.path,
        names=list(map(str, range(first, last + 1))),
        rows=len(lines),
        matrix=matrix,
        line_of=line_of,
        outcome=StoredOutcome("label", outcome, "lists" if is_multi_label else "values"),
        warnings=warnings,
    )


def _split(text: str) -> tuple[str, str]:
    """A line's labels, and the rest."""
    start = _START.match(text)
    return (start[1] or "", text[start.end() :].strip()) if start else ("", text)


def _require_pairs(file: TextFile, line: int, pairs: str) -> None:
    if not _PAIRS.fullmatch(pairs):
        wrong = next((pair for pair in pairs.split() if not _PAIR.fullmatch(pair)), pairs)
        raise line_error(
            file.path,
            line,
            f"{quoted(wrong)} is not an index and a value, as in '2,5 1:0.5 17:1'. "
            "Mend the row, or copy the file again if it is cut short.",
        )


def _index_range(
    file: TextFile, indices: np.ndarray, bounds: list[int], lines: np.ndarray
) -> tuple[int, int]:
    """The first and the last column's index. `lines` has the line of each of `indices`."""
    last = max([indices.max(initial=-1), *bounds])
    if last < 0:
        raise line_error(
            file.path, 1, "no row has a value such as 1:0.5, so this is not a LIBSVM file."
        )
    if last > limits.MAX_LIBSVM_INDEX:
        beyond = lines[indices > limits.MAX_LIBSVM_INDEX]
        raise line_error(
            file.path,
            beyond[0] if len(beyond) else 1,
            f"an index is past the limit of {limits.MAX_LIBSVM_INDEX:,}. Number the features "
            "without gaps, or save the matrix as .npz.",
        )
    width = int(last) + 1
    cells = np.sort(lines * width + indices.astype(np.int64), kind="stable")
    if len(twice := cells[1:][np.diff(cells) == 0]):
        line, index = divmod(int(twice[0]), width)
        raise line_error(
            file.path, line, f"the row gives two values for the index {index}. Remove one."
        )
    return int(min([indices.min(initial=1), *bounds])), int(last)


def _doubts(file: TextFile, labels: list[str], lines: list[int], last_line: str) -> Iterator[str]:
    if "" in labels and any(labels) and not any("," in text for text in labels):
        yield (
            f"In {file.path.name}, line {lines[labels.index('')]} has no label, so the file was "
            "read as multi-label. If each row has one class, fill it in or remove the line."
        )
    if not last_line.endswith(("\n", "\r")):
        yield f"{file.path.name} ends without a line end. Check that it is not cut short."
