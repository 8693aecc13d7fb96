"""A digest of each training row, by which a model recognises those rows in another file.

Saved models hold the digests, so what `row_digests` gives must never change.
"""

import io
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from chainforest.data import Feature
from chainforest.data.columns.encoding.plain import text_columns
from chainforest.data.columns.encoding.raw import without_raw

TRAINED_ROWS = "trained-rows.npy"
CELLS_AT_ONCE = 2**21
_GAP = 0x7FC00000  # one of the many bit patterns of NaN


def row_digests(X: Any, features: Sequence[Feature]) -> np.ndarray:
    """64 bits for each row, the same for sparse and dense X, and wherever a text is listed."""
    X, features = without_raw(X, features)
    texts = {column: _checksums(features[column]) for column in text_columns(features)}
    digests = np.zeros(X.shape[0], np.uint64)
    step = max(CELLS_AT_ONCE * X.shape[0] // max(X.size, 1), 1)
    for start in range(0, X.shape[0], step):
        block, sums = X[start : start + step], digests[start : start + step]
        cells = sparse.coo_array(block)
        counted = (cells.data != 0) & ~np.isin(cells.col, list(texts))
        values = cells.data[counted].astype(np.float32)
        bits = np.where(np.isnan(values), _GAP, values.view(np.uint32))
        np.add.at(sums, cells.row[counted], _mixed(cells.col[counted], bits))
        for column, checksums in texts.items():
            codes = block[:, [column]]
            codes = np.nan_to_num(codes.toarray() if sparse.issparse(codes) else codes, nan=-1)
            sums += _mixed(np.full(len(sums), column), checksums[codes.ravel().astype(np.intp)])
    return digests


def _checksums(text: Feature) -> np.ndarray:
    """Of each text, and last of a blank."""
    texts = (*(text.categories or ()), "")
    return np.array([zlib.crc32(" ".join(one.split()).encode(errors="replace")) for one in texts])


def _mixed(columns: np.ndarray, bits: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser, so that sums of these collide only by chance."""
    mixed = (columns.astype(np.uint64) + 1) << 32 | bits.astype(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ mixed >> shift) * np.uint64(factor)
    return mixed ^ mixed >> 31


def digest_bytes(digests: np.ndarray) -> bytes:
    np.save(content := io.BytesIO(), np.sort(digests))
    return content.getvalue()


def read_digests(content: bytes) -> np.ndarray:
    digests = np.load(io.BytesIO(content), allow_pickle=False)
    if digests.ndim != 1 or digests.dtype != np.uint64 or not len(digests):
        raise ValueError(f"{TRAINED_ROWS} is not valid")
    return digests
