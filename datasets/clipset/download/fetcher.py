"""One try at one video, through yt-dlp."""

import io
import sys
from contextlib import redirect_stderr, suppress
from pathlib import Path
from typing import Any

from yt_dlp import YoutubeDL
from yt_dlp.cookies import CookieLoadError
from yt_dlp.networking.exceptions import UnsupportedRequest
from yt_dlp.utils import YoutubeDLError, parse_bytes

from clipset.download.failures import Failure, classify, public_words
from clipset.download.settings import DownloadSettings
from clipset.errors import InputError, VideoError
from clipset.store.storage.files import publish
from clipset.support.names import VIDEO_SUFFIXES, is_link
from clipset.support.terminal import printable
from clipset.support.text import read_text
from clipset.video import frame_times_us

# Hidden, so that annotation never takes half a video for a whole one.
PARTIAL_FOLDER = ".partial"
_OVER_HTTP = "[protocol~='^(https?|m3u8_native|http_dash_segments)$']"
# YouTube's enlargements by a network have detail that no camera saw. yt-dlp marks them twice.
_NOT_UPSCALED = "[format_note!*=?upscaled][format_id!~=?'-sr(-|$)']"
# As in yt-dlp's preset `-t sleep`.
REQUEST_INTERVAL_S = 0.75
_DISK_FAULTS = ("No space left", "Disk quota", "Read-only file", "unable to write data")


class Fetcher:
    def __init__(self, folder: Path, settings: DownloadSettings) -> None:
        self._folder = folder
        self._warnings = _Warnings()
        options = _options(folder / PARTIAL_FOLDER, settings)
        self._client = _WebOnly(options | {"logger": self._warnings})
        if settings.cookies and not _loads_every_cookie(self._client):
            raise InputError(
                f"{settings.cookies}: not cookies in Netscape's format, "
                "which has a header line and then seven fields a line, between tabs"
            )

    def close(self) -> None:
        self._client.close()

    def fetch(self, name: str, link: str) -> Path | Failure:
        """The video appears in the folder, under `name`, only when it is whole."""
        self._warnings.link = link
        try:
            info = self._client.extract_info(link, download=False)
            if info.get("_type", "video") != "video" or info.get("is_live"):
                return Failure("not a video", "the link is to a playlist or a live stream")
            info = self._client.process_ie_result(info | {"id": name}, download=True)
        except Exception as error:  # An odd link or page can raise anything in an extractor.
            if any(fault in str(error) for fault in _DISK_FAULTS):
                cause = public_words(str(error), link)
                raise InputError(f"{self._folder}: cannot be written ({cause})") from None
            return classify(str(error), link)
        partial = Path(info["requested_downloads"][0]["filepath"])
        try:
            frame_times_us(partial)
        except VideoError as error:
            partial.unlink()
            return Failure("not a video", str(error).removeprefix(f"{partial}: "))
        # The decoder goes by the contents; the suffix only has to mark the file as a video.
        suffix = partial.suffix if partial.suffix in VIDEO_SUFFIXES else ".mp4"
        publish(partial, video := self._folder / f"{name}{suffix}")
        return video


class _WebOnly(YoutubeDL):
    """A page can point anywhere, and yt-dlp also speaks FTP."""

    def urlopen(self, req: Any) -> Any:
        if not is_link(req if isinstance(req, str) else req.url):
            raise UnsupportedRequest("only http and https links are followed")
        return super().urlopen(req)


class _Warnings:
    """Shows each of yt-dlp's warnings once. Its errors reach us as exceptions."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self.link = ""

    def warning(self, message: str) -> None:
        message = public_words(message, self.link)
        if (gist := message.rpartition(": ")[2]) not in self._seen:
            self._seen.add(gist)
            print(f"yt-dlp: {printable(message)}", file=sys.stderr)

    def debug(self, message: str) -> None:
        pass

    error = debug


def _options(partial_folder: Path, settings: DownloadSettings) -> dict[str, Any]:
    rate = settings.limit_rate and parse_bytes(settings.limit_rate)
    if settings.limit_rate is not None and not rate:
        raise InputError(f"--limit-rate is bytes a second, such as 4M, not {settings.limit_rate!r}")
    return {
        # Without sound there is nothing to merge, so ffmpeg is not needed.
        "format": f"bv*[height<=?{settings.max_height}]{_OVER_HTTP}{_NOT_UPSCALED}",
        "format_sort": ["res", "fps", "proto", "vcodec:h264"],
        "fixup": "never",
        "paths": {"home": str(partial_folder)},
        # With the format in its name, a part is never continued with another version's bytes.
        "outtmpl": "%(id)s.%(format_id)s.%(ext)s",
        "noplaylist": True,
        "extract_flat": "in_playlist",
        "playlist_items": "1",
        # By default a fragment that fails is left out, which would shift every later frame.
        "skip_unavailable_fragments": False,
        "retries": 0,
        "extractor_retries": 0,
        "fragment_retries": settings.retries,
        "sleep_interval_requests": min(REQUEST_INTERVAL_S, settings.sleep),
        "ratelimit": rate,
        "proxy": settings.proxy,
        "cookiefile": _read_cookies(settings.cookies) if settings.cookies else None,
        "color": "never",
        "noprogress": True,
    }


def _loads_every_cookie(client: YoutubeDL) -> bool:
    """yt-dlp skips a malformed line, and prints it with its secret."""
    with redirect_stderr(io.StringIO()) as complaints, suppress(CookieLoadError, YoutubeDLError):
        return len(client.cookiejar) > 0 and "skipping" not in complaints.getvalue()
    return False


def _read_cookies(path: Path) -> io.StringIO:
    """Given a path, yt-dlp would ignore a missing file and rewrite one that exists."""
    return io.StringIO(read_text(path))
