"""The published estimator: COLMAP's features and GLOMAP, with the protocol's options.

Features and raw matches hold no randomness, so the trials of a video share them. Everything that
is random (two-view RANSAC, the guided matching that follows it, and mapping) runs in each trial.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
import pycolmap

from clipset.cameras import Intrinsics, Points, centres, in_pixels, rigid
from clipset.video.display import Image
from eval.camera.trial import Trial

OPTIONS: dict[str, Any] = {
    "camera_model": "SIMPLE_PINHOLE",
    "extraction": {"sift": {"estimate_affine_shape": True, "domain_size_pooling": True}},
    "matching": {"guided_matching": True, "max_num_matches": 65536},
    # GLOMAP's RelPoseEstimation.max_epipolar_error: see `use_essential_matrices`.
    "ransac": {"max_error": 4.0},
    "bundle_adjustment": {"refine_focal_length": False, "refine_extra_params": False},
}
SOURCES = ()
# What GLOMAP asks of a pair of images before it trusts their relative pose.
MIN_POINTS = 30
# The path's extent over the scene's distance. Below this a turn and a step look alike, and the
# mapper often settles on the mirror image of the path.
MIN_PARALLAX = 0.15


def prepare(frames: Iterable[Image], intrinsics: Intrinsics, threads: int = 1) -> bytes:
    """A COLMAP database with the frames' features and unverified matches."""
    with _scratch_database() as database:
        images = database.with_name("images")
        images.mkdir()
        for index, frame in enumerate(frames):
            # `cv2.imwrite` would lose a frame silently on a full disk.
            _, png = cv2.imencode(".png", cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
            (images / f"{index:06d}.png").write_bytes(png.tobytes())
        (focal, _, cx), (_, _, cy), _ = in_pixels(intrinsics, *frame.shape[:2])
        reader = pycolmap.ImageReaderOptions(
            camera_model=OPTIONS["camera_model"], camera_params=f"{focal},{cx},{cy}"
        )
        # Importing first numbers the images in order, whichever thread finishes first.
        pycolmap.Database.open(database).close()
        pycolmap.import_images(database, images, pycolmap.CameraMode.SINGLE, options=reader)
        pycolmap.extract_features(
            database,
            images,
            camera_mode=pycolmap.CameraMode.SINGLE,
            reader_options=reader,
            extraction_options=pycolmap.FeatureExtractionOptions(
                **OPTIONS["extraction"], num_threads=threads
            ),
            device=pycolmap.Device.cpu,
        )
        unverified = pycolmap.FeatureMatchingOptions(**OPTIONS["matching"], num_threads=threads)
        unverified.guided_matching, unverified.skip_geometric_verification = False, True
        pycolmap.match_sequential(database, unverified, device=pycolmap.Device.cpu)
        with pycolmap.Database.open(database) as opened:
            opened.clear_two_view_geometries()
        return database.read_bytes()


def solve(matched: bytes, seed: int) -> Trial:
    """One trial on what `prepare` gave. With one thread, a seed always gives the same cameras."""
    with _scratch_database() as database:
        database.write_bytes(matched)
        pycolmap.set_random_seed(seed)
        verification = pycolmap.TwoViewGeometryOptions()
        verification.ransac.mergedict(OPTIONS["ransac"] | {"random_seed": seed})
        pycolmap.match_sequential(
            database,
            matching_options=pycolmap.FeatureMatchingOptions(**OPTIONS["matching"], num_threads=1),
            verification_options=verification,
            device=pycolmap.Device.cpu,
        )
        options = pycolmap.GlobalPipelineOptions(num_threads=1, random_seed=seed)
        options.mapper.bundle_adjustment.mergedict(OPTIONS["bundle_adjustment"])
        manager = pycolmap.ReconstructionManager()
        with pycolmap.Database.open(database) as opened:
            frame_count = opened.num_images()
            use_essential_matrices(opened)
            pycolmap.GlobalPipeline(options, opened, manager).run()
    models = [manager.get(index) for index in range(manager.size())]
    return read_trial(models, frame_count)


def use_essential_matrices(database: pycolmap.Database) -> None:
    """Take every pair's pose from its essential matrix, as the GLOMAP program does.

    COLMAP's port of it decomposes a homography wherever one fits. Between neighbouring frames one
    mostly does, and its wrong solution then turns the whole path.
    """
    kinds = pycolmap.TwoViewGeometryConfiguration
    for pair_id, pair in zip(*database.read_two_view_geometries(), strict=True):
        if pair.E is not None and pair.config in (kinds.PLANAR_OR_PANORAMIC, kinds.UNCALIBRATED):
            pair.config, pair.cam2_from_cam1 = kinds.CALIBRATED, None
            database.update_two_view_geometry(*pycolmap.pair_id_to_image_pair(pair_id), pair)


def read_trial(models: Iterable[pycolmap.Reconstruction], frame_count: int) -> Trial:
    """A cut gives several models, each in a world of its own; only one with every frame counts."""
    model = max(models, key=lambda model: model.num_reg_images(), default=None)
    if model is None:
        return Trial(problem="no reconstruction")
    if (registered := model.num_reg_images()) < frame_count:
        return Trial(None, registered, f"registered {registered} of {frame_count} frames")
    images = sorted(model.images.values(), key=lambda image: image.name)
    matrices = np.array([image.cam_from_world().matrix() for image in images])
    if not np.isfinite(matrices).all():
        return Trial(problem="no reconstruction")
    camera_from_world = rigid(matrices[:, :, :3], matrices[:, :, 3])
    return Trial(camera_from_world, frame_count, _doubt(model, centres(camera_from_world)))


def _doubt(model: pycolmap.Reconstruction, positions: Points) -> str:
    if min(image.num_points3D for image in model.images.values()) < MIN_POINTS:
        return "a frame sees few points"
    points = np.array([point.xyz for point in model.points3D.values()])
    distance = np.median(np.linalg.norm(points - positions.mean(axis=0), axis=1))
    if np.linalg.norm(np.ptp(positions, axis=0)) < MIN_PARALLAX * distance:
        return "little parallax"
    return ""


@contextmanager
def _scratch_database() -> Iterator[Path]:
    # A failed reconstruction is a result here, and no cause for a page of log lines.
    pycolmap.logging.minloglevel = int(pycolmap.logging.FATAL)
    with TemporaryDirectory(prefix="c2v-glomap-") as folder:
        yield Path(folder, "database.db")
