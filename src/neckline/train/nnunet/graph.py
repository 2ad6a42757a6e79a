"""An nnU-Net's tensors as an ONNX graph that computes the same with less work."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from neckline.train.nnunet.tensors import Tensors
from neckline.train.nnunet.trained import Layout, unsupported


@dataclass(frozen=True)
class _Features:
    name: str
    channels: int


def to_onnx(layout: Layout, tensors: Tensors, window: Sequence[int], outputs: int) -> bytes:
    if set(layout.strides[0]) != {1} or np.any(np.mod(window, np.prod(layout.strides, axis=0))):
        raise unsupported(f"the strides {layout.strides} on a window of {tuple(window)}")
    graph, skips, x = _Graph(layout, tensors), [], _Features("window", 1)
    if layout.stem:
        x = graph.plain(x, layout.stem)
    unit = graph.residual if layout.stem else graph.plain
    for stride, (first, *others) in zip(layout.strides, layout.encoder, strict=True):
        x = unit(x, first, stride)
        for name in others:
            x = unit(x, name)
        skips.append(x)
    for up, skip, stride, (first, *others) in zip(
        layout.ups, skips[-2::-1], layout.strides[:0:-1], layout.decoder, strict=True
    ):
        x = graph.joined(x, skip, up, first, stride)
        for name in others:
            x = graph.plain(x, name)
    head = tensors.take(f"{layout.head}.weight", outputs, x.channels)
    scores = graph.add("Conv", x.name, head, tensors.bias(layout.head, outputs))
    if layout.softmax:
        scores = graph.add("Softmax", scores, axis=1)
    tensors.check_all_used(layout.spare)
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, (1, channels, *window))]
        for name, channels in (("window", 1), (scores, outputs))
    ]
    whole = helper.make_graph(graph.nodes, "nnunet", ends[0], ends[1], graph.constants)
    return helper.make_model(whole, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()


class _Graph:
    def __init__(self, layout: Layout, tensors: Tensors) -> None:
        self._layout, self._tensors = layout, tensors
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operation: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [part if isinstance(part, str) else self._constant(part) for part in inputs]
        name = f"{operation}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, names, [name], name, **attributes))
        return name

    def plain(self, x: _Features, name: str, stride: Sequence[int] | None = None) -> _Features:
        return self._activated(self._normed_convolution(x, name, stride))

    def residual(self, x: _Features, name: str, stride: Sequence[int] | None = None) -> _Features:
        main = self._normed_convolution(self.plain(x, f"{name}.conv1", stride), f"{name}.conv2")
        pooled = max(stride or [1]) > 1
        if pooled:
            x = _Features(self.add("AveragePool", x.name, kernel_shape=stride, strides=stride), x.channels)
        if x.channels != main.channels:
            x = self._normed_convolution(x, f"{name}.skip.{int(pooled)}")
        return self._activated(_Features(self.add("Add", main.name, x.name), main.channels))

    def joined(self, below: _Features, skip: _Features, up: str, name: str, stride: Sequence[int]) -> _Features:
        """Upsampling, joining and convolving are all linear, so two convolutions and a sum do the same.

        That saves a quarter of their arithmetic, and the largest array of the network.
        """
        spread = self._tensors.take(f"{up}.weight", below.channels, skip.channels, *stride)
        from_below, from_skip = np.split(self._kernel(name, 2 * skip.channels), 2, axis=1)
        source, bias = below.name, self._tensors.bias(up, skip.channels)
        if bias.any():
            # It must fade at the window's edge, so it becomes the weight of a channel of ones. Channels go in pairs.
            margins = np.zeros((2, spread.ndim), np.int64)
            margins[1, 1] = 2
            source = self.add("Pad", source, margins.ravel(), np.ones((), np.float32))
            halves = np.broadcast_to(bias.reshape(-1, *[1] * len(stride)) / 2, (2, *spread.shape[1:]))
            spread = np.concatenate([spread, halves])
        upper = self.add("ConvTranspose", source, _composed(spread, from_below), strides=stride, pads=_pads(from_below))
        total = self.add("Add", upper, self.add("Conv", skip.name, from_skip, pads=_pads(from_skip)))
        return self._activated(self._normed(_Features(total, len(from_skip)), name))

    def _normed_convolution(self, x: _Features, name: str, stride: Sequence[int] | None = None) -> _Features:
        kernel = self._kernel(name, x.channels)
        convolved = self.add("Conv", x.name, kernel, strides=stride, pads=_pads(kernel))
        return self._normed(_Features(convolved, len(kernel)), name)

    def _kernel(self, name: str, channels: int) -> np.ndarray:
        kernel = self._tensors.take(f"{name}.conv.weight", None, channels)
        if kernel.ndim != 2 + len(self._layout.strides[0]) or not all(size % 2 for size in kernel.shape[2:]):
            raise unsupported(f"a kernel of size {kernel.shape[2:]}")
        self._tensors.bias(f"{name}.conv", len(kernel))  # the norm that follows takes it off again
        return kernel

    def _normed(self, x: _Features, name: str) -> _Features:
        affine = (self._tensors.take(f"{name}.{self._layout.norm}.{part}", x.channels) for part in ("weight", "bias"))
        normed = self.add("InstanceNormalization", x.name, *affine, epsilon=float(self._layout.epsilon))
        return _Features(normed, x.channels)

    def _activated(self, x: _Features) -> _Features:
        return _Features(self.add("LeakyRelu", x.name, alpha=float(self._layout.slope)), x.channels)

    def _constant(self, values: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(values, f"constant_{len(self.constants)}"))
        return self.constants[-1].name


def _pads(kernel: np.ndarray) -> list[int]:
    return [size // 2 for size in kernel.shape[2:]] * 2


def _composed(spread: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """One transposed convolution in place of `spread`, whose size is its stride, followed by a convolution."""
    stride, size = spread.shape[2:], kernel.shape[2:]
    turned = np.flip(kernel, tuple(range(2, kernel.ndim))).swapaxes(0, 1).copy()
    result = np.zeros((len(spread), len(kernel), *(np.add(stride, size) - 1)), np.float32)
    for offset in np.ndindex(stride):
        reach = (slice(start, start + length) for start, length in zip(offset, size, strict=True))
        result[:, :, *reach] += np.tensordot(spread[:, :, *offset], turned, axes=1)
    return result
