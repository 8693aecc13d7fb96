"""What `run` and `fit` share: a budget's clock, and Ctrl-C."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

import typer

from chainforest.budget import STARTED

INTERRUPTED = 130


@contextmanager
def resumable(advice: str) -> Iterator[None]:
    """A budget counts from here, so it includes the imports. Ctrl-C prints the `advice`."""
    clock = STARTED.set(monotonic())
    try:
        yield
    except KeyboardInterrupt:
        print(f"\nInterrupted. {advice}", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    finally:
        STARTED.reset(clock)
