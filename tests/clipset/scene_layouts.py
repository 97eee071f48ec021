"""A rendered tour in the layouts of other tools, each written from its own description."""

import json

import cv2
import numpy as np
import pycolmap
from scipy.spatial.transform import Rotation

from tests.clipset import videos

UNPOSED = 2  # The frame that has no pose in any of the layouts.
UNIX_S = 1305031102.175304


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    else:
        cv2.imwrite(str(path), content[..., ::-1] if content.ndim == 3 else content)
    return path


def table(rows, gap=" "):
    return "".join(gap.join(f"{value:.9f}" for value in row) + "\n" for row in rows)


def pixel_matrix(tour, first_centre):
    """COLMAP and nerfstudio put the centre of the first pixel at 0.5, and OpenCV at 0."""
    height, width = tour.frames.shape[1:3]
    matrix = tour.intrinsics[0] * [[width], [height], [1]]
    matrix[:2, 2] += first_centre - 0.5
    return matrix


def position_and_xyzw(tour):
    world_from_camera = np.linalg.inv(tour.camera_from_world)
    xyzw = Rotation.from_matrix(world_from_camera[:, :3, :3]).as_quat()
    return np.hstack([world_from_camera[:, :3, 3], xyzw])


def posed(rows):
    return np.delete(rows, UNPOSED, axis=0)


def millimetres(depth):
    return np.round(1000 * depth).astype(np.uint16)


def colmap(tour, folder, model="sparse/0", binary=True, lens=("PINHOLE",), names=None):
    """By pycolmap. The ids of its images run against time."""
    height, width = tour.frames.shape[1:3]
    (fx, _, cx), (_, fy, cy), _ = pixel_matrix(tour, 0.5)
    camera = pycolmap.Camera.create_from_model_name(7, lens[0], fx, width, height)
    focals = [fx, fy][: len(camera.focal_length_idxs())]
    camera.params = [*focals, cx, cy, *lens[1:]]
    reconstruction = pycolmap.Reconstruction()
    reconstruction.add_camera_with_trivial_rig(camera)
    for number, frame in enumerate(tour.frames):
        name = names[number] if names else f"IMG {number}.png"
        put(folder / "images" / name, frame)
        if number != UNPOSED:
            points = np.ones((number % 4, 2))
            image = pycolmap.Image(name=name, keypoints=points, camera_id=7, image_id=900 - number)
            pose = pycolmap.Rigid3d(tour.camera_from_world[number, :3])
            reconstruction.add_image_with_trivial_frame(image, pose)
    (folder / model).mkdir(parents=True, exist_ok=True)
    (reconstruction.write_binary if binary else reconstruction.write_text)(folder / model)
    return camera


def transforms(tour, folder, factor=1):
    """With a `factor` as DL3DV has it: the file describes larger images, which are not there."""
    height, width = np.array(tour.frames.shape[1:3]) * factor
    (fx, _, cx), (_, fy, cy), _ = pixel_matrix(tour, 0.5) * factor
    frames = []
    for number, (frame, depth) in enumerate(zip(tour.frames, tour.depth, strict=True)):
        name = f"frame_{number + 1:05d}.png"
        put(folder / (f"images_{factor}" if factor > 1 else "images") / name, frame)
        put(folder / "depth" / name, millimetres(depth))
        right, down, ahead, position = np.linalg.inv(tour.camera_from_world[number]).T
        matrix = np.column_stack([right, -down, -ahead, position]).tolist()
        paths = {"file_path": f"./images/{name}", "depth_file_path": f"depth/{name}"}
        frames += [paths | {"transform_matrix": matrix}] * (number != UNPOSED)
    camera = {"w": int(width), "h": int(height), "fl_x": fx, "fl_y": fy, "cx": cx, "cy": cy}
    content = camera | {"camera_model": "OPENCV", "k1": 0, "frames": frames[::-1]}
    put(folder / "transforms.json", json.dumps(content))
    return content


def tum_rgbd(tour, folder):
    """Its poses lie 4 ms before and after each frame, and its depth is 9 ms late."""
    seconds = UNIX_S + tour.timestamps_us / 1e6
    for kind, images, delay in [("rgb", tour.frames, 0), ("depth", tour.depth, 0.009)]:
        lines = f"# {kind}\n# timestamp filename\n"
        for time, image in zip(seconds + delay, images, strict=True):
            name = f"{kind}/{time:.6f}.png"
            put(folder / name, image if kind == "rgb" else millimetres(5 * image))
            lines += f"{time:.6f} {name}\n"
        put(folder / f"{kind}.txt", lines)
    rows = []
    for time, pose in zip(posed(seconds), posed(position_and_xyzw(tour)), strict=True):
        for side in (-1, 1):
            turned = Rotation.from_quat(pose[3:]) * Rotation.from_rotvec([0.003 * side, 0, 0])
            rows.append([time + 0.004 * side, *(pose[:3] + 0.005 * side), *turned.as_quat()])
    put(folder / "groundtruth.txt", "# timestamp tx ty tz qx qy qz qw\n" + table(rows))


