"""Finding what moves: regions that other frames do not show where their depth says."""

import cv2
import numpy as np

from annotate.geometry.reprojection import Map, land
from annotate.geometry.stereo.fusion import Surface
from annotate.geometry.stereo.views import Image, Mask, Views, density, exposure_gain, grey, grown

# A difference of colour, in levels, above noise, shading and most gloss.
COLOUR_MISMATCH = 24
# Textures differ if their difference holds this share of their summed contrast, plus some noise.
TEXTURE_MISMATCH = 0.6
TEXTURE_NOISE = 1.0
# Mismatches count where they fill this share of a window: thin ones are just misplaced edges.
WINDOW = 15
MIN_DENSITY = 0.5
# A witness cannot see a point if its own surface there is nearer by this factor.
HIDING_FACTOR = 1.2
# What keyframes matched this confidently stands still, whatever glints on it.
SURE = 0.3
# A piece cut off by relative steps this large moves as a whole if this much of it is suspect.
DEPTH_EDGE = 0.15
BODY_SHARE = 0.2


def find_movers(own: Surface, sides: list[list[Surface]], views: Views, overlays: Mask) -> Mask:
    """Where earlier or later witnesses contradict `own`, and neither side confirms it."""
    own_image = views.images[own.frame]
    # At half size, noise and small errors of the cameras do not show.
    image = cv2.pyrDown(own_image)
    confirmed = _halved(overlays | (own.confidence > SURE))
    contradicted = np.zeros_like(confirmed)
    for witnesses in sides:
        agrees, objects = np.zeros((2, *confirmed.shape), bool)
        for witness in witnesses:
            landing = land(own.inverse_depth, views.transfer(witness.frame, own.frame))
            theirs = landing.sample(witness.inverse_depth * ~overlays, cv2.INTER_NEAREST)
            blind = (theirs == 0) | (theirs > HIDING_FACTOR * landing.inverse_depth)
            warped = landing.sample(views.images[witness.frame])
            warped = cv2.convertScaleAbs(warped, alpha=exposure_gain(own_image, warped))
            # What the witness cannot see must not blur into what it can.
            cv2.copyTo(own_image, grown(blind, 1).view(np.uint8), warped)
            sees, differs = ~_halved(blind), _differs(image, cv2.pyrDown(warped))
            agrees |= sees & ~differs
            objects |= sees & differs
        confirmed |= agrees & ~objects
        contradicted |= objects
    suspect = cv2.resize((contradicted & ~confirmed).view(np.uint8), overlays.shape[::-1]).view(
        bool
    )
    core = density(suspect, WINDOW) > MIN_DENSITY
    # Closing takes in the parts of a body that match by chance.
    moving = ~grown(~grown(core, WINDOW), WINDOW - 4)
    return moving | _floating_bodies(own.inverse_depth, suspect) if core.any() else moving


def _floating_bodies(inverse_depth: Map, suspect: Mask) -> Mask:
    """Suspect pieces that hang in the air: a mover's outline can match well at a false depth."""
    gradient = cv2.morphologyEx(inverse_depth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    joined = gradient < DEPTH_EDGE * inverse_depth
    count, pieces = cv2.connectedComponents(joined.view(np.uint8), connectivity=4)
    moves = np.bincount(pieces[suspect], minlength=count) > BODY_SHARE * np.bincount(pieces.ravel())
    moves[0] = False
    return grown(moves[np.asarray(pieces)], 2)


def _differs(own: Image, warped: Image) -> Mask:
    ours, theirs = (
        cv2.subtract(image, cv2.blur(image, (7, 7)), dtype=cv2.CV_32F) for image in (own, warped)
    )
    excess = np.abs(ours - theirs) - TEXTURE_MISMATCH * (np.abs(ours) + np.abs(theirs))
    other_texture = cv2.blur(grey(excess), (5, 5)) > TEXTURE_NOISE
    return other_texture | (grey(cv2.absdiff(own, warped)) > COLOUR_MISMATCH)


def _halved(mask: Mask) -> Mask:
    return np.ascontiguousarray(mask[::2, ::2])
