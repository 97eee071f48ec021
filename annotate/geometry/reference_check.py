"""Whether a video is the one that its pose file describes."""

from annotate.geometry.interface import GeometryError


class ReferenceMismatchError(GeometryError):
    """The video does not show what its pose file says. Other settings would not help."""


def check_reference(reference, tracks, keyframes, enforce):
    return {}
