"""The folders and lists that the loaders of CameraCtrl and CamI2V read."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from clipset.formats.interface import Format
from clipset.formats.pose_file import write_pose_file
from clipset.formats.reading import Found, Source
from clipset.formats.writing.scene import Scene, write_json, write_lines

MIN_FRAMES = 16  # Their loaders fail on a shorter clip, so the lists leave it out.
LISTS = frozenset({"train_valid_list.txt", "test_valid_list.txt", "clips.json"})

Entry = dict[str, str]


def claim_copies(found: Found) -> list[Source]:
    """Its pose files are read as RealEstate10K's. CamI2V's metadata would be a rival to each."""
    folders = {file.parent for file in found.marked(LISTS)}
    found.markers = [file for file in found.markers if file.name.lower() not in LISTS]
    found.claim(each / "valid_metadata" for each in folders if (each / "pose_files").is_dir())
    return []


def export_cameractrl(scene: Scene, folder: Path) -> tuple[str, Entry] | None:
    """Write a clip's files. Returns its part and its entry in that part's list."""
    video, poses, metadata = (
        folder / kind / scene.part / f"{scene.name}.{suffix}"
        for kind, suffix in [
            ("video_clips", "mp4"),
            ("pose_files", "txt"),
            ("valid_metadata", "txt"),
        ]
    )
    for path in (video, poses, metadata):
        path.parent.mkdir(parents=True, exist_ok=True)
    video.write_bytes(scene.clip.blob("video"))
    write_pose_file(poses, scene.trajectory)
    caption = " ".join((scene.caption or "").split())
    source, *rows = poses.read_text(encoding="utf-8").splitlines()
    write_lines(metadata, [source, scene.name, caption, *rows])
    entry = {
        "clip_name": scene.name,
        "clip_path": video.relative_to(folder).as_posix(),
        "pose_file": poses.relative_to(folder).as_posix(),
        "caption": caption,
    }
    return (scene.part, entry) if len(scene.clip) >= MIN_FRAMES else None


def write_lists(results: Iterator[tuple[str, Entry] | None], folder: Path) -> None:
    parts = defaultdict(list)
    for part, entry in filter(None, results):
        parts[part].append(entry)
    (folder / "annotations").mkdir()
    for part, entries in parts.items():
        write_json(folder / "annotations" / f"{part}.json", entries)
        write_lines(folder / f"{part}_valid_list.txt", [each["clip_name"] for each in entries])
        captions = {f"{each['clip_name']}.mp4": [each["caption"]] for each in entries}
        write_json(folder / f"{part}_captions.json", captions)


FORMAT = Format(
    find=claim_copies,
    markers=LISTS,
    write_clip=export_cameractrl,
    write_shared=write_lists,
    has_video=True,
    is_for_training=True,
    needs_ascii=True,
)
