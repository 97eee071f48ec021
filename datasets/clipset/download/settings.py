"""The options of `c2v download`."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from clipset.errors import InputError
from clipset.support.options import require_at_least

_PROXY_SCHEMES = ("http", "https", "socks4", "socks4a", "socks5", "socks5h")


@dataclass(frozen=True)
class DownloadSettings:
    max_height: int = 720
    """The tallest version of a video to fetch."""
    cookies: Path | None = None
    """A cookies.txt file in Netscape's format. It is only read."""
    proxy: str | None = None
    """Such as socks5://127.0.0.1:1080."""
    limit_rate: str | None = None
    """Bytes a second, such as 500K or 4M."""
    sleep: float = 10
    """Seconds between videos, and at random up to twice as many. 0 turns all pacing off."""
    retries: int = 3
    """How many more tries a video gets after a transient fault."""
    pause: float = 600
    """Seconds to wait after a bot check, before each such try."""
    retry_failed: bool = False
    """Also ask again for the videos that an earlier run found removed or private."""
    limit: int | None = None
    """Stop after trying this many videos."""

    def __post_init__(self) -> None:
        require_at_least(self, max_height=1, retries=0, pause=0, sleep=0, limit=1)
        # yt-dlp would fail each video in turn, with the proxy's password in the reason.
        if self.proxy and not _is_proxy(self.proxy):
            raise InputError(
                f"--proxy must be [SCHEME://][USER:PASSWORD@]HOST[:PORT], with a scheme among "
                f"{', '.join(_PROXY_SCHEMES)} and any / ? # in the password percent-encoded"
            )


def _is_proxy(address: str) -> bool:
    try:
        parts = urlsplit(address if "://" in address else f"http://{address}")
        has_host = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    has_more = parts.path.strip("/") or parts.query or parts.fragment
    return parts.scheme in _PROXY_SCHEMES and has_host and not has_more
