"""The network's dimensions, and the memory that they ask for."""

from dataclasses import dataclass
from typing import Self

from clipset.support.weights import Shapes

# With a 16-bit backbone and square frames, which have the most tokens, live tensors come to 2.8 GB
# of weights and 0.06 GB a frame. The rest is room for the allocator's waste.
_FIXED_BYTES = 6.0e9  # Weights, the depth head's working space and the CUDA context.
_BYTES_PER_FRAME = 0.075e9


def gpu_bytes_needed(chunk_frames: int) -> int:
    """An estimate for VGGT-1B."""
    return int(_FIXED_BYTES + _BYTES_PER_FRAME * chunk_frames)


@dataclass(frozen=True)
class Sizes:
    """The defaults are VGGT-1B's."""

    width: int = 1024
    heads: int = 16
    encoder_layers: int = 24
    layers: int = 24
    """Pairs of a frame block and a global block."""
    camera_layers: int = 4
    pyramid_widths: tuple[int, ...] = (256, 512, 1024, 1024)
    fusion_width: int = 256
    output_width: int = 32

    @classmethod
    def of_checkpoint(cls, shapes: Shapes) -> Self:
        """Raises KeyError for a tensor that every VGGT has."""

        def count(blocks: str) -> int:
            return sum(name.startswith(blocks) and "norm1.weight" in name for name in shapes)

        width = shapes["aggregator.camera_token"][-1]
        return cls(
            width=width,
            heads=width // shapes["aggregator.frame_blocks.0.attn.q_norm.weight"][0],
            encoder_layers=count("aggregator.patch_embed.blocks."),
            layers=count("aggregator.frame_blocks."),
            camera_layers=count("camera_head.trunk."),
            pyramid_widths=tuple(shapes[f"depth_head.projects.{i}.bias"][0] for i in range(4)),
            fusion_width=shapes["depth_head.scratch.layer1_rn.weight"][0],
            output_width=shapes["depth_head.scratch.output_conv2.0.bias"][0],
        )

    @property
    def pyramid_layers(self) -> tuple[int, ...]:
        """The layers that the depth head reads: 4, 11, 17 and 23 of 24, or in that proportion."""
        return tuple(layer * self.layers // 24 for layer in (4, 11, 17, 23))
