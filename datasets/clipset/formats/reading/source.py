"""One input: what gives a dataset a clip, or several."""

from dataclasses import dataclass

from clipset.errors import InputError
from clipset.formats.pose_file import Trajectory
from clipset.store.storage import Location, file_state
from clipset.support.names import storable
from clipset.video.media import Media

SPLITS = frozenset({"train", "test", "val", "validation"})


@dataclass(frozen=True, slots=True)
class Source:
    """Pixels without poses. A format that has poses derives its own kind, with `reference`."""

    id: str
    top: Location
    """The folder that was searched."""
    media: Media | None
    pose_file: Location | None = None
    """The file that holds its poses, if that is not one of the media's."""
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
        return type(self).reference is not Source.reference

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

    def states(self) -> list[object]:
        """Changes whenever its files may have, and costs no reading."""
        poses = [file_state(self.pose_file)] if self.pose_file else []
        return list(filter(None, [*poses, *(self.media.states() if self.media else [])]))

    def reference(self) -> Trajectory | None:
        """Read its cameras. Their timestamps say which of the media's frames they belong to."""
        return None

    def former_hashes(self, pixel_hashes: list[bytes]) -> list[list[bytes]]:
        """What 0.2.0 and earlier may have made its digest of, if they could read the format."""
        return []
