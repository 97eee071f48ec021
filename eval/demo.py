"""A first run that needs no data: annotate a rendered room, and compare with the truth."""

import json
import shutil
import tempfile
from pathlib import Path

from PIL import Image

import annotate
import clipset
from annotate.captions import SMOLVLM
from annotate.execution.cluster import is_temporary
from annotate.progress import say
from clipset.errors import InputError
from clipset.pictures import draw_clip
from clipset.room import Tour, render_tour
from clipset.store.folder import DatasetFolder
from clipset.support.text import read_json
from clipset.video.media import file_digest
from eval.depth_errors import depth_errors
from eval.pose_errors import pose_scores

CLIP_ID = "room"
FRAMES, HEIGHT, WIDTH, FPS = 60, 288, 512, 15
PICTURE = "demo.png"
# The hashes of the files that a demo wrote, which the next may therefore replace.
RECORD = ".c2v-demo.json"


def run_demo(folder: Path, captioner: str = "auto", seed: int = 0) -> None:
    if is_temporary(folder):  # The script for `ray job submit` cannot be given another.
        folder = Path(tempfile.mkdtemp(prefix="c2v-demo-"))
    say(f"Rendering a tour of a room into {folder / 'input'}")
    tour = render_tour(seed, FRAMES, HEIGHT, WIDTH, fps=FPS)
    _save_unless_foreign(tour, folder)

    # Never the large models: a first try should not start with a download of 35 GB.
    captioner = SMOLVLM if captioner == "auto" else captioner
    settings = annotate.Settings(
        geometry="sfm", captioner=captioner, replace_changed=True, poses_in_metres=True
    )
    say(str(annotate.run(folder / "input" / f"{CLIP_ID}.txt", folder / "annotated", settings)))

    # A demo's folder that has been moved keeps its earlier room too.
    clips = clipset.open(folder / "annotated")
    clip = min(
        clips,
        key=lambda each: abs(
            each.trajectory(True).camera_from_world[-1] - tour.camera_from_world[-1]
        ).max(),
    )
    poses = pose_scores(clip.camera_from_world, tour.camera_from_world)
    depth = depth_errors(clip.depth(), tour.depth)
    Image.fromarray(draw_clip(clip, columns=3, height=180)).save(folder / PICTURE)
    _record(folder, [Path(PICTURE)])
    say(
        "Against the truth\n"
        f"  Cameras        {1000 * poses['ate_rmse']:.1f} mm off (ATE), "
        f"RRA@5 {poses['rra_5']:.1f}%, RTA@5 {poses['rta_5']:.1f}%\n"
        f"  Depth          {depth['median_relative_error']:.1%} off (median), "
        f"{depth['coverage']:.1%} of pixels covered\n"
        f"Caption          {clip.caption or 'none'}\n"
        f"Picture          {folder / PICTURE}"
    )


def _save_unless_foreign(tour: Tour, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        tour.save((fresh := Path(name)) / "input", CLIP_ID)
        files = [path.relative_to(fresh) for path in fresh.rglob("*") if path.is_file()]
        ours, there = _recorded(folder), _digests(folder, [*files, Path(PICTURE)])
        new = _digests(fresh, files)
        foreign = [key for key, has in there.items() if has not in (ours.get(key), new.get(key))]
        poses = f"input/{CLIP_ID}.txt"
        if not ours and there.get(poses) == new[poses]:  # A demo of 0.2.0, which kept no record.
            foreign = []
        elif not ours and DatasetFolder(folder / "annotated").shard_files():
            foreign.append("annotated")
        if foreign:
            raise InputError(
                f"{folder / foreign[0]}: is not the demo's, which would write over it; "
                "give the demo another folder"
            )
        for file in files:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(fresh / file, folder / file)
    _record(folder, [*files, Path(PICTURE)])


def _digests(folder: Path, files: list[Path]) -> dict[str, str]:
    present = (file for file in files if (folder / file).exists())
    return {file.as_posix(): file_digest(folder / file).hex() for file in present}


def _recorded(folder: Path) -> dict[str, str]:
    return read_json(folder / RECORD) if (folder / RECORD).exists() else {}


def _record(folder: Path, files: list[Path]) -> None:
    (folder / RECORD).write_text(json.dumps(_recorded(folder) | _digests(folder, files)))
