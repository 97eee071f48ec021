"""A run of downloads: what is wanted, what is already there, and when to wait or stop."""

import random
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from rich.filesize import decimal

from clipset.download.failures import (
    PERMANENT,
    REFUSALS,
    SITE_BLOCKS,
    TRANSIENT,
    VIDEO_FAULTS,
    Failure,
    read_failures,
    write_failures,
)
from clipset.download.fetcher import PARTIAL_FOLDER, Fetcher
from clipset.download.settings import DownloadSettings
from clipset.errors import InputError
from clipset.formats.reading import find_sources, first_line
from clipset.formats.realestate10k import video_names
from clipset.store.storage.files import sole_writer
from clipset.support.names import is_link, video_name, without_secrets
from clipset.support.terminal import counted, printable

FAILURES = "failures.json"
_FIRST_BACKOFF_S = 2
# With so many unexplained failures since the last video arrived, the cause is not in the videos.
_MAX_REFUSALS = 5
_MAX_UNEXPLAINED = 10


@dataclass
class Tally:
    clip_counts: Counter[str] = field(default_factory=Counter)
    """How many pose files need each video."""
    earlier: set[str] = field(default_factory=set)
    arrived: set[str] = field(default_factory=set)
    failures: dict[str, Failure] = field(default_factory=dict)
    """By the video's name, or by the path of a pose file that has no link."""

    def __str__(self) -> str:
        have = self.earlier | self.arrived
        clips = sum(self.clip_counts[name] for name in have)
        kinds = Counter(failure.kind for failure in self.failures.values()).most_common()
        rows = {
            "Had before": len(self.earlier),
            "Failed": ", ".join(f"{kind} {count:,}" for kind, count in kinds),
            "Reasons": self.failures and f"in {FAILURES}, beside the videos",
            "Still to do": len(self.clip_counts.keys() - have - self.failures.keys()),
        }
        headline = (
            f"Downloaded {counted(len(self.arrived), 'video')}; "
            f"{clips:,} of {self.clip_counts.total():,} clips now have theirs"
        )
        return "\n".join([headline, *(f"  {name:<13}{row}" for name, row in rows.items() if row)])


def download_videos(
    poses: str | Path, videos: str | Path, settings: DownloadSettings | None = None
) -> Tally:
    """Fetch each linked video that `videos` lacks, printing how it goes."""
    settings, folder, tally = settings or DownloadSettings(), Path(videos).absolute(), Tally()
    links = _read_links(Path(poses), tally)
    lock = sole_writer(folder, folder / PARTIAL_FOLDER / "lock")
    with closing(Fetcher(folder, settings)) as fetcher, lock:
        tally.earlier = links.keys() & video_names(folder)
        known = read_failures(folder / FAILURES)
        bookmark = folder / PARTIAL_FOLDER / "stopped-at"
        last = bookmark.read_text(errors="replace") if bookmark.exists() else ""
        # Videos that always fail, or that stopped a run, must not stand in the way of the others.
        missing = sorted(links.keys() - tally.earlier, key=lambda n: (n in known, n <= last, n))
        tally.failures |= {name: known[name] for name in missing if name in known}
        gone = {name for name, failure in known.items() if failure.kind in PERMANENT}
        pending = [name for name in missing if settings.retry_failed or name not in gone]
        of_other_poses = {name: f for name, f in known.items() if f.link and name not in links}
        wanted = {name: links[name] for name in pending[: settings.limit]}
        try:
            failed = _fetch_all(fetcher, wanted, settings, tally, bookmark)
        finally:
            write_failures(folder / FAILURES, of_other_poses | tally.failures)
            print(tally)
    _require_progress(tally, failed, known)
    return tally


