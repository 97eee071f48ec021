"""The Inflated 3D Inception network (Carreira and Zisserman, 2017), for inference.

Its tensors are named as in VideoGPT's `i3d_pretrained_400.pt`.
"""

from collections import OrderedDict

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

CLASSES = 400
FRAME_SIZE = 224
# Time is halved three times, rounding up, and the last pooling spans two steps.
MIN_FRAMES = 9

Volume = Float[Tensor, "batch channel frame height width"]
Triple = tuple[int, int, int]


def pad_same(volume: Volume, kernel: Triple, stride: Triple) -> Volume:
    """TensorFlow's SAME padding, with which the weights were trained: the odd zero goes last."""
    padding: list[int] = []
    for size, window, step in zip(volume.shape[2:], kernel, stride, strict=True):
        total = max(window - (size % step or step), 0)
        padding = [total // 2, total - total // 2, *padding]
    return functional.pad(volume, padding) if any(padding) else volume


class Convolution(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> None:
        super().__init__()
        self.kernel, self.stride = (kernel, kernel, kernel), (stride, stride, stride)
        self.conv3d = nn.Conv3d(inputs, outputs, kernel, stride, bias=False)
        self.bn = nn.BatchNorm3d(outputs)

    def forward(self, volume: Volume) -> Volume:
        return self.bn(self.conv3d(pad_same(volume, self.kernel, self.stride))).relu_()


class MaxPool(nn.Module):
    def __init__(self, kernel: Triple, stride: Triple) -> None:
        super().__init__()
        self.kernel, self.stride = kernel, stride

    def forward(self, volume: Volume) -> Volume:
        padded = pad_same(volume, self.kernel, self.stride)
        return functional.max_pool3d(padded, self.kernel, self.stride)


class Inception(nn.Module):
    """Four branches side by side. The two wide ones are given as (bottleneck, output) channels."""

    def __init__(
        self, inputs: int, direct: int, first: tuple[int, int], second: tuple[int, int], pooled: int
    ) -> None:
        super().__init__()
        self.b0 = Convolution(inputs, direct)
        self.b1a, self.b1b = Convolution(inputs, first[0]), Convolution(*first, kernel=3)
        self.b2a, self.b2b = Convolution(inputs, second[0]), Convolution(*second, kernel=3)
        self.b3a, self.b3b = MaxPool((3, 3, 3), (1, 1, 1)), Convolution(inputs, pooled)

    def forward(self, volume: Volume) -> Volume:
        branches = ((self.b1a, self.b1b), (self.b2a, self.b2b), (self.b3a, self.b3b))
        return torch.cat([self.b0(volume), *(last(first(volume)) for first, last in branches)], 1)


def build_i3d() -> nn.Sequential:
    """Videos in [-1, 1], 224 pixels square, to logits of shape (batch, 400, step, 1, 1)."""
    return nn.Sequential(
        OrderedDict(
            Conv3d_1a_7x7=Convolution(3, 64, kernel=7, stride=2),
            pool_2=MaxPool((1, 3, 3), (1, 2, 2)),
            Conv3d_2b_1x1=Convolution(64, 64),
            Conv3d_2c_3x3=Convolution(64, 192, kernel=3),
            pool_3=MaxPool((1, 3, 3), (1, 2, 2)),
            Mixed_3b=Inception(192, 64, (96, 128), (16, 32), 32),
            Mixed_3c=Inception(256, 128, (128, 192), (32, 96), 64),
            pool_4=MaxPool((3, 3, 3), (2, 2, 2)),
            Mixed_4b=Inception(480, 192, (96, 208), (16, 48), 64),
            Mixed_4c=Inception(512, 160, (112, 224), (24, 64), 64),
            Mixed_4d=Inception(512, 128, (128, 256), (24, 64), 64),
            Mixed_4e=Inception(512, 112, (144, 288), (32, 64), 64),
            Mixed_4f=Inception(528, 256, (160, 320), (32, 128), 128),
            pool_5=MaxPool((2, 2, 2), (2, 2, 2)),
            Mixed_5b=Inception(832, 256, (160, 320), (32, 128), 128),
            Mixed_5c=Inception(832, 384, (192, 384), (48, 128), 128),
            average=nn.AvgPool3d((2, 7, 7), stride=1),
            logits=nn.Sequential(OrderedDict(conv3d=nn.Conv3d(1024, CLASSES, 1))),
        )
    )
