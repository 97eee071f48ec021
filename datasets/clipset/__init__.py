"""The data of c2v: annotated clips, their cameras, and the formats that they come and go in.

Example:
    >>> clip = clipset.open("dataset")[0]
    >>> clip.frames().shape, clip.camera_from_world.shape
    ((60, 288, 512, 3), (60, 4, 4))
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from clipset.errors import InputError, StorageError
from clipset.support.libraries import naming_libraries

if TYPE_CHECKING:
    from clipset.curation.selection import curate
    from clipset.editing.attaching import attach
    from clipset.editing.merging import merge
    from clipset.editing.removing import remove
    from clipset.formats.pose_file import Trajectory, read_pose_file, write_pose_file
    from clipset.formats.writing.run import export_clips
    from clipset.formats.writing.settings import ExportSettings
    from clipset.publishing.run import publish
    from clipset.store.clip import Clip
    from clipset.store.collection import ClipSet
    from clipset.store.storage import Location

__all__ = [
    "Clip",
    "ClipSet",
    "ExportSettings",
    "InputError",
    "StorageError",
    "Trajectory",
    "attach",
    "curate",
    "export_clips",
    "merge",
    "open",
    "publish",
    "read_pose_file",
    "remove",
    "write_pose_file",
]

# Imported when they are asked for, since camera code must run without pyarrow and PyAV.
_MODULES = {
    "Clip": "clipset.store.clip",
    "ClipSet": "clipset.store.collection",
    "ExportSettings": "clipset.formats.writing.settings",
    "curate": "clipset.curation.selection",
    "attach": "clipset.editing.attaching",
    "merge": "clipset.editing.merging",
    "remove": "clipset.editing.removing",
    "export_clips": "clipset.formats.writing.run",
    "publish": "clipset.publishing.run",
    **dict.fromkeys(
        ("Trajectory", "read_pose_file", "write_pose_file"), "clipset.formats.pose_file"
    ),
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'clipset' has no attribute {name!r}")
    with naming_libraries(f"clipset.{name}", "duckdb", "rich", "scipy", "tyro"):
        return getattr(import_module(_MODULES[name]), name)


def open(path: "str | Location", subset: str | None = None) -> "ClipSet":
    """Open a dataset for reading. Its run may still be going on, and nothing is written to it.

    Args:
        path: The folder or URL that `c2v annotate` wrote.
        subset: Only the clips of a subset of `c2v curate`: NAME, NAME/train or NAME/test.
    """
    from clipset.store.collection import open_clips

    return open_clips(path, subset)
