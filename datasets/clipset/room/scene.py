"""One furnished room, ready to be photographed."""

import cv2
import numpy as np
from jaxtyping import Float, Float32, UInt8

from clipset.cameras import in_pixels, projection_matrix
from clipset.room import layout, raster
from clipset.room.atlas import bake
from clipset.room.furniture import Decor


class Room:
    """A seed always gives the same room, whose `size` is its extent in x, y and z in metres."""

    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.size = rng.uniform((5.0, 4.4, 2.5), (7.5, 6.0, 3.0))
        decor = Decor(rng)
        self._boxes = layout.furnish(decor, self.size)
        faces = layout.shell(decor, self.size) + [f for box in self._boxes for f in box.faces()]
        self._atlas = bake(rng, faces, self._boxes, lamp=self.size * (0, 0, 0.7))
        columns = np.array([(face.right, face.down, face.corner) for face in faces])
        self._world_from_face = np.zeros((len(faces), 4, 3))
        self._world_from_face[:, :3] = columns.swapaxes(1, 2)
        self._world_from_face[:, 3, 2] = 1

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
        # Samples lie half a pixel apart, so every odd one is a pixel's centre.
        doubled = in_pixels(intrinsics, 2 * height, 2 * width)
        sample_from_face = projection_matrix(camera_from_world, doubled) @ self._world_from_face
        samples, inverse_depth = raster.draw(
            sample_from_face, self._atlas, 2 * height + 1, 2 * width + 1
        )
        smooth = cv2.GaussianBlur(samples, (3, 3), 0)[1:, 1:]
        image = cv2.resize(smooth, (width, height), interpolation=cv2.INTER_NEAREST)
        inverse_depth = inverse_depth[1::2, 1::2]
        depth = np.zeros((height, width), np.float32)
        np.divide(1, inverse_depth, out=depth, where=inverse_depth > 0)
        image[depth == 0] = 0
        return image, depth
