"""Small videos whose frames say which frame they are."""

from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np

from clipset.cameras import pinhole, rigid
from clipset.formats.pose_file import Trajectory, write_pose_file

BITS = 10
QUIET = {"libx265": {"x265-params": "log-level=none"}, "libvpx-vp9": {"deadline": "realtime"}}


def numbered(number, height=64, width=160):
    """Stripes that spell `number` in binary."""
    stripes = np.array([255 * (number >> bit & 1) for bit in range(BITS)], np.uint8)
    return np.tile(stripes.repeat(width // BITS)[None, :, None], (height, 1, 3))


def number_of(image):
    middles = ((np.arange(BITS) + 0.5) * image.shape[1] / BITS).astype(int)
    return sum(int(level > 127) << bit for bit, level in enumerate(image[0, middles, 1]))


def write(path, frames, times_s=None, **options):
    """In a thread of its own: as root, SVT-AV1 leaves its caller at real-time priority."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(_encode, path, frames, times_s, **options).result()


def _encode(
    path,
    frames,
    times_s=None,
    *,
    codec="libx264",
    fps=30,
    options=None,
    container_options=None,
    prepare=None,
    pix_fmt="yuv420p",
    **conversion,
):
    """Encode RGB arrays, or frames that are ready. `prepare` may tag the stream first."""
    path.parent.mkdir(parents=True, exist_ok=True)
    time_base = 1 / Fraction(fps) if times_s is None else Fraction(1, 1000)
    with av.open(str(path), "w", container_options=container_options) as container:
        stream = container.add_stream(codec, fps, QUIET.get(codec, {}) | (options or {}))
        stream.codec_context.time_base, stream.codec_context.pix_fmt = time_base, pix_fmt
        for index, image in enumerate(frames):
            frame = image
            if isinstance(image, np.ndarray):
                frame = av.VideoFrame.from_ndarray(image, "rgb24")
                frame = frame.reformat(format=pix_fmt, **conversion)
            if index == 0:
                stream.codec_context.height, stream.codec_context.width = frame.height, frame.width
                if conversion:
                    stream.codec_context.colorspace = frame.colorspace
                    stream.codec_context.color_range = frame.color_range
                if prepare:
                    prepare(stream)
            frame.pts = index if times_s is None else round(times_s[index] * 1000)
            frame.time_base = time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_numbered(path, count, **options):
    return write(path, map(numbered, range(count)), **options)


def write_poses(path, timestamps_us, source="a note"):
    path.parent.mkdir(parents=True, exist_ok=True)
    count = len(timestamps_us)
    cameras = rigid(np.eye(3), np.linspace((0, 0, 0), (1, 0, 0), count))
    intrinsics = pinhole(np.full(count, 0.5), 0.9)
    write_pose_file(path, Trajectory(source, np.array(timestamps_us), intrinsics, cameras))
    return path
