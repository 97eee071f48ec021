"""The representations that a 3D cache can have, by name."""

from typing import TYPE_CHECKING, Any, Literal, get_args

from clipset.errors import InputError

if TYPE_CHECKING:
    from models.cache3d.cache import Cache
    from models.cache3d.predicted_gaussians import Predictor

Representation = Literal["points", "tsdf", "gaussians", "mvsplat"]


def create_cache(
    representation: Representation = "gaussians",
    network: "Predictor | None" = None,
    **options: Any,
) -> "Cache":
    """Return an empty cache. Only "mvsplat" uses `network`, and the options are `Cache`'s.

    Example:
        cache = create_cache("points")
        cache.update(Views(frames, camera_from_world, intrinsics, depth))
        frames, masks = cache.render(path, path_intrinsics, height=256, width=256)
    """
    from models.cache3d.lifted_gaussians import LiftedGaussians
    from models.cache3d.point_cloud import PointCloud
    from models.cache3d.predicted_gaussians import PredictedGaussians
    from models.cache3d.tsdf import VoxelGrid

    match representation:
        case "points":
            return PointCloud(**options)
        case "tsdf":
            return VoxelGrid(**options)
        case "gaussians":
            return LiftedGaussians(**options)
        case "mvsplat" if network is not None:
            return PredictedGaussians(network, **options)
        case "mvsplat":
            raise InputError("the mvsplat cache needs a network: see models.cache3d.mvsplat.load")
    raise InputError(f"3D cache {representation!r} is none of {get_args(Representation)}")
