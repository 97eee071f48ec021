"""The final cameras of a clip, and each chunk's share of them."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from jaxtyping import Bool, Float

from annotate.geometry.bundle.adjust import typical_distance
from annotate.geometry.bundle.model import CameraSet
from annotate.geometry.bundle.uncertainty import uncertainty_flags
from annotate.geometry.interface import Anchors
from annotate.geometry.lens import Lens
from annotate.geometry.tracking.table import Tracks


@dataclass(frozen=True)
class ChunkSolution:
    camera_from_world: Float[np.ndarray, "frame 4 4"]
    intrinsics: Float[np.ndarray, "frame 3 3"]
    anchors: Anchors | None
    """None where a network's depth is to stay unrefined; empty without parallax."""
    depth_scale: float
    """Brings the back end's depth to the final scale."""
    has_parallax: bool
    lens: Lens | None

    def undistort(self, images: np.ndarray, nearest: bool = False) -> np.ndarray:
        """The frames or depth maps that `intrinsics` describe."""
        return self.lens.undistort(images, nearest) if self.lens else images


@dataclass(frozen=True)
class Solution:
    camera_from_world: Float[np.ndarray, "frame 4 4"]
    intrinsics: Float[np.ndarray, "frame 3 3"]
    """Of the undistorted frames."""
    chunks: list[range]
    depth_scales: Float[np.ndarray, "chunk"]
    """What each chunk's depth must be multiplied by; 0 where that is not known."""
    chunk_has_parallax: Bool[np.ndarray, "chunk"]
    lens: Lens | None = None
    anchors: list[Anchors] | None = None
    scale_source: Literal["reference", "none"] = "none"
    scores: dict[str, float] = field(default_factory=dict)

    @property
    def has_parallax(self) -> bool:
        return bool(self.chunk_has_parallax.any())

    @property
    def flags(self) -> tuple[str, ...]:
        focal = self.intrinsics[:, 0, 0]
        applies = {
            "no_parallax": not self.has_parallax,
            "partial_parallax": self.has_parallax and not self.chunk_has_parallax.all(),
            "undistorted": self.lens and self.lens.needs_rectifying,
            "rolling_shutter": self.lens and any(self.lens.readout),
            "varying_focal": focal.max() > 1.01 * focal.min(),
            **uncertainty_flags(self.scores),
        }
        return tuple(flag for flag, is_set in applies.items() if is_set)

    def views(self, key_tracks: Tracks, keyframes: np.ndarray) -> tuple[CameraSet, float]:
        """The cameras in the form that adjustment needs, and the length that is its unit."""
        views = CameraSet.of(self.camera_from_world, self.intrinsics, key_tracks.size)
        if self.lens:
            views = replace(views, focal=views.focal / self.lens.magnification, lens=self.lens)
        unit = typical_distance(views[keyframes], key_tracks)
        return views.scaled(1 / unit), unit

    def for_chunk(self, index: int) -> ChunkSolution:
        frames, has_parallax = self.chunks[index], bool(self.chunk_has_parallax[index])
        return ChunkSolution(
            self.camera_from_world[frames],
            self.intrinsics[frames],
            (self.anchors[index] if has_parallax else Anchors.none()) if self.anchors else None,
            float(self.depth_scales[index]),
            has_parallax,
            self.lens,
        )
