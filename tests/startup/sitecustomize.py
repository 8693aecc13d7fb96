"""Runs first in each Python that the tests start. Most do little more than import libraries."""

import atexit
import gc
import os

# Collections, in the imports and at the exit, take a quarter of their time and free nothing.
gc.set_threshold(50_000, 20, 1000)
atexit.register(gc.freeze)

# No test cuts the power. A run writes dozens of files, and each would wait for the disk twice: to
# reach it, and to be deleted from it.
os.fsync = lambda descriptor: None
