"""Exact, cheaper forms of the FPN's last two convolutions, which follow an enlargement."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import KerasTensor as Tensor
from keras import ops


@keras.saving.register_keras_serializable("explain_tf")
class PyramidConv(keras.layers.Layer):
    """Nearest-upsample each level to the first one's size, concatenate, and convolve 3×3.

    The kernel is that of the library's convolution. Over a level enlarged f times it equals a
    transposed convolution of stride f and side f + 2, which never builds the enlarged level.
    """

    def __init__(self, filters: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters = filters

    def build(self, shapes: Sequence[tuple[int, ...]]) -> None:
        """One kernel over all the levels' channels."""
        shape = (3, 3, sum(level[-1] for level in shapes), self.filters)
        self.kernel = self.add_weight(name="kernel", shape=shape, initializer="he_uniform")

    def call(self, levels: Sequence[Tensor]) -> Tensor:
        """From the levels, finest first."""
        kernels = ops.split(self.kernel, len(levels), axis=2)
        total = ops.conv(levels[0], kernels[0], padding="same")
        for level, kernel in zip(levels[1:], kernels[1:], strict=True):
            factor = levels[0].shape[1] // level.shape[1]
            # reach[p, k]: whether tap k of the output at position p falls on the enlarged pixel.
            source = np.arange(factor + 2)[:, None] + np.arange(3) - 2
            reach = ops.cast((source >= 0) & (source < factor), kernel.dtype)
            spread = ops.einsum("pk,klio->plio", reach, kernel)
            spread = ops.einsum("ql,plio->pqoi", reach, spread)
            total += ops.conv_transpose(level, spread, strides=factor, padding="same")
        return total

    def compute_output_shape(self, shapes: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
        """On the finest level's grid."""
        return (*shapes[0][:-1], self.filters)

    def get_config(self) -> dict[str, Any]:
        """As Keras stores it."""
        return super().get_config() | {"filters": self.filters}


@keras.saving.register_keras_serializable("explain_tf")
class UpsampledConv(keras.layers.Layer):
    """Enlarge 2× bilinearly, and convolve 3×3, with the library's kernel and bias.

    Away from the border, each of the four pixels that one pixel becomes is a 3×3 convolution of
    the small input, so the many channels are never enlarged.
    """

    # [pixel, tap, neighbour]: how much of each small neighbour a tap reads, along one axis.
    _BLEND = np.array([[3, 1, 0], [1, 3, 0], [0, 3, 1], [0, 1, 3]], "f")[[[0, 1, 2], [1, 2, 3]]] / 4

    def __init__(self, filters: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters = filters

    def build(self, shape: tuple[int, ...]) -> None:
        """As `Conv2D` does."""
        self.kernel = self.add_weight(
            name="kernel", shape=(3, 3, shape[-1], self.filters), initializer="glorot_uniform"
        )
        self.bias = self.add_weight(name="bias", shape=(self.filters,), initializer="zeros")

    def call(self, x: Tensor) -> Tensor:
        """`[batch, h, w, channels]` to `[batch, 2h, 2w, filters]`."""
        kernel = ops.einsum("pki,klco->pilco", self._BLEND, self.kernel)
        kernel = ops.einsum("qlj,pilco->ijcpqo", self._BLEND, kernel)
        fours = ops.conv(x, ops.reshape(kernel, (*kernel.shape[:3], -1))) + ops.tile(self.bias, [4])
        _, rows, columns, _ = fours.shape
        pairs = ops.transpose(
            ops.reshape(fours, (-1, rows, columns, 2, 2 * self.filters)), (0, 1, 3, 2, 4)
        )
        inner = ops.reshape(pairs, (-1, 2 * rows, 2 * columns, self.filters))
        top, bottom = self._plainly(x[:, :2])[:, :2], self._plainly(x[:, -2:])[:, -2:]
        left, right = (
            self._plainly(x[:, :, :2])[:, 2:-2, :2],
            self._plainly(x[:, :, -2:])[:, 2:-2, -2:],
        )
        return ops.concatenate([top, ops.concatenate([left, inner, right], 2), bottom], 1)

    def _plainly(self, strip: Tensor) -> Tensor:
        enlarged = ops.image.resize(strip, (2 * strip.shape[1], 2 * strip.shape[2]))
        return ops.conv(enlarged, self.kernel, padding="same") + self.bias

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Twice the size."""
        return (shape[0], 2 * shape[1], 2 * shape[2], self.filters)

    def get_config(self) -> dict[str, Any]:
        """As Keras stores it."""
        return super().get_config() | {"filters": self.filters}
