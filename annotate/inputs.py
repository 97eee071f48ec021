"""Telling the user what an input holds, at the start of a run or in place of one."""

from annotate.captions.given import GivenCaptions
from annotate.progress import say
from annotate.settings import Settings
from clipset.errors import InputError
from clipset.formats.reading import ReadCache, Source, survey
from clipset.store.storage import Location


def tell_sources(input: str | Location, cache: ReadCache | None = None) -> list[Source]:
    """Find an input's sources, and say what was found and what was passed over."""
    inventory = survey(input, cache)
    if not inventory.sources:
        for line in inventory.omissions():
            say(line)
        raise InputError(f"{inventory.top}: holds no videos, frames or scenes that c2v reads")
    say(str(inventory))
    return inventory.sources


def rehearse(input: str | Location, settings: Settings) -> None:
    """Say what a run would read. Nothing is written, and Ray is not started."""
    given = GivenCaptions(settings.captions)
    sources = tell_sources(input)
    if all(source.fault for source in sources):
        raise InputError(f"no input can be used: {sources[0].fault}")
    if given:
        say(f"{settings.captions} has captions for {given.count_among(sources):,} of them.")
