"""Passes over a (rows, labels) matrix in bounded memory."""

from collections.abc import Iterator

CELLS = 2**19


def row_blocks(shape: tuple[int, ...], cells: int | None = None) -> Iterator[slice]:
    """Slices of the rows, each of about `cells` cells, by default `CELLS`."""
    rows, width = shape
    step = max(1, (cells or CELLS) // max(1, width))
    return (slice(start, start + step) for start in range(0, rows, step))
