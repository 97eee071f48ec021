"""nerfstudio's transforms.json, with depth maps, masks and starting points."""

from pathlib import Path

import numpy as np

from clipset.cameras import in_pixels, invert
from clipset.formats.interface import Format
from clipset.formats.ply import write_ply
from clipset.formats.writing.scene import Scene, write_json

# nerfstudio multiplies depth by 0.001. The maps are floats, as 16 bits would end at 65 units.
DEPTH_STEPS_PER_UNIT = 1000
_OPENCV_FROM_OPENGL = np.diag([1.0, -1, -1, 1])


def export_nerfstudio(scene: Scene, folder: Path) -> None:
    clip, folder = scene.clip, folder / scene.name
    names = scene.write_images(folder / "images")
    masks = scene.write_masks(folder / "masks", names)
    lenses = in_pixels(scene.trajectory.intrinsics, clip.height, clip.width)
    world_from_opengl = invert(scene.trajectory.camera_from_world) @ _OPENCV_FROM_OPENGL
    frames: list[dict[str, object]] = []
    for view, name in enumerate(names):
        (fl_x, _, cx), (_, fl_y, cy), _ = lenses[view].tolist()
        frames.append(
            {"file_path": f"images/{name}"}
            | {"fl_x": fl_x, "fl_y": fl_y, "cx": cx, "cy": cy}
            | {"transform_matrix": world_from_opengl[view].tolist()}
        )
    for view, name in enumerate(masks):
        frames[view]["mask_path"] = f"masks/{name}"
    for view, depth in enumerate(() if "no_depth" in clip.flags else scene.depth()):
        frames[view]["depth_file_path"] = path = f"depth/{Path(names[view]).stem}.npy"
        (folder / "depth").mkdir(exist_ok=True)
        np.save(folder / path, depth * np.float32(DEPTH_STEPS_PER_UNIT))
    transforms = {"camera_model": "OPENCV", "w": clip.width, "h": clip.height, "frames": frames}
    cloud = scene.cloud()
    if len(cloud.points):
        write_ply(folder / "points.ply", cloud)
        transforms["ply_file_path"] = "points.ply"
    write_json(folder / "transforms.json", transforms)


FORMAT = Format(write_clip=export_nerfstudio, has_depth=True)
