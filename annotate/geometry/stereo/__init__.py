"""Dense depth from frames whose cameras are known. See docs/depth.md for the method."""

from annotate.geometry.stereo.pipeline import dense_depth

__all__ = ["dense_depth"]
