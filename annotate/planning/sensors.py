"""Whether an input's depth is to be a sensor's, and where that lies."""

from dataclasses import replace

from clipset.errors import InputError
from clipset.formats.reading import Source
from clipset.formats.reading.sensor import SensorDepth
from clipset.formats.sensor_depth import folder_beside, timestamped_depth
from clipset.video.media import Times


def with_depth_files(source: Source, depth: str) -> Source:
    """The source with just those that count under this setting of `depth`.

    A folder of depth that is no part of the layout must be asked for: it is often the truth
    against which estimated depth is to be scored.
    """
    if depth == "sensor" and not source.depth_files and (folder := folder_beside(source)):
        return replace(source, depth_files=(folder,))
    is_unused = source.depth_files and depth not in ("auto", "sensor")
    return replace(source, depth_files=()) if is_unused else source


def find_sensor(source: Source, depth: str, frames: Times, times_us: Times) -> SensorDepth | None:
    """For the frames with these numbers and stored timestamps."""
    sensor = None
    if places := with_depth_files(source, depth).depth_files:
        is_own = bool(source.depth_files)
        sensor = source.sensor_depth() if is_own else timestamped_depth(places[0], frames, times_us)
    if sensor and (sensor := sensor.narrowed(frames.tolist())).files:
        return sensor
    if depth == "sensor":
        raise InputError(
            f"{source.path}: its frames have no sensor's depth, which --depth sensor needs; "
            f"expected files such as depth/{times_us[0]}.png"
        )
    return None
