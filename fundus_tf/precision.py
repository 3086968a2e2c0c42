"""bfloat16 for wide convolutions, which it makes twice as fast on a CPU that has it."""

import contextlib
from collections.abc import Iterator

import keras

from fundus_tf.libraries import may_use_bfloat16
from fundus_tf.networks import layers_of

_WIDE = 280  # multiplications per value read or written, from which the casts pay


@contextlib.contextmanager
def quick_convolutions(model: keras.Model) -> Iterator[None]:
    """Holds while a step is traced. Weights, losses, predictions and saved files stay float32."""
    wide = wide_layers(model)
    if wide and not may_use_bfloat16():
        wide = []
    for layer in wide:
        layer.dtype_policy = "mixed_bfloat16"
    try:
        yield
    finally:
        for layer in wide:
            layer.dtype_policy = "float32"


def wide_layers(model: keras.Model) -> list[keras.Layer]:
    return [layer for layer in layers_of(model) if _is_wide(layer)]


def _is_wide(layer: keras.Layer) -> bool:
    kernel = getattr(layer, "kernel", None)
    if kernel is None or kernel.ndim != 4 or layer.dtype_policy.name != "float32":
        return False
    rows, columns, inputs, outputs = kernel.shape
    return rows * columns > 1 and rows * columns * inputs * outputs / (inputs + outputs) >= _WIDE
