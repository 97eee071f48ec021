"""One input: what gives an output a clip, or several."""

from dataclasses import dataclass

from clipset.errors import InputError
from clipset.media import Media
from clipset.names import storable
from clipset.pixelsplat import PackedClip
from clipset.posefile import Trajectory, read_pose_file
from clipset.storage import Location

SPLITS = frozenset({"train", "test", "val", "validation"})


@dataclass(frozen=True, slots=True)
class Source:
    """A pose file with its pixels, a clip in a pixelSplat chunk, or a video without poses."""

    id: str
    top: Location
    """The folder that was searched."""
    media: Media | None
    pose_file: Location | None = None
    fault: InputError | OSError | None = None
    """Why it cannot be used, where that showed while it was found."""

    @property
    def path(self) -> Location:
        """The file that gives it its id."""
        if self.pose_file is not None:
            return self.pose_file
        assert self.media is not None
        return self.media.path

    @property
    def has_poses(self) -> bool:
        return self.pose_file is not None or isinstance(self.media, PackedClip)

    @property
    def media_name(self) -> str:
        """The path of its pixels below `top`."""
        assert self.media is not None
        return storable("/".join(self.media.path.parts[len(self.top.parts) :]) or ".")

    @property
    def split_name(self) -> str | None:
        """The name of the train or test folder that it lies in, `top` included."""
        folders = self.path.parts[len(self.top.parts) - 1 : -1]
        return next((name.lower() for name in reversed(folders) if name.lower() in SPLITS), None)

    def files(self) -> list[Location]:
        pose_files = [self.pose_file] if self.pose_file else []
        return pose_files + (self.media.files() if self.media else [])

    def reference(self) -> Trajectory | None:
        if isinstance(self.media, PackedClip):
            return self.media.reference()
        return read_pose_file(self.pose_file) if self.pose_file else None
