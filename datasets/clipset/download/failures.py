"""Why a video did not arrive, and the record of it that later runs read."""

import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import unquote

from clipset.errors import InputError
from clipset.store.storage.files import writing_whole
from clipset.support.names import without_secrets

# yt-dlp passes on a site's verdict as text only. The first pattern that fits decides.
_KINDS = {
    "site block": r"\b(your|this) ip\b.* (blocked|banned)|blocked your ip",
    "bot check": r"not a bot|captcha|rate-limited by|content isn.t available",
    "throttled": r"error 429|too many requests|try again later",
    "private": r"private video|video is private|members.only|join this channel|error 401",
    "blocked": r"your country|your location|geo.restrict|blocked it|confirm your age"
    r"|age.restrict|drm protected|error 451",
    "forbidden": r"error 403|blocked|sign in|any player response",
    "network": r"error (5\d\d|408)|timed out|connection|name resolution|name or service"
    r"|unreachable|\bssl|proxy|socks|incomplete ?read|more expected|expected \d+ bytes"
    r"|transporterror",
    "removed": r"video (is )?unavailable|no longer available|removed|terminated|error (404|410)",
    "no format": r"format is not available|no video formats",
}
TRANSIENT = frozenset({"bot check", "throttled", "network"})
PERMANENT = frozenset({"removed", "private"})
# The site says that the cause lies with the video. Any other failure may be of the whole run.
VIDEO_FAULTS = PERMANENT | {"blocked"}
# The site says that it lies with us.
SITE_BLOCKS = frozenset({"site block", "bot check"})
# The site does not say whether it refuses the video or us.
REFUSALS = frozenset({"forbidden", "throttled"})


@dataclass(frozen=True)
class Failure:
    kind: str
    reason: str
    link: str | None = None


def public_words(message: str, link: str) -> str:
    """A message of yt-dlp about `link`, without passwords and signatures.

    They also turn up outside whole links: in the id that yt-dlp makes of a link's end, in a bare
    path, and as the "port" of a link that was misread.
    """
    text = " ".join(message.removeprefix("ERROR: ").split())
    text = re.sub(r"^(\[[\w:]+\]) \S+: ", r"\1 ", text)
    if user_info := re.match(r"\w+://([^/]*(?::.*)?)@", link):
        for part in re.findall(r"[^:/?#@]+", f"{user_info[1]}:{unquote(user_info[1])}"):
            text = re.sub(rf"(?<!\w){re.escape(part)}(?!\w)", "...", text)
    return without_secrets(re.sub(r"\?\S+", "", text))


def classify(message: str, link: str = "") -> Failure:
    """The failure behind an error message of yt-dlp."""
    reason = public_words(message, link)
    words = re.sub(r"https?://\S+", "", reason).lower()  # Links can spell anything.
    kind = next((kind for kind, pattern in _KINDS.items() if re.search(pattern, words)), "other")
    return Failure(kind, reason)


def read_failures(path: Path) -> dict[str, Failure]:
    try:
        records = json.loads(path.read_bytes()) if path.exists() else {}
        failures = {name: _as_judged_now(Failure(**record)) for name, record in records.items()}
        return {name: failure for name, failure in failures.items() if failure}
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: not a record of failures ({error}); move it away") from None


def _as_judged_now(stored: Failure) -> Failure | None:
    """0.2.0 recorded blocks against videos, and links with their secrets."""
    now = classify(stored.reason, stored.link or "")
    if now.kind in SITE_BLOCKS or (now.kind in REFUSALS and now.kind != stored.kind):
        return None
    return Failure(stored.kind, now.reason, stored.link and without_secrets(stored.link))


def write_failures(path: Path, failures: dict[str, Failure]) -> None:
    records = {name: asdict(failure) for name, failure in failures.items()}
    with writing_whole(path) as partial:
        partial.write_text(json.dumps(records, indent=1) + "\n")
