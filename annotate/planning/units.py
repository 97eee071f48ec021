"""Remembering the inputs whose poses are in metres, so that a resumed run need not be told."""

from collections.abc import Iterable
from dataclasses import replace

from annotate.planning.fingerprints import location
from annotate.planning.holdings import Holdings
from annotate.settings import Settings
from clipset.store.folder import DatasetFolder, append_record, read_records
from clipset.store.own_layers import IN_METRES
from clipset.store.rewriting import Change
from clipset.store.schema import score_list
from clipset.store.storage import Location


def with_remembered_unit(settings: Settings, root: Location, dataset: DatasetFolder) -> Settings:
    """It holds for `root` and all below it. Another input of the dataset may have another unit."""
    log = dataset.inputs_in_metres
    known, place = {record["location"] for record in read_records(log)}, root.resolve()
    while known and location(place) not in known and place.parent != place:
        place = place.parent
    if location(place) in known:
        return replace(settings, poses_in_metres=True)
    if settings.poses_in_metres:
        append_record(log, {"location": location(root)})
    return settings


def metre_marks(holdings: Holdings, digests: Iterable[str]) -> dict[int, Change]:
    """For these inputs' clips that an earlier run stored without being told of the poses' unit."""
    rows = (row for digest in set(digests) for row in holdings.by_digest[digest])
    clips = {row.position: holdings.clip(row) for row in rows}
    return {
        position: {"scores": score_list(clip.scores | IN_METRES)}
        for position, clip in clips.items()
        if clip.scale_source == "reference" and "metres_per_unit" not in clip.scores
    }
