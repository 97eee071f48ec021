"""The unit in which a clip is trained on, by our loader and in exports for other trainers."""

from clipset.coverage import TYPICAL_MEDIAN_DEPTH
from clipset.errors import InputError
from clipset.store.clip import Clip


def training_scale(clip: Clip, uses_reference: bool) -> float:
    """The factor for its stored lengths. One without a reference scale gets a typical depth."""
    stored = clip.scores.get("median_depth", 0.0)
    return training_median_depth(clip) / stored if stored > 0 and not uses_reference else 1.0


def metric_scale(clip: Clip, uses_reference: bool) -> float:
    """The factor that turns the lengths of its cameras, or of its reference's, into metres."""
    if (factor := clip.metres_per_unit) is None:
        raise InputError(
            f"clip {clip.id} has no metres: find them with `c2v layer DATASET metres --model ID`, "
            'or leave it out with `c2v curate --where "metres_per_unit IS NOT NULL"`'
        )
    if uses_reference and clip.scale_source != "reference":
        raise InputError(f"clip {clip.id} has metres, but its reference cameras have another unit")
    return factor


def has_usable_reference(clip: Clip, in_metres: bool) -> bool:
    """Its metres are those of its stored lengths, which the reference may not share."""
    has_reference = clip.reference_camera_from_world is not None
    return has_reference and (not in_metres or clip.scale_source == "reference")


def training_median_depth(clip: Clip) -> float:
    stored = clip.scores.get("median_depth", 0.0)
    return stored if clip.scale_source != "none" and stored > 0 else TYPICAL_MEDIAN_DEPTH
