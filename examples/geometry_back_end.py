"""A geometry back end of your own: depth from optical flow, for clips whose cameras are known.

c2v annotate INPUT DATASET --geometry examples.geometry_back_end:load --poses reference
"""

from collections.abc import Callable

import cv2
import numpy as np
from numpy import ndarray

import annotate
from clipset.cameras import invert, pixel_centres

GAP = 4  # Each frame is matched with the one so many frames away.


def load() -> Callable[..., annotate.Geometry]:
    matcher = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)

    def network(
        frames: ndarray, intrinsics: ndarray, camera_from_world: ndarray | None
    ) -> annotate.Geometry:
        if camera_from_world is None:
            raise annotate.GeometryError("this back end needs --poses reference")
        count, height, width = frames.shape[:3]
        greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
        pixels = np.dstack([pixel_centres(height, width), np.ones((height, width))])
        depth, parallax = np.zeros((2, count, height, width))
        for own in range(count):
            other = own + GAP if own + GAP < count else max(0, own - GAP)
            flow = matcher.calc(greys[own], greys[other], None) / (width, height)  # type: ignore
            seen = pixels + np.dstack([flow, np.zeros((height, width))])
            other_from_own = camera_from_world[other] @ invert(camera_from_world[own])
            turn, shift = np.split(intrinsics[other] @ other_from_own[:3], [3], axis=1)
            # `seen` is parallel to depth * turned ray + shift, so their cross product is zero.
            slope = np.cross(seen, pixels @ (turn @ np.linalg.inv(intrinsics[own])).T)
            parallax[own] = np.linalg.norm(slope, axis=-1) + 1e-9
            depth[own] = -(slope * np.cross(seen, shift[:, 0])).sum(-1) / parallax[own] ** 2
        return annotate.Geometry(camera_from_world, intrinsics, depth.clip(0), parallax)

    return network
