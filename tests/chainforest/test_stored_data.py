from dataclasses import replace

import numpy as np

from chainforest.data import load_dataset
from chainforest.running.storage.datasets import store_dataset, stored_dataset
from reports.store.folder import RunFolder

DATA = load_dataset([[1], [2], [3], [4]], ["a", "b", "a", "b"])
CODES = np.array([0, 1, 1, 2])


def test_times_change_the_fingerprint_and_doubts_do_not():
    assert replace(DATA, doubts=("x copies the target.",)).fingerprint == DATA.fingerprint
    changes = [{}, {"times": CODES}, {"times": CODES[::-1]}, {"groups": CODES}]
    assert len({replace(DATA, **change).fingerprint for change in changes}) == len(changes)


def test_times_come_back_from_the_run_folder(tmp_path):
    data = replace(DATA, times=CODES)
    store_dataset(folder := RunFolder(tmp_path), data)
    copy = stored_dataset(folder, data.name, data.fingerprint)
    assert copy.times.tolist() == CODES.tolist()
    assert copy.fingerprint == data.fingerprint
