"""Finding what moves: regions whose colours other frames do not show where depth says."""

import cv2
import numpy as np

from annotate.geometry.reprojection import land
from annotate.geometry.stereo.fusion import Surface
from annotate.geometry.stereo.views import Mask, Views, density, exposure_gain, grey, grown

# In grey levels: above noise, shading and most gloss.
MISMATCH = 24
# Mismatches count where they fill this share of a window: thin ones are just misplaced edges.
WINDOW = 15
MIN_DENSITY = 0.5
# A witness cannot see a point if its own surface there is nearer by this factor.
HIDING_FACTOR = 1.2
# What keyframes matched this confidently stands still, whatever glints on it.
SURE = 0.25


def find_movers(own: Surface, witnesses: list[Surface], views: Views, overlays: Mask) -> Mask:
    """Where one of the `witnesses` contradicts `own`, and none confirms it."""
    image = cv2.blur(views.images[own.frame], (3, 3))
    confirmed = overlays | (own.confidence > SURE)
    contradicted = np.zeros_like(confirmed)
    for witness in witnesses:
        landing = land(own.inverse_depth, views.transfer(witness.frame, own.frame))
        theirs = landing.sample(witness.inverse_depth * ~overlays, cv2.INTER_NEAREST)
        warped = cv2.blur(landing.sample(views.images[witness.frame]), (3, 3))
        warped = cv2.convertScaleAbs(warped, alpha=exposure_gain(image, warped))
        alike = grey(cv2.absdiff(warped, image)) < MISMATCH
        hidden = theirs > HIDING_FACTOR * landing.inverse_depth
        confirmed |= alike & (theirs > 0)
        contradicted |= ~alike & (theirs > 0) & ~hidden
    core = density(contradicted & ~confirmed, WINDOW) > MIN_DENSITY
    # Closing takes in the parts of a body that match by chance.
    return ~grown(~grown(core, WINDOW), WINDOW - 4)
