"""Passes over a (rows, labels) matrix in bounded memory."""

from collections.abc import Iterator

CELLS = 2**19


def row_blocks(matrix_shape: tuple[int, ...]) -> Iterator[slice]:
    rows, width = matrix_shape
    step = max(1, CELLS // max(1, width))
    return (slice(start, start + step) for start in range(0, rows, step))
