"""Why c2v reads no file with a certain suffix."""

_REASONS = {
    ".heic .heif .hif .avif .jxl .jp2": "images of a kind that is not read; convert them to JPEG",
    ".dng .cr2 .cr3 .crw .nef .nrw .arw .raf .orf .rw2 .pef .srw .gpr .raw": (
        "raw photographs; develop them to JPEG"
    ),
    ".exr .hdr .dpx": "linear or logarithmic images; convert them to PNG",
    ".r3d .braw .ari .crm .yuv": "raw video; convert it to MP4",
    ".insv .insp .360 .osv": "360-degree footage; export a flat view with the camera's software",
    ".bag .mcap .db3 .sens .svo .svo2 .vrs .tfrecord .h5 .hdf5": (
        "recordings in a container that is not read; extract their frames"
    ),
    ".zip .tar .gz .tgz .bz2 .xz .zst .7z .rar": "archives are not opened; unpack them",
    ".part .ytdl .crdownload": "unfinished downloads",
}
_BY_SUFFIX = {suffix: why for suffixes, why in _REASONS.items() for suffix in suffixes.split()}
UNKNOWN = "of no kind that c2v knows; to try one as a video, give its path or list it"
# Nobody takes these for footage.
_NOTES = frozenset(
    {".txt", ".md", ".pdf", ".html", ".log", ".json", ".jsonl", ".csv", ".tsv", ".parquet", ".xml"}
    | {".yaml", ".yml", ".toml", ".ini", ".db", ".py", ".sh", ".ipynb", ".srt", ".vtt", ".xmp"}
    | {".aae", ".thm", ".lrv", ".lrf", ".wav", ".mp3", ".m4a", ".xlsx", ".docx", ".ply", ".lock"}
)


def why_unread(suffix: str) -> str | None:
    """None for notes, subtitles and the like, which need no word."""
    return None if suffix in _NOTES else _BY_SUFFIX.get(suffix, UNKNOWN)
