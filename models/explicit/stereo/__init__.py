"""Depth from the reference and the context alone. docs/guides/generate.md says why."""

from models.explicit.stereo.batches import count_walls, with_depth_from_views, with_given_depth
from models.explicit.stereo.depth import measure_views

__all__ = ["count_walls", "measure_views", "with_depth_from_views", "with_given_depth"]
