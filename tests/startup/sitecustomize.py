"""Runs first in each Python that the tests start. Most do little more than import libraries."""

import atexit
import gc

# Full collections, in the imports and at the exit, take a sixth of their time and free nothing.
gc.set_threshold(*gc.get_threshold()[:2], 1000)
atexit.register(gc.freeze)
