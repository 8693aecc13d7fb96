"""Damaged files either load or give one InputError; nothing else may escape."""

import random

import numpy as np
import pytest

from chainforest.data import Encoder, load_dataset
from chainforest.errors import InputError

HEADER = (
    "@relation 'r: -C -1'\n@attribute a real\n@attribute 'b c' {x,'y z'}\n@attribute s string\n"
)
SAMPLES = {
    "dense.arff": HEADER + "@attribute k {0,1}\n@data\n1.5,x,t,0\n?,'y z','u v',1\n",
    "sparse.arff": HEADER + "@attribute k {0,1}\n@data\n{0 1.5,3 1}\n{1 'y z',2 t}\n{}\n",
    "commas.csv": 'a,b,k\n1.5,"x, y",cat\n2,z,dog\n,z,cat\n',
    "semicolons.csv": "Title\r\n\r\na;b;k\r\n1,5;x;cat\r\n2;z;dog\r\n3;;dog\r\n",
}
PIECES = [*(bytes([byte]) for byte in b"\"',;\t\n\r {}%\\?@-.09e#\x00\xff\x0b"), b"\xc2\xa0", b""]


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(content) + 1)
        content[start : start + rng.choice([0, 0, 1, 1, 6])] = rng.choice(PIECES)
    return bytes(content)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SAMPLES)
def test_damage_never_gives_a_traceback(write, name):
    content = SAMPLES[name].encode()
    rng = random.Random(name)
    cases = [content[:end] for end in range(len(content))]
    cases += [damaged(content, rng) for _ in range(120)]
    messages = []
    for case in cases:
        try:
            data = load_dataset(write(case, name))
        except InputError as error:
            messages.append(str(error))
            continue
        assert data.X.shape == (len(data.y), len(data.features)), case
        assert np.isfinite(Encoder(data.features).fit(data.X).transform(data.X).sum()), case
    assert 0 < len(messages) < len(cases)
    assert all(name in message and "\n" not in message for message in messages)
