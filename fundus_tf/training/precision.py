"""In `train`, bfloat16 for wide convolutions, which it makes twice as fast on a CPU that has it."""

import contextlib
from collections.abc import Iterator

import keras

from fundus_tf.backbones.networks import wide_layers
from fundus_tf.utils.hardware import may_use_bfloat16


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
