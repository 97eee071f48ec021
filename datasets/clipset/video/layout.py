"""What a video's tags say where its picture is not the view of one camera."""

import sys
from typing import Literal

from clipset.video.decoding import VideoFile, open_video

Layout = Literal["a panorama", "side-by-side stereo", "over-under stereo"]

# By the first member of FFmpeg's AVSphericalMapping and AVStereo3D. A phone's spatial video has
# both tags too, but is rectilinear and decodes to one eye.
_LAYOUTS: dict[str, dict[int, Layout]] = {
    "SPHERICAL": dict.fromkeys((0, 1, 2, 3), "a panorama"),
    "STEREO3D": {1: "side-by-side stereo", 2: "over-under stereo", 5: "side-by-side stereo"},
}


def tagged_layout(path: VideoFile) -> Layout | None:
    with open_video(path) as video:
        _, frame = next(video.frames(), (0, None))
        for name, layouts in _LAYOUTS.items():
            tag = frame and frame.side_data.get(name)
            if tag and (layout := layouts.get(int.from_bytes(bytes(tag)[:4], sys.byteorder))):
                return layout
    return None
