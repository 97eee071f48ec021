"""The options of `c2v download`."""

from dataclasses import dataclass
from pathlib import Path

from clipset.errors import InputError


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
    retries: int = 3
    """How many more tries a video gets after a fault that may pass."""
    pause: float = 600
    """Seconds to wait after a bot check, before each such try."""
    retry_failed: bool = False
    """Also ask again for the videos that an earlier run found removed or private."""
    limit: int | None = None
    """Stop after trying this many videos."""

    def __post_init__(self) -> None:
        for name, least in {"max_height": 1, "retries": 0, "pause": 0, "limit": 1}.items():
            if (value := getattr(self, name)) is not None and not value >= least:
                raise InputError(f"--{name.replace('_', '-')} must be at least {least}")
