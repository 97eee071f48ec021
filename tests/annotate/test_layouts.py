"""Panoramas and packed stereo are refused by name, and ordinary videos are not."""

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from annotate.planning.layouts import layout_shown
from clipset import InputError
from clipset.cameras import pinhole, pixel_centres, rigid
from clipset.formats.reading import find_sources
from clipset.room import Room, render_tour
from clipset.video import frame_times_us, frames_at
from tests.annotate.plans import plan
from tests.clipset import videos

SPHERICAL_UUID = bytes.fromhex("ffcc8263f8554a938814587a02521fdd")
SPHERICAL_TAGS = (
    "<GSpherical:Spherical>true</GSpherical:Spherical>"
    "<GSpherical:Stitched>true</GSpherical:Stitched>"
    "<GSpherical:StitchingSoftware>a test</GSpherical:StitchingSoftware>"
    "<GSpherical:ProjectionType>equirectangular</GSpherical:ProjectionType>"
)


def plans_of(video):
    (source,) = find_sources(video)
    return plan(source)


def filmed(seed):
    return Room(seed), render_tour(seed, 3, 2, 2, fps=2).camera_from_world


def panorama(room, camera, height, width):
    lon, lat = np.moveaxis((pixel_centres(height, width) - 0.5) * (2 * np.pi, np.pi), -1, 0)
    rays = np.stack([np.cos(lat) * np.sin(lon), np.sin(lat), np.cos(lat) * np.cos(lon)], axis=-1)
    turns = [(0, 0), (90, 0), (180, 0), (270, 0), (0, 90), (0, -90)]
    image = np.zeros((height, width, 3), np.uint8)
    for turn in Rotation.from_euler("yx", turns, degrees=True).as_matrix():
        face, _ = room.render(rigid(turn, np.zeros(3)) @ camera, pinhole(0.48, 0.48), 128, 128)
        local = rays @ turn.T
        at = (local[..., :2] / local[..., 2:].clip(0.1) * 0.48 + 0.5) * 128 - 0.5
        is_seen = local[..., 2] >= np.abs(local).max(axis=-1)
        image[is_seen] = cv2.remap(face, at.astype(np.float32), None, cv2.INTER_LINEAR)[is_seen]
    return image


def eyes(room, camera, axis, size):
    shifts = (rigid(np.eye(3), np.array([x, 0, 0])) for x in (0.032, -0.032))
    views = [room.render(shift @ camera, pinhole(0.7, 1.24), *size)[0] for shift in shifts]
    return np.concatenate(views, axis)


@pytest.mark.parametrize(("seed", "size"), [(0, (240, 480)), (1, (270, 480))])
def test_a_panorama_without_tags_is_refused(tmp_path, seed, size):
    room, cameras = filmed(seed)
    video = videos.write(tmp_path / "a.mp4", [panorama(room, each, *size) for each in cameras])
    with pytest.raises(InputError, match=r"a\.mp4: is a panorama"):
        plans_of(video)


@pytest.mark.parametrize(
    ("name", "axis", "size"),
    [
        ("side-by-side", 1, (180, 320)),
        ("side-by-side", 1, (270, 240)),
        ("over-under", 0, (136, 480)),
    ],
)
def test_stereo_without_tags_is_refused(tmp_path, name, axis, size):
    room, cameras = filmed(2)
    video = videos.write(tmp_path / "a.mp4", [eyes(room, each, axis, size) for each in cameras])
    with pytest.raises(InputError, match=rf"a\.mp4: is {name} stereo.*one eye"):
        plans_of(video)


def test_stereo_tags_are_believed(tmp_path):
    def tagged(mode):
        def prepare(stream):
            stream.metadata["stereo_mode"] = mode

        return videos.write(tmp_path / f"{mode}.mkv", [videos.numbered(5)] * 3, prepare=prepare)

    for mode, name in (("right_left", "side-by-side"), ("top_bottom", "over-under")):
        with pytest.raises(InputError, match=f"is {name} stereo"):
            plans_of(tagged(mode))
    assert len(plans_of(tagged("mono"))) == 1


def test_spherical_tags_are_believed(tmp_path):
    video = videos.write(tmp_path / "a.mp4", [videos.numbered(5)] * 3)
    content, body = (
        bytearray(video.read_bytes()),
        b"uuid" + SPHERICAL_UUID + SPHERICAL_TAGS.encode(),
    )
    for name in (b"moov", b"trak"):  # They follow the frames, whose offsets therefore stay.
        start = content.rindex(name) - 4
        size = int.from_bytes(content[start : start + 4])
        content[start : start + 4] = (size + 4 + len(body)).to_bytes(4)
    content[start + size : start + size] = (4 + len(body)).to_bytes(4) + body
    video.write_bytes(content)
    with pytest.raises(InputError, match="is a panorama"):
        plans_of(video)


def test_no_real_clip_is_taken_for_one_even_behind_bars_or_mirrored(shared_data):
    for video in shared_data.glob("**/clips/*/*.mp4"):
        (image,) = frames_at(video, frame_times_us(video)[:1], 320)
        barred = np.pad(image, ((8, 8), (8, 8), (0, 0)))
        for each in (image, barred, np.hstack([image, image[:, ::-1]])):
            assert layout_shown([each]) is None, video
