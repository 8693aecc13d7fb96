from chainforest.running.execute import progress


def test_the_estimate_is_marked_as_a_guess_until_every_method_has_been_timed(capsys, monkeypatch):
    monkeypatch.setattr(progress, "ESTIMATE_SECONDS", 0)
    quick, slow = ("data", "quick"), ("data", "slow")
    with progress.Progress(
        {"a": quick, "b": slow, "c": slow}, workers=lambda: 1, quiet=False
    ) as shown:
        shown.advance("a", "first", seconds=1)
        shown.advance("b", "second", seconds=60)
    assert capsys.readouterr().err.splitlines() == [
        "[1/3, probably over 0:00:02 left] first",
        "[2/3, about 0:01:00 left] second",
    ]
