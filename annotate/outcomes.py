"""What came of a run's inputs."""

from collections import Counter

from annotate.planning.holdings import Holdings
from annotate.planning.ledger import Ledger, is_final
from annotate.progress import say
from annotate.summary import Summary
from clipset.errors import InputError, MissingVideoError
from clipset.formats.reading import Source
from clipset.support.terminal import listed, printable


def count_outcomes(
    summary: Summary, chosen: list[Source], holdings: Holdings, ledger: Ledger
) -> None:
    """Completes `summary`. Raises `InputError` if none of the `chosen` inputs has a clip."""
    digests = ledger.digests
    rejections = ledger.rejections()
    summary.rejected = Counter(each["kind"] for each in rejections)
    summary.to_try_again = sum(not is_final(each) for each in rejections)
    summary.earlier_clips = max(0, len(holdings.clips) - summary.clips)
    summary.copies = len(digests) - len(set(digests.values()))
    summary.without_caption = holdings.clips.table["caption"].null_count

    def is_stored(source: Source) -> bool:
        if isinstance(source.fault, MissingVideoError):
            return holdings.knows_input(source.id)
        return holdings.knows(digests.get(source.id, "")) or source.id in ledger.kept_out

    removed = {name for name, digest in digests.items() if holdings.removed.by_digest[digest]}
    if removed := removed | ledger.kept_out:
        say(printable(f"Clips that c2v remove deleted stay out, of {listed(sorted(removed))}."))

    if not summary.clips and not any(map(is_stored, chosen)):
        reason = rejections[0]["reason"] if rejections else "see the rejections above"
        raise InputError(f"no clip was annotated: {reason}")
