"""Why clips are rejected, for how long, and when so many are that the clips cannot be to blame."""

from collections import Counter

from annotate.execution import failures
from annotate.geometry.interface import ChunkTooLargeError, GeometryError
from annotate.geometry.solve import ReferenceMismatchError
from annotate.planning.holdings import Origin
from annotate.planning.ledger import RUNS_BY_KIND, Ledger
from annotate.progress import say
from clipset import errors
from clipset.formats.reading import Source
from clipset.store.storage import Location
from clipset.support.names import storable
from clipset.support.terminal import printable
from clipset.video.photographs import Photographs

# The first that fits names a rejection. Any other error ends the run.
KINDS: dict[type[Exception], str] = {
    OSError: "unreadable",
    errors.MissingVideoError: "missing video",
    errors.PoseFileError: "bad pose file",
    errors.VideoError: "bad video",
    errors.TimestampError: "missing frames",
    errors.InputError: "bad input",
    ReferenceMismatchError: "video and poses differ",
    GeometryError: "bad geometry",
    ChunkTooLargeError: "out of memory",
    failures.MachineError: "machine fault",
    failures.LostError: "machine fault",
    failures.HangError: "hang",
    failures.CrashError: "crash",
    failures.TaskError: "internal error",
}
REJECTED = tuple(KINDS)
# Inputs come in random order, so this many in a row are no accident.
MAX_FAULTS_IN_A_ROW = 20
# The share of bad geometry is judged from so many failed clips, and inputs if there are as many.
MIN_FAILED_CLIPS, MIN_JUDGED_INPUTS = 20, 5
_ORDER_MATTERS = (
    "; images are taken in the order of their names, and each must overlap the next, so give "
    "a collection in no order as a COLMAP project"
)


class BrokenRunError(errors.InputError):
    """Clip after clip fails, so the run as a whole is likely at fault."""


class _BadShare:
    """Of clips with bad geometry. Each input weighs the same, so one long video decides nothing.

    Clips under way count as good: failures come in first, and on a large cluster many at once.
    """

    def __init__(self) -> None:
        self.bad: Counter[str] = Counter()
        self.started: Counter[str] = Counter()
        self.bad_clips, self._sum = 0, 0.0

    def add(self, input_id: str, started: int = 0, bad: int = 0) -> None:
        self._sum -= self.bad[input_id] / max(1, self.started[input_id])
        self.started[input_id] += started
        self.bad[input_id] += bad
        self.bad_clips += bad
        self._sum += self.bad[input_id] / max(1, self.started[input_id])

    @property
    def value(self) -> float:
        return round(self._sum / len(self.started), 6)


class Rejections:
    def __init__(self, ledger: Ledger, max_bad_geometry: float) -> None:
        self._ledger, self._max_bad_geometry, self._share = ledger, max_bad_geometry, _BadShare()
        self._failed_in_a_row: set[Location] = set()

    def add(self, clip_id: str, source: Source, origin: Origin, error: Exception) -> None:
        kind = next(name for kind, name in KINDS.items() if isinstance(error, kind))
        path = source.media.path if source.media else source.path
        is_named = isinstance(error, errors.InputError)
        reason = storable(str(error) if is_named else f"{path}: {error}")
        if isinstance(source.media, Photographs) and isinstance(error, GeometryError):
            reason += _ORDER_MATTERS
        self._ledger.reject(clip_id, kind, reason, origin)
        say(printable(f"Rejected {clip_id}: {reason}"))
        # Those that failed before are expected to again, and must not bar every later run.
        if self._ledger.has_failed_before(source.id):
            return
        if kind in RUNS_BY_KIND:
            self._note_fault(path, reason)
        elif isinstance(error, GeometryError):
            self._note_bad_geometry(source, reason)

    def note_start(self, source: Source) -> None:
        if not self._ledger.has_failed_before(source.id):
            self._share.add(source.id, started=1)

    def note_success(self) -> None:
        self._failed_in_a_row.clear()

    def _note_fault(self, path: Location, reason: str) -> None:
        self._failed_in_a_row.add(path)
        if len(self._failed_in_a_row) >= MAX_FAULTS_IN_A_ROW:
            raise BrokenRunError(
                f"{MAX_FAULTS_IN_A_ROW} inputs in a row failed, so a machine or its storage is "
                f"likely at fault; a rerun tries them again. The last: {reason}"
            )

    def _note_bad_geometry(self, source: Source, reason: str) -> None:
        share, inputs = self._share, min(MIN_JUDGED_INPUTS, len(self._ledger.stamps))
        share.add(source.id, bad=1)
        is_enough = share.bad_clips >= MIN_FAILED_CLIPS and len(share.started) >= inputs
        if is_enough and share.value > self._max_bad_geometry:
            raise BrokenRunError(
                f"the geometry of {share.bad_clips} of the first {share.started.total()} clips was "
                "rejected, so the footage does not suit this back end, its settings or its pose "
                f"files; --max-bad-geometry 1 goes on regardless. The last: {reason}"
            )
