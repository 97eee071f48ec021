"""What the names of files, and the links in pose files, say about clips."""

import hashlib
import re
import unicodedata

POSE_SUFFIX = ".txt"
CHUNK_SUFFIX = ".torch"
TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".jsonl", ".ndjson", ".parquet"})
IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".webp"})
PHOTO_SUFFIXES = IMAGE_SUFFIXES | {".jfif", ".mpo", ".tif", ".tiff", ".bmp", ".ppm", ".pgm"}
MAIN_VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".ts", ".mpg", ".mpeg"}
    | {".3gp", ".flv", ".wmv", ".ogv"}
)
# Beside a main video of the same name, one of these is as a rule its preview or its raw material.
VIDEO_SUFFIXES = MAIN_VIDEO_SUFFIXES | frozenset(
    {".gif", ".apng", ".mxf", ".gxf", ".lxf", ".dv", ".dif", ".nut", ".ivf", ".y4m", ".cine"}
    | {".vob", ".m2t", ".mod", ".tod", ".wtv", ".asf", ".rm", ".rmvb", ".dav", ".ogm", ".bik"}
    | {".qt", ".f4v", ".3g2", ".mj2", ".divx", ".mjpeg", ".mjpg", ".m1v", ".m2v", ".mpv", ".vc1"}
    | {".h263", ".h264", ".264", ".avc", ".h265", ".265", ".hevc", ".h266", ".266", ".vvc", ".obu"}
)
REALESTATE_ID = re.compile(r"[0-9a-f]{16}")

_YOUTUBE_URL = re.compile(
    r"(?:/watch/?\?(?:\S*&)?v=|youtu\.be/|/shorts/|/embed/)([\w-]{1,64})", re.ASCII
)
_URL = re.compile(r"""(?<=\w://)[^\s<>"]+""")
# A password may hold any character, but a colon and digits alone are a port.
_USER_INFO = re.compile(r"^(?:[^/:\[]*:(?!\d*(?:[/?#]|$)).*|[^/?#]*)@")
# Every site names its signatures differently, so only what is known to name a video is kept.
_PUBLIC_FIELD = re.compile(
    r"(?:v|vid|id|video|video_?id|file|filename|name|list|index|t|start|end)=[^?;]*", re.IGNORECASE
)


def stem_and_suffix(name: str) -> tuple[str, str]:
    """The suffix is in lower case, and empty if there is none."""
    stem, dot, suffix = name.rpartition(".")
    return (stem, dot + suffix.lower()) if dot else (name, "")


def is_frame_name(name: str) -> bool:
    stem, suffix = stem_and_suffix(name)
    return stem.isdecimal() and len(stem) < 19 and suffix in IMAGE_SUFFIXES


def is_held_out_split(split: str | None) -> bool:
    return split not in (None, "train")


def as_id(name: str) -> str:
    if name.isascii():
        return name
    return storable(unicodedata.normalize("NFC", name))  # macOS decomposes accents.


def listed_id(entry: str) -> str:
    """The id that a list means, which may give the name of the clip's video or pose file."""
    name = as_id(entry.strip().removeprefix("./"))
    stem, suffix = stem_and_suffix(name)
    return stem if suffix in VIDEO_SUFFIXES or suffix == POSE_SUFFIX else name


def storable(text: str) -> str:
    """`text` with the bytes of a file name that are not UTF-8 written as escapes."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def is_link(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def video_name(source_line: str) -> str | None:
    """The name of the uncut video that a pose file's first line links to: YouTube's id, if any."""
    found = _YOUTUBE_URL.search(source_line)
    # Mirrors keep YouTube's ids, but on another site "/embed/video" names no one video.
    if found and ("youtu" in source_line or len(found[1]) == 11):
        return found[1]
    if is_link(link := source_line.strip()):
        return f"link-{hashlib.sha256(link.encode()).hexdigest()[:16]}"
    return None


def seeded_hash(seed: int, name: str) -> int:
    """64 random bits that depend on nothing but the seed and the name."""
    return int.from_bytes(hashlib.sha256(f"{seed} {name}".encode()).digest()[:8])


def without_secrets(text: str) -> str:
    """`text` without the user names, passwords, tokens and signatures of its links."""
    return _URL.sub(lambda url: _public_part(url[0]), text)


def _public_part(address: str) -> str:
    address = _USER_INFO.sub("", address, count=1).partition("#")[0]
    path, _, query = address.partition("?")
    fields = "&".join(filter(_PUBLIC_FIELD.fullmatch, query.split("&")))
    return path.partition(";")[0] + (f"?{fields}" if fields else "")
