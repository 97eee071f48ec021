"""The depth of a chunk's keyframes: searched for at a coarse size, then refined at the full one."""

from annotate.geometry.image_ops import Mask
from annotate.geometry.reprojection import PosedImages
from annotate.geometry.stereo.fusion import Surface, fuse, verify
from annotate.geometry.stereo.masks import Labeller
from annotate.geometry.stereo.matching import Matcher
from annotate.geometry.stereo.planes import complete
from annotate.geometry.stereo.refinement import refine
from annotate.geometry.stereo.schedule import Keyframe
from annotate.geometry.stereo.sky import find_sky
from annotate.geometry.stereo.sweep import sweep
from annotate.geometry.stereo.tidy import despeckle, trim_outlines

# Keyframes are compared with this many others on each side.
NEIGHBOURS = 2


def keyframe_surfaces(
    views: PosedImages, labeller: Labeller, keyframes: list[Keyframe]
) -> list[Surface]:
    coarse = _search(labeller.coarse, keyframes, labeller.hidden)
    refined = []
    for surface, keyframe in zip(coarse, keyframes, strict=True):
        trimmed = trim_outlines(surface.resized(views), views.images[keyframe.frame])
        refined.append(refine(trimmed, keyframe, views, labeller.overlays))
    return _fused(refined, views)


def _search(views: PosedImages, keyframes: list[Keyframe], overlays: Mask) -> list[Surface]:
    matchers = [Matcher(views, keyframe, overlays) for keyframe in keyframes]
    swept = [sweep(matcher) for matcher in matchers]
    completed = []
    for index, keyframe in enumerate(keyframes):
        measured = verify(swept[index], _around(swept, index), views)
        surface = complete(measured, swept[index], matchers[index])
        sky = find_sky(surface.inverse_depth, swept[index].inverse_depth, keyframe, views, overlays)
        completed.append(surface.with_sky(sky))
    return [despeckle(surface) for surface in _fused(completed, views)]


def _fused(surfaces: list[Surface], views: PosedImages) -> list[Surface]:
    return [fuse(own, _around(surfaces, index), views) for index, own in enumerate(surfaces)]


def _around(surfaces: list[Surface], index: int) -> list[Surface]:
    return surfaces[max(0, index - NEIGHBOURS) : index] + surfaces[index + 1 :][:NEIGHBOURS]
