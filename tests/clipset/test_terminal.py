from clipset.support.terminal import counted


def test_only_one_is_singular():
    texts = [counted(count, "clip") for count in (0, 1, 80_000)]
    assert texts == ["0 clips", "1 clip", "80,000 clips"]
