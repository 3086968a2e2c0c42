"""An exact, cheaper form of the FPN's costliest convolution."""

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
