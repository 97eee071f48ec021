"""MVSplat (Chen et al., 2024): 3D Gaussians from posed frames, for inference only.

Layers are named as in the published checkpoint.
"""

from models.cache3d.mvsplat.checkpoint import load
from models.cache3d.mvsplat.network import MVSplat

__all__ = ["MVSplat", "load"]
