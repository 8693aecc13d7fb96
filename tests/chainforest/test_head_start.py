"""Ray starts early only for input that looks sound."""

from unittest.mock import Mock

import pytest

import chainforest
from chainforest.errors import InputError
from cluster.access import Access


class Started(Exception):
    pass


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Access, "start_early", Mock(side_effect=Started))
    (tmp_path / "d.csv").write_text("x,y\n" + "".join(f"{n},{n % 2}\n" for n in range(40)))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"source": "gone.csv"}, "gone.csv"),
        ({"test": "gone.csv"}, "gone.csv"),
        ({"target": "nope"}, "nope"),
        ({"out": "."}, "other than a chainforest run"),
        ({"out": "d.csv/run"}, "d.csv/run"),
    ],
)
def test_bad_input_starts_no_ray(given, message):
    with pytest.raises(InputError, match=message):
        chainforest.run(**{"source": "d.csv", "target": "y", "methods": "majority", **given})


def test_sound_input_starts_it():
    with pytest.raises(Started):
        chainforest.run("d.csv", target="y")
