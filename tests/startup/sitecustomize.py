"""Runs first in each Python that the tests start. Most do little more than import libraries."""

import atexit
import gc

# Collections, in the imports and at the exit, take a quarter of their time and free nothing.
gc.set_threshold(50_000, 20, 1000)
atexit.register(gc.freeze)
