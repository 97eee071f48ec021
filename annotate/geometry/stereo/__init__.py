"""Dense depth and masks from frames whose cameras are known. See docs/design.md for the method."""

from annotate.geometry.stereo.interpolation import interpolate_depth
from annotate.geometry.stereo.masks import find_masks
from annotate.geometry.stereo.pipeline import DenseMaps, dense_depth, measure_depth

__all__ = ["DenseMaps", "dense_depth", "find_masks", "interpolate_depth", "measure_depth"]