def _fetch_all(
    fetcher: Fetcher,
    links: dict[str, str],
    settings: DownloadSettings,
    tally: Tally,
    bookmark: Path,
) -> dict[str, Failure]:
    """Returns every failure, also those that are not held against their video."""
    failed: dict[str, Failure] = {}
    # These count against their videos only once another arrives, which shows that we are served.
    unexplained: dict[str, Failure] = {}
    for number, (name, link) in enumerate(links.items(), 1):
        # yt-dlp's own wait comes just before a download, so it would not pace failing videos.
        if number > 1 and settings.sleep:
            time.sleep(random.uniform(settings.sleep, 2 * settings.sleep))
        outcome = _fetch_with_retries(fetcher, name, link, settings)
        print(printable(f"{number}/{len(links)} {name}: {_describe(outcome)}"), flush=True)
        if isinstance(outcome, Failure):
            failed[name] = outcome
            # Recorded videos come last, all in a row, so their failing alike is no sign of a block.
            earlier = tally.failures.get(name)
            is_repeated = earlier and earlier.kind == outcome.kind and outcome.kind not in TRANSIENT
            is_explained = outcome.kind in VIDEO_FAULTS or is_repeated
            (tally.failures if is_explained else unexplained)[name] = outcome
            bookmark.write_text(name)
            _stop_if_blocked(list(unexplained.values()))
        else:
            tally.arrived.add(name)
            tally.failures.pop(name, None)
            tally.failures |= unexplained
            unexplained.clear()
    tally.failures |= {name: f for name, f in unexplained.items() if f.kind not in REFUSALS}
    return failed


def _read_links(poses: Path, tally: Tally) -> dict[str, str]:
    """A link for each video's name."""
    links: dict[str, str] = {}
    for pose_file in (source.pose_file for source in find_sources(poses) if source.pose_file):
        line = first_line(pose_file)
        name = video_name(line) if is_link(line) else None
        if name:
            links.setdefault(name, line)
        else:
            reason = "its first line is not an http or https link"
            tally.failures[str(pose_file)] = Failure("no link", reason)
        tally.clip_counts[name or str(pose_file)] += 1
    if not links:
        raise InputError(f"{poses}: holds no pose file that starts with an http or https link")
    return links


def _fetch_with_retries(
    fetcher: Fetcher, name: str, link: str, settings: DownloadSettings
) -> Path | Failure:
    outcome = fetcher.fetch(name, link)
    for retry in range(settings.retries):
        if not (isinstance(outcome, Failure) and outcome.kind in TRANSIENT):
            break
        if outcome.kind == "bot check":  # It is aimed at us, so the next video would fail too.
            print(f"Bot check at {name}: pausing for {settings.pause:g} s", flush=True)
            time.sleep(settings.pause)
        else:
            time.sleep(min(settings.pause, _FIRST_BACKOFF_S * 2**retry))
        outcome = fetcher.fetch(name, link)
    return replace(outcome, link=without_secrets(link)) if isinstance(outcome, Failure) else outcome


def _describe(outcome: Path | Failure) -> str:
    if isinstance(outcome, Failure):
        return f"{outcome.kind}: {outcome.reason}"
    return decimal(outcome.stat().st_size)


def _stop_if_blocked(unexplained: list[Failure]) -> None:
    if unexplained and unexplained[-1].kind in SITE_BLOCKS:
        cause = "the site blocks this machine"
    elif sum(failure.kind in REFUSALS for failure in unexplained) >= _MAX_REFUSALS:
        cause = f"the site refused {_MAX_REFUSALS} videos in a row and seems to block this machine"
    elif len(unexplained) >= _MAX_UNEXPLAINED:
        cause = f"{_MAX_UNEXPLAINED} videos in a row failed"
    else:
        return
    advice = "run this again later, update yt-dlp, or try --cookies or --proxy"
    raise InputError(printable(f"stopped, as {cause} ({_describe(unexplained[-1])}); {advice}"))


def _require_progress(tally: Tally, failed: dict[str, Failure], known: dict[str, Failure]) -> None:
    """A rerun that lacks only videos that were known not to be had has done its job."""
    settled = {name for name, failure in known.items() if failure.kind in VIDEO_FAULTS}
    news = {n: f for n, f in failed.items() if n not in settled or f.kind not in VIDEO_FAULTS}
    if not tally.arrived and (news or not tally.earlier):
        name, failure = next(iter((news or failed or tally.failures).items()))
        raise InputError(printable(f"no video arrived; {name}: {_describe(failure)}"))
