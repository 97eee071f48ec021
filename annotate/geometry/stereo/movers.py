"""Finding what moves: regions that other frames do not show where their depth says."""

import cv2
import numpy as np

from annotate.geometry.image_ops import Image, Mask, density, dilate, exposure_gain, grey
from annotate.geometry.reprojection import FloatMap, PosedImages, reproject
from annotate.geometry.stereo.fusion import Surface
from annotate.geometry.stereo.tidy import depth_edges

# A difference of colour, in levels, above noise, shading and most gloss.
COLOUR_MISMATCH = 24
# Textures differ if their difference holds this share of their summed contrast, plus some noise.
TEXTURE_MISMATCH = 0.6
TEXTURE_NOISE = 1.0
# Mismatches count where they fill this share of a window: thin ones are just misplaced edges.
WINDOW = 7
MIN_DENSITY = 0.5
# A neighbouring frame cannot see a point if its own surface there is nearer by this factor.
OCCLUSION_FACTOR = 1.2
# What keyframes matched this confidently stands still, whatever glints on it.
STATIC_CONFIDENCE = 0.3
# A piece cut off by relative steps this large moves as a whole if this much of it is suspect.
DEPTH_EDGE = 1.2
BODY_SHARE = 0.2


def find_movers(
    own: Surface, sides: list[list[Surface]], views: PosedImages, overlays: Mask
) -> Mask:
    """Where earlier or later frames contradict `own`, and neither side confirms it."""
    own_image = views.images[own.frame]
    image = cv2.GaussianBlur(own_image, (3, 3), 0)
    confirmed = overlays | (own.confidence > STATIC_CONFIDENCE)
    contradicted = np.zeros_like(confirmed)
    for neighbours in sides:
        agrees, disagrees = np.zeros((2, *confirmed.shape), bool)
        for neighbour in neighbours:
            reprojected = reproject(own.inverse_depth, views.transfer(neighbour.frame, own.frame))
            theirs = reprojected.sample(neighbour.inverse_depth * ~overlays, cv2.INTER_NEAREST)
            occluded = (theirs == 0) | (theirs > OCCLUSION_FACTOR * reprojected.inverse_depth)
            warped = reprojected.sample(views.images[neighbour.frame])
            warped = cv2.convertScaleAbs(warped, alpha=exposure_gain(grey(own_image), grey(warped)))
            # What the neighbour cannot see must not blur into what it can.
            cv2.copyTo(own_image, occluded.view(np.uint8), warped)
            sees, differs = ~occluded, _differs(image, cv2.GaussianBlur(warped, (3, 3), 0))
            agrees |= sees & ~differs
            disagrees |= sees & differs
        confirmed |= agrees & ~disagrees
        contradicted |= disagrees
    suspect = contradicted & ~confirmed
    core = density(suspect, WINDOW) > MIN_DENSITY
    # Closing takes in the parts of a body that match by chance.
    moving = ~dilate(~dilate(core, WINDOW), WINDOW - 2)
    return moving | _floating_bodies(own.inverse_depth, suspect) if core.any() else moving


def _floating_bodies(inverse_depth: FloatMap, suspect: Mask) -> Mask:
    """Suspect pieces that hang in the air: a mover's outline can match well at a false depth."""
    joined = ~depth_edges(inverse_depth, DEPTH_EDGE)
    count, pieces = cv2.connectedComponents(joined.view(np.uint8), connectivity=4)
    moves = np.bincount(pieces[suspect], minlength=count) > BODY_SHARE * np.bincount(pieces.ravel())
    moves[0] = False
    return dilate(moves[np.asarray(pieces)], 1)


def _differs(own: Image, warped: Image) -> Mask:
    ours, theirs = (
        cv2.subtract(image, cv2.blur(image, (7, 7)), dtype=cv2.CV_32F) for image in (own, warped)
    )
    excess = np.abs(ours - theirs) - TEXTURE_MISMATCH * (np.abs(ours) + np.abs(theirs))
    other_texture = cv2.blur(grey(excess), (5, 5)) > TEXTURE_NOISE
    return other_texture | (grey(cv2.absdiff(own, warped)) > COLOUR_MISMATCH)
