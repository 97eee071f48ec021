"""One furnished room, ready to be photographed."""

import numpy as np
from jaxtyping import Float, Float32, UInt8

from clipset.room import layout
from clipset.room.furniture import Decor
from clipset.room.surfaces import Surfaces


class Room:
    """A seed always gives the same room, whose `size` is its extent in x, y and z in metres."""

    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.size = rng.uniform((5.0, 4.4, 2.5), (7.5, 6.0, 3.0))
        decor = Decor(rng)
        self._boxes = layout.furnish(decor, self.size)
        faces = layout.shell(decor, self.size) + [f for box in self._boxes for f in box.faces()]
        self.surfaces = Surfaces(rng, faces, self._boxes, lamp=self.size * (0, 0, 0.7))

    def clearance(self, points: Float[np.ndarray, "*batch 3"]) -> Float[np.ndarray, "*batch"]:
        """Returns the metres to the nearest surface: 0 inside furniture and outside the room."""
        to_shell = (self.size / 2 - np.abs(points - self.size * (0, 0, 0.5))).min(axis=-1)
        return np.min([to_shell.clip(0), *(box.distance(points) for box in self._boxes)], axis=0)

    def render(
        self,
        camera_from_world: Float[np.ndarray, "4 4"],
        intrinsics: Float[np.ndarray, "3 3"],
        height: int,
        width: int,
    ) -> tuple[UInt8[np.ndarray, "height width 3"], Float32[np.ndarray, "height width"]]:
        """Renders an anti-aliased RGB image, and the exact depth at each pixel's centre.

        The camera has OpenCV axes, and its intrinsics are divided by width and height. Depth is in
        metres along the optical axis, and 0 where nothing is seen.
        """
        return self.surfaces.sample(camera_from_world, intrinsics, height, width).developed()
