"""Posed photographs without a clock: upright, one shape after the other, and each along a path."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from clipset.errors import InputError
from clipset.formats.reading.ordering import viewing_order
from clipset.formats.reading.scene_files import stored_image
from clipset.formats.reading.upright import TURNS, turned
from clipset.formats.reading.views import SceneImages, View, Views
from clipset.store.storage.fetching import read_ahead
from clipset.video.image_files import Stored
from clipset.video.image_list import Fit, nominal_times_us
from clipset.video.image_sorting import MIN_IMAGES

# Undistorting gives each image of one camera a size of its own, within about this.
_SAME_SHAPE = 0.008


def photographs(scene: SceneImages, named: Iterable[tuple[str, View]], has_all: bool) -> Views:
    """Views by the names of their images. With `has_all`, the scene's other images count too."""
    found, missing = {}, 0
    for name, view in named:
        if image := scene.image_named(name):
            found[image] = view._replace(image=image)
        else:
            missing += 1
    files = [file for file in scene.images.values() if has_all or file in found]
    posed = [file for file in files if file in found and found[file].is_posed]
    headers = read_ahead(stored_image, posed, scene.path)
    upright = [_upright(found[file], each) for file, each in zip(posed, headers, strict=True)]
    sequences = [_along_a_path(each) for each in _by_shape(upright)]
    if len(sequences) > 1:
        sequences = [each for each in sequences if len(each) >= MIN_IMAGES]
        if not sequences:
            raise InputError(f"{scene.index}: no {MIN_IMAGES} of its images have one shape")
    used = {view.image: view for view in chain.from_iterable(sequences)}
    if list(used) != [file for file in files if file in used]:
        files = [*used, *(file for file in files if file not in used)]
    views = [used.get(file, View(file)) for file in files]
    return Views(views, nominal_times_us(range(len(views))), missing_images=missing)


def _upright(view: View, image: Stored) -> View:
    """COLMAP calibrates the pixels as they lie. Other tools turn them first, as the size shows."""
    turns = TURNS.get(image.orientation, 0)
    shape = (image.width, image.height) if turns % 2 else (image.height, image.width)
    view = view._replace(fit=Fit(turns, *shape))
    assert view.camera and view.camera.size
    width, height = view.camera.size
    is_turned_already = turns % 2 and (width > height) != (image.width > image.height)
    return view if is_turned_already else turned(view, turns)._replace(depth_turns=turns)


def _by_shape(views: list[View]) -> Iterator[list[View]]:
    """The most usual first, each with the size that most of its images have."""
    left = [(view, view.fit) for view in views if view.fit]
    while left:
        ((height, width), _), *_ = Counter(fit[1:] for _, fit in left).most_common(1)
        alike, others = [], []
        for view, fit in left:
            if abs(fit.width / fit.height * height / width - 1) < _SAME_SHAPE:
                alike.append(view._replace(fit=Fit(fit.turns, height, width)))
            else:
                others.append((view, fit))
        yield alike
        left = others


def _along_a_path(views: list[View]) -> list[View]:
    return [views[n] for n in viewing_order(np.array([view.camera_from_world for view in views]))]
