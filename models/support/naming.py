"""Clips, as messages name them."""

from collections.abc import Sequence

from clipset.support.terminal import counted, listed, printable

WITHOUT_DEPTH = "Without depth, so the 3D cache is empty unless they only turn"


def clips_in_words(names: Sequence[str]) -> str:
    """Such as "2 clips (hall, tour_16)"."""
    return f"{counted(len(names), 'clip')} ({printable(listed(names))})"
