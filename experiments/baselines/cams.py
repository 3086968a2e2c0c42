"""Class activation maps as RRM computes them (Zhang et al. 2020)."""

import keras
from keras import KerasTensor as Tensor
from keras import ops

from explain_tf.activations import class_activations
from fundus_tf.backbones.networks import at_size

_SCALES = (0.5, 1, 1.5, 2)


def labelled_cams(
    encoder: keras.Model, head: keras.Model, images: Tensor, labels: Tensor
) -> Tensor:
    """`[batch, size, size, N]`: a map's maximum is 1, or it is empty if its label is absent."""
    size, total = images.shape[1], 0.0
    for scale in _SCALES:
        side = round(scale * size)
        features = at_size(encoder, side)(ops.image.resize(images, (side, side)), training=False)
        total += ops.image.resize(ops.relu(class_activations(head, features[-1])), (size, size))
    cams = total * ops.relu(labels)[:, None, None]
    return ops.stop_gradient(ops.divide_no_nan(cams, ops.max(cams, axis=(1, 2), keepdims=True)))
