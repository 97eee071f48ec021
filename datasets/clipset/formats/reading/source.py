"""One input: what gives a dataset a clip, or several."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field

from clipset.errors import InputError
from clipset.formats.pose_file import Trajectory
from clipset.formats.reading.calibration import Calibration
from clipset.formats.reading.poses import Poses
from clipset.formats.reading.sensor import SensorDepth
from clipset.store.storage import Location, file_state
from clipset.support.names import storable
from clipset.video.media import Media, Video

SPLITS = frozenset({"train", "test", "val", "validation"})


@dataclass(frozen=True, slots=True)
class Source:
    """Pixels alone. A format that knows more derives its own kind, and overrides what it can read.

    Making one opens no file: `reference`, `calibration` and `sensor_depth` are called on a worker,
    when the source's turn comes.
    """

    id: str
    top: Location
    """The folder that was searched."""
    media: Media | None
    pose_file: Location | None = None
    """The file that holds its poses, if that is not one of the media's."""
    fault: InputError | OSError | None = None
    """Why it cannot be used, where that showed while it was found."""
    _: KW_ONLY
    side_files: tuple[Location, ...] = ()
    """Any other files that `reference` and `calibration` read, or folders of such files."""
    depth_files: tuple[Location, ...] = ()
    """The files that `sensor_depth` reads, or their folders. Without any it has no such depth."""
    start: float | None = None
    """Frames before this many seconds after the first are left out."""
    end: float | None = None
    """So are those at this time and after."""
    caption: str | None = None
    split: str | None = None
    columns: Mapping[str, object] | None = field(default=None, compare=False)
    """What else a manifest says about it."""

    @property
    def layout(self) -> str:
        """What users call its kind, such as "COLMAP"."""
        if type(self) is not Source:
            return type(self).__name__
        return "video" if isinstance(self.media, Video) else "frames"

    @property
    def path(self) -> Location:
        """The file that gives it its id."""
        if self.pose_file is not None:
            return self.pose_file
        assert self.media is not None
        return self.media.path

    @property
    def has_poses(self) -> bool:
        return type(self).reference is not Source.reference

    @property
    def media_name(self) -> str:
        """The path of its pixels below `top`."""
        assert self.media is not None
        return storable("/".join(self.media.path.parts[len(self.top.parts) :]) or ".")

    @property
    def split_name(self) -> str | None:
        """The one given, or the name of the train or test folder it lies in, `top` included."""
        if self.split:
            return self.split
        folders = self.path.parts[len(self.top.parts) - 1 : -1]
        return next((name.lower() for name in reversed(folders) if name.lower() in SPLITS), None)

    def files(self) -> list[Location]:
        pose_files = [self.pose_file] if self.pose_file else []
        return pose_files + (self.media.files() if self.media else []) + _within(self.side_files)

    def states(self) -> list[object]:
        """Changes whenever its files may have, and costs no reading."""
        poses = [file_state(self.pose_file)] if self.pose_file else []
        states = [*poses, *(self.media.states() if self.media else []), *_states(self.side_files)]
        return list(filter(None, [*states, self.span]))

    def depth_states(self) -> list[object]:
        """The same for its sensor depth, which counts only in a dataset that stores it."""
        return _states(self.depth_files)

    @property
    def span(self) -> tuple[float, float] | None:
        """Its start and end, if it has either."""
        if not self.start and self.end is None:
            return None
        return float(self.start or 0), math.inf if self.end is None else float(self.end)

    def reference(self) -> Trajectory | Poses | None:
        """Read its cameras. Their timestamps say which of the media's frames they belong to."""
        return None

    def calibration(self) -> Calibration | None:
        """Read its intrinsics and its lens. A `Trajectory` holds intrinsics of its own."""
        return None

    def sensor_depth(self) -> SensorDepth | None:
        """Find the depth maps of its frames. It is asked only if it has `depth_files`."""
        return None

    def former_hashes(self, pixel_hashes: list[bytes]) -> list[list[bytes]]:
        """What 0.2.0 and earlier may have made its digest of, if they could read the format."""
        return []


def _within(places: tuple[Location, ...]) -> list[Location]:
    """The files among them, and those in the folders."""
    files: list[Location] = []
    for place in places:
        try:
            is_folder = not getattr(place, "listed", None) and place.is_dir()  # Spares a request.
            inside: list[Location] = sorted(place.iterdir(), key=str) if is_folder else [place]
        except OSError:  # Whoever reads it will say why.
            continue
        files += [file for file in inside if not file.name.startswith(".")]
    return files


def _states(places: tuple[Location, ...]) -> list[object]:
    return [(file.name, file_state(file)) for file in _within(places)] if places else []
