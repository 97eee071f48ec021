"""A first run that needs no data: annotate a rendered room, and compare with the truth."""

import tempfile
from pathlib import Path

from PIL import Image

import annotate
import clipset
from annotate.captions import SMOLVLM
from annotate.cluster import is_temporary
from annotate.progress import say
from clipset.pictures import draw_clip
from clipset.room import render_tour
from eval.depth_errors import depth_errors
from eval.pose_errors import pose_scores

CLIP_ID = "room"
FRAMES, HEIGHT, WIDTH, FPS = 60, 288, 512, 15


def run_demo(folder: Path, captioner: str = "auto", seed: int = 0) -> None:
    if is_temporary(folder):  # The script for `ray job submit` cannot be given another.
        folder = Path(tempfile.mkdtemp(prefix="c2v-demo-"))
    say(f"Rendering a tour of a room into {folder / 'input'}")
    tour = render_tour(seed, FRAMES, HEIGHT, WIDTH, fps=FPS)
    tour.save(folder / "input", CLIP_ID)

    # Never the large models: a first try should not start with a download of 35 GB.
    captioner = SMOLVLM if captioner == "auto" else captioner
    settings = annotate.Settings(geometry="sfm", captioner=captioner)
    say(str(annotate.run(folder / "input" / f"{CLIP_ID}.txt", folder / "annotated", settings)))

    clip = clipset.open(folder / "annotated")[CLIP_ID]
    poses = pose_scores(clip.camera_from_world, tour.camera_from_world)
    depth = depth_errors(clip.depth(), tour.depth)
    Image.fromarray(draw_clip(clip, columns=3, height=180)).save(folder / "demo.png")
    say(
        "Against the truth\n"
        f"  Cameras        {1000 * poses['ate_rmse']:.1f} mm off (ATE), "
        f"RRA@5 {poses['rra_5']:.1f}%, RTA@5 {poses['rta_5']:.1f}%\n"
        f"  Depth          {depth['median_relative_error']:.1%} off (median), "
        f"{depth['coverage']:.1%} of pixels covered\n"
        f"Caption          {clip.caption or 'none'}\n"
        f"Picture          {folder / 'demo.png'}"
    )
