"""From four layers' tokens to depth and confidence: a dense prediction transformer (DPT) head."""

from collections.abc import Sequence

from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from annotate.geometry.vggt.inputs import PATCH
from annotate.geometry.vggt.positions import grid_table
from annotate.geometry.vggt.sizes import Sizes

Features = Float[Tensor, "frame channel row column"]


class DepthHead(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        finest, fine, _, coarsest = sizes.pyramid_widths
        width = sizes.fusion_width
        self.norm = nn.LayerNorm(2 * sizes.width)
        self.projects = nn.ModuleList(
            nn.Conv2d(2 * sizes.width, channels, 1) for channels in sizes.pyramid_widths
        )
        self.resize_layers = nn.ModuleList(
            [
                nn.ConvTranspose2d(finest, finest, 4, stride=4),
                nn.ConvTranspose2d(fine, fine, 2, stride=2),
                nn.Identity(),
                nn.Conv2d(coarsest, coarsest, 3, stride=2, padding=1),
            ]
        )
        self.scratch = nn.ModuleDict()
        for number, channels in enumerate(sizes.pyramid_widths, start=1):
            self.scratch[f"layer{number}_rn"] = nn.Conv2d(channels, width, 3, padding=1, bias=False)
            self.scratch[f"refinenet{number}"] = Fusion(width, is_coarsest=number == 4)
        self.scratch["output_conv1"] = nn.Conv2d(width, width // 2, 3, padding=1)
        self.scratch["output_conv2"] = nn.Sequential(
            nn.Conv2d(width // 2, sizes.output_width, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(sizes.output_width, 2, 1),
        )

    def project(self, level: int, patches: Float[Tensor, "frame row column width"]) -> Features:
        """One layer's patch tokens as a level of the pyramid, finest first."""
        return _add_positions(self.projects[level](self.norm(patches).permute(0, 3, 1, 2)))

    def forward(self, pyramid: Sequence[Features]) -> Float[Tensor, "frame 2 height width"]:
        """Depth, and a confidence that starts at 1 and has no upper bound."""
        rows, columns = pyramid[0].shape[-2:]
        features = None
        for level, next_scale in ((3, 1), (2, 2), (1, 4), (0, 8)):
            resized = self.resize_layers[level](pyramid[level])
            lateral = self.scratch[f"layer{level + 1}_rn"](resized)
            fused = self.scratch[f"refinenet{level + 1}"](lateral, features)
            features = _resize(fused, rows * next_scale, columns * next_scale)
        features = self.scratch["output_conv1"](features)
        features = _add_positions(_resize(features, rows * PATCH, columns * PATCH))
        maps = self.scratch["output_conv2"](features).exp()
        maps[:, 1] += 1
        return maps


class Fusion(nn.Module):
    """Adds a level of the pyramid to what the coarser ones gave.

    VGGT enlarges the result before `out_conv`. The two commute, so here the caller enlarges it
    afterwards, and the convolution has a quarter of the work.
    """

    def __init__(self, width: int, is_coarsest: bool) -> None:
        super().__init__()
        if not is_coarsest:
            self.resConfUnit1 = ResidualUnit(width)
        self.resConfUnit2 = ResidualUnit(width)
        self.out_conv = nn.Conv2d(width, width, 1)

    def forward(self, lateral: Features, coarser: Features | None) -> Features:
        features = lateral if coarser is None else self.resConfUnit1(lateral).add_(coarser)
        return self.out_conv(self.resConfUnit2(features))


class ResidualUnit(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(width, width, 3, padding=1)
        self.conv2 = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, features: Features) -> Features:
        # The skip connection is rectified too: VGGT was trained with this ReLU in place.
        features = features.relu_()
        return self.conv2(self.conv1(features).relu_()).add_(features)


def _resize(features: Features, rows: int, columns: int) -> Features:
    return functional.interpolate(features, (rows, columns), mode="bilinear", align_corners=True)


def _add_positions(features: Features) -> Features:
    _, channels, rows, columns = features.shape
    return features.add_(grid_table(rows, columns, channels, features.device))
