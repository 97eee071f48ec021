"""The unit in which a clip is trained on, by our loader and in exports for other trainers."""

from clipset.coverage import TYPICAL_MEDIAN_DEPTH
from clipset.store.clip import Clip


def training_scale(clip: Clip, uses_reference: bool) -> float:
    """The factor for its stored lengths. One without a reference scale gets a typical depth."""
    stored = clip.scores.get("median_depth", 0.0)
    return training_median_depth(clip) / stored if stored > 0 and not uses_reference else 1.0


def training_median_depth(clip: Clip) -> float:
    stored = clip.scores.get("median_depth", 0.0)
    return stored if clip.scale_source != "none" and stored > 0 else TYPICAL_MEDIAN_DEPTH
