"""A program that follows the latest release's manual keeps working."""

import json

import pytest

from tests import interface
from tests.commands import ROOT


@pytest.fixture
def released():
    return json.loads((ROOT / "tests/fixtures/interface.json").read_text())


def serves_every_call(before, now):
    """Whether a function with the parameters `now` takes each call that `before` took."""

    def parsed(text):
        words = [word for word in text.split(", ") if word not in ("", "/")]
        stars = [place for place, word in enumerate(words) if word.startswith("*")]
        names = [word.rstrip("=") for word in words]
        required = {word for word in words if not word.startswith("*") and not word.endswith("=")}
        # Callers never spell the name of *args or **kwargs.
        rest = {word.count("*") for word in words if word.startswith("*") and word != "*"}
        by_name = {name for name in names if not name.startswith("*")}
        by_name -= set(text.partition("/")[0].replace("=", "").split(", ") if "/" in text else ())
        return names[: min(stars, default=None)], by_name | rest, required

    (order, taken, required), (new_order, new_taken, new_required) = parsed(before), parsed(now)
    return new_order[: len(order)] == order and taken <= new_taken and new_required <= required


def broken(before, now):
    """The flags or keys that went, and those that a user must now give."""
    gone = [old for old in before if old not in now and old.rstrip("!") not in now]
    return gone + [new for new in now if new.endswith("!") and new not in before]


@pytest.mark.parametrize(
    ("now", "serves"),
    [
        ("a, b=, *, c=, **more", True),
        ("a=, b=, d=, *, e=, c=, **rest", True),
        ("a, b=, c=, **more", True),
        ("a, *, c=, **more", False),
        ("a, d=, b=, *, c=, **more", False),
        ("a, *, b=, c=, **more", False),
        ("a, /, b=, *, c=, **more", False),
        ("a, b, *, c=, **more", False),
        ("a, b=, *, c=, d, **more", False),
        ("a, b=, *, **more", False),
        ("a, b=, *, c=", False),
    ],
)
def test_additions_to_a_signature_pass_and_losses_do_not(now, serves):
    assert serves_every_call("a, b=, *, c=, **more", now) == serves


def test_every_name_is_where_it_was_and_takes_the_same_calls(released):
    faults = []
    for name, before in released["signatures"].items():
        try:
            now = interface.parameters(interface.find(name))
        except (ImportError, AttributeError):
            faults.append(f"{name} is gone")
        else:
            if before is not None and (now is None or not serves_every_call(before, now)):
                faults.append(f"{name}({before}) became ({now})")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("part", ["methods", "choices", "sources"])
def test_every_listed_name_is_still_listed(released, part):
    assert set(released[part]) - set(getattr(interface, part)()) == set()


def test_every_command_takes_its_arguments_and_flags(released):
    commands = interface.commands()
    for name, before in released["commands"].items():
        assert broken(before["options"], commands[name]["options"]) == [], name
        # An argument's name is never typed: only the count matters.
        old, new = before["arguments"], commands[name]["arguments"]
        assert len(new) >= len(old), name
        assert "".join(new).count("!") <= "".join(old).count("!"), name


def test_experiment_files_take_every_key(released):
    before, now = released["experiment_keys"], interface.experiment_keys()
    tables = {"", *(key.rstrip("!") for key in before)}
    assert broken(before, [key for key in now if key.rpartition(".")[0] in tables]) == []


def test_a_run_gives_every_table_and_column(released, plain_executor, tmp_path):
    now = interface.columns(tmp_path)
    lost = {
        f"{name}: {column}"
        for name, columns in released["columns"].items()
        for column in columns
        if column not in now.get(name, ())
    }
    assert lost == set()