def kitti(tour, folder):
    """The tour is camera 2's, which stands 6 cm to the left of camera 0."""
    scene, matrix = folder / "sequences/07", pixel_matrix(tour, 0)
    second_from_first = np.eye(4)
    second_from_first[:3, 3] = 0.06, -0.001, 0.004
    for number, frame in enumerate(tour.frames):
        put(scene / f"image_2/{number:06d}.png", frame)
        put(scene / f"image_3/{number:06d}.png", frame[:1, :1])
    projections = {"P0": matrix @ np.eye(3, 4), "P2": matrix @ second_from_first[:3]}
    put(scene / "calib.txt", "".join(f"{k}: {table([p.ravel()])}" for k, p in projections.items()))
    put(scene / "times.txt", "".join(f"{time / 1e6:e}\n" for time in tour.timestamps_us))
    world_from_first = np.linalg.inv(tour.camera_from_world) @ second_from_first
    put(folder / "poses/07.txt", table(world_from_first[:, :3].reshape(-1, 12)))


def scannet(tour, folder):
    """Its depth has half the size, and a camera matrix of its own."""
    for number, (frame, depth) in enumerate(zip(tour.frames, tour.depth, strict=True)):
        put(folder / f"color/{number}.jpg", frame)
        put(folder / f"depth/{number}.png", millimetres(depth[::2, ::2]))
        pose = np.linalg.inv(tour.camera_from_world[number])
        put(folder / f"pose/{number}.txt", table(pose if number != UNPOSED else pose - np.inf))
    for kind, factor in {"color": 1, "depth": 0.5}.items():
        matrix = np.eye(4)
        matrix[:2, :3] = pixel_matrix(tour, 0)[:2] * factor
        put(folder / f"intrinsic/intrinsic_{kind}.txt", table(matrix))


def stray_scanner(tour, folder):
    """As the app does, it records a frame 0 before the video's start. The tour follows that."""
    recorded, matrix = [len(tour.frames) - 1, *range(len(tour.frames))], pixel_matrix(tour, 0)
    times_s = (np.arange(len(recorded)) - 1) / 15
    videos.write(folder / "rgb.mp4", tour.frames[recorded], times_s, options={"crf": "14"})
    put(folder / "camera_matrix.csv", table(matrix, ", ").strip())
    lines = "timestamp, frame, x, y, z, qx, qy, qz, qw\n"
    for number, (frame, pose) in enumerate(
        zip(recorded, position_and_xyzw(tour)[recorded], strict=True)
    ):
        put(folder / f"depth/{number:06d}.png", millimetres(tour.depth[frame]))
        put(folder / f"confidence/{number:06d}.png", np.full(tour.depth[0].shape, 2, np.uint8))
        if frame != UNPOSED:
            lines += f"{5120.3 + number / 14}, {number:06d}, {table([pose], ', ')}"
    put(folder / "odometry.csv", lines)


def video_with_trajectory(tour, folder):
    videos.write(folder / "walk.mp4", tour.frames, fps=15, options={"crf": "14"})
    rows = np.column_stack([UNIX_S + np.arange(len(tour.frames)) / 15, position_and_xyzw(tour)])
    put(folder / "walk.txt", table(posed(rows)))


# By the id that each has when it is written into a folder of its own name.
LAYOUTS = {
    "colmap": colmap,
    "transforms": transforms,
    "tum_rgbd": tum_rgbd,
    "kitti/sequences/07": kitti,
    "scannet": scannet,
    "stray_scanner/rgb": stray_scanner,
    "walk": video_with_trajectory,
}
IN_METRES = {"tum_rgbd", "kitti/sequences/07", "scannet", "stray_scanner/rgb"}
WITH_DEPTH = {"transforms", "tum_rgbd", "scannet", "stray_scanner/rgb"}


def posed_frames(tour, clip_id):
    """KITTI's poses go by line, so none can be missing."""
    frames = np.arange(len(tour.frames))
    return frames if clip_id.startswith("kitti") else posed(frames)
