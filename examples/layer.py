"""A layer of your own: which pixels of every frame are dark.

c2v layer DATASET examples.layer:darkness
c2v curate DATASET bright --where "darkness.share < 0.2"
"""

from typing import Any

import annotate
from clipset import Clip


def find_dark_pixels(clip: Clip) -> dict[str, Any]:
    is_dark = clip.frames().max(axis=-1) < 40
    return {"mask": is_dark, "by_frame": is_dark.mean(axis=(1, 2)), "share": is_dark.mean()}


darkness = annotate.Layer("darkness", find_dark_pixels, maps=("mask",), per_frame=("by_frame",))
