"""Textured faces as a camera sees them: sampled twice as finely as its pixels, then developed."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, Float32, UInt8

from clipset.cameras import in_pixels, projection_matrix
from clipset.room import raster
from clipset.room.atlas import bake
from clipset.room.boxes import Box, Face, Vector

Picture = tuple[UInt8[np.ndarray, "height width 3"], Float32[np.ndarray, "height width"]]
"""An anti-aliased RGB image, and the exact depth at each pixel's centre."""


class Samples(NamedTuple):
    """They lie half a pixel apart, so every odd one is a pixel's centre."""

    colour: UInt8[np.ndarray, "row column 3"]
    inverse_depth: Float32[np.ndarray, "row column"]

    def behind(self, other: "Samples") -> "Samples":
        """These, with `other` drawn over them wherever it is nearer."""
        is_hidden = other.inverse_depth > self.inverse_depth
        colour = cv2.copyTo(other.colour, is_hidden.view(np.uint8), self.colour.copy())
        return Samples(colour, np.maximum(self.inverse_depth, other.inverse_depth))

    def developed(self) -> Picture:
        inverse_depth = self.inverse_depth[1::2, 1::2]
        smooth = cv2.GaussianBlur(self.colour, (3, 3), 0)[1:, 1:]
        image = cv2.resize(smooth, inverse_depth.shape[::-1], interpolation=cv2.INTER_NEAREST)
        depth = np.zeros(inverse_depth.shape, np.float32)
        np.divide(1, inverse_depth, out=depth, where=inverse_depth > 0)
        image[depth == 0] = 0
        return image, depth


class Surfaces:
    """Faces that are painted once, lit by `lamp` and shaded by `boxes`."""

    def __init__(
        self, rng: np.random.Generator, faces: list[Face], boxes: list[Box], lamp: Vector
    ) -> None:
        self._atlas = bake(rng, faces, boxes, lamp)
        columns = np.array([(face.right, face.down, face.corner) for face in faces])
        self._world_from_face = np.zeros((len(faces), 4, 3))
        self._world_from_face[:, :3] = columns.swapaxes(1, 2)
        self._world_from_face[:, 3, 2] = 1

    def sample(
        self,
        camera_from_world: Float[np.ndarray, "*face 4 4"],
        intrinsics: Float[np.ndarray, "3 3"],
        height: int,
        width: int,
    ) -> Samples:
        """A camera for each face shows the faces moved."""
        doubled = in_pixels(intrinsics, 2 * height, 2 * width)
        sample_from_face = projection_matrix(camera_from_world, doubled) @ self._world_from_face
        return Samples(*raster.draw(sample_from_face, self._atlas, 2 * height + 1, 2 * width + 1))
