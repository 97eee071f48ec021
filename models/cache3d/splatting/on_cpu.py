"""Hands Gaussians to the compiled rasteriser, sharing the frames out among torch's threads."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from models.cache3d.camera import Camera, as_tensor
from models.cache3d.gaussians import Gaussians
from models.cache3d.harmonics import colours_from
from models.cache3d.splatting.rules import Splatted

# Below this many Gaussians a frame, starting threads costs more than it saves.
_MIN_FOR_THREADS = 10_000


def splat_on_cpu(gaussians: Gaussians, cameras: Sequence[Camera], blur: float) -> Splatted:
    from models.cache3d.splatting.projection import project
    from models.cache3d.splatting.tiles import rasterise

    scene = Gaussians(
        *(each.detach().cpu().float().contiguous() for each in vars(gaussians).values())
    )
    shapes = scene.means.numpy(), scene.covariances.numpy(), scene.opacities.numpy()
    images = np.empty((len(cameras), 5, cameras[0].height, cameras[0].width), np.float32)

    def colours_for(camera: Camera) -> np.ndarray:
        return colours_from(scene, as_tensor(camera.centre, scene.means.device)).numpy()

    from_every_side = colours_for(cameras[0]) if scene.degree == 0 else None

    def draw_frame(camera: Camera, image: np.ndarray) -> None:
        colours = colours_for(camera) if from_every_side is None else from_every_side
        size = camera.height, camera.width
        rasterise(*project(*shapes, colours, camera.pixel_from_world, float(blur), *size), image)

    threads = min(torch.get_num_threads(), len(cameras)) if len(scene) >= _MIN_FOR_THREADS else 1
    with ThreadPoolExecutor(threads) as pool:
        list((pool.map if threads > 1 else map)(draw_frame, cameras, images))
    return Splatted(*torch.from_numpy(images).split([3, 1, 1], dim=1))
