"""Reading video files by presentation time, and writing them."""

from clipset.video.decoding import VideoFile
from clipset.video.reading import all_frames, frames_at, iter_frames, read_video
from clipset.video.timeline import Timeline, frame_times_us, read_timeline
from clipset.video.writing import MICROSECOND, write_video

__all__ = [
    "MICROSECOND",
    "Timeline",
    "VideoFile",
    "all_frames",
    "frame_times_us",
    "frames_at",
    "iter_frames",
    "read_timeline",
    "read_video",
    "write_video",
]
