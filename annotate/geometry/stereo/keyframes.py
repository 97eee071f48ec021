"""The depth of a chunk's keyframes: searched for at a coarse size, then refined at the full one."""

from annotate.geometry.stereo.masks import Labeller
from annotate.geometry.stereo.matching import Matcher
from annotate.geometry.stereo.sky import find_sky
from annotate.geometry.threads import map_in_threads
from clipset.stereo.fusion import Surface, fuse, verify
from clipset.stereo.keyframe import Keyframe
from clipset.stereo.planes import complete
from clipset.stereo.refinement import refine
from clipset.stereo.reprojection import PosedImages
from clipset.stereo.sweep import sweep
from clipset.stereo.tidy import despeckle, trim_outlines
from clipset.support.image_ops import Mask

# Keyframes are compared with this many others on each side.
NEIGHBOURS = 2


def keyframe_surfaces(
    views: PosedImages, labeller: Labeller, keyframes: list[Keyframe]
) -> list[Surface]:
    def refined(surface: Surface, keyframe: Keyframe) -> Surface:
        trimmed = trim_outlines(surface.resized(views), views.images[keyframe.frame])
        return refine(trimmed, keyframe, views, labeller.overlays)

    coarse = _search(labeller.coarse, keyframes, labeller.hidden)
    return _fused(map_in_threads(refined, coarse, keyframes), views)


def _search(views: PosedImages, keyframes: list[Keyframe], overlays: Mask) -> list[Surface]:
    matchers = map_in_threads(lambda keyframe: Matcher(views, keyframe, overlays), keyframes)
    swept = map_in_threads(sweep, matchers)

    def whole(index: int, keyframe: Keyframe) -> Surface:
        measured = verify(swept[index], _around(swept, index), views)
        surface = complete(measured, swept[index], matchers[index])
        sky = find_sky(surface.inverse_depth, swept[index].inverse_depth, keyframe, views, overlays)
        return surface.with_sky(sky)

    completed = map_in_threads(whole, range(len(keyframes)), keyframes)
    return [despeckle(surface) for surface in _fused(completed, views)]


def _fused(surfaces: list[Surface], views: PosedImages) -> list[Surface]:
    indices = range(len(surfaces))
    return map_in_threads(lambda at: fuse(surfaces[at], _around(surfaces, at), views), indices)


def _around(surfaces: list[Surface], index: int) -> list[Surface]:
    return surfaces[max(0, index - NEIGHBOURS) : index] + surfaces[index + 1 :][:NEIGHBOURS]
