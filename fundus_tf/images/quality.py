"""The quality check: a small network that says how well a picture shows a retina.

`shipped/MODEL_CARD.md` is its model card, and `experiments/quality` trains it.
"""

import functools
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf
from safetensors.numpy import load_file

from fundus_tf.images.field import Field, field_mask, resample, sides_of
from fundus_tf.images.filters import exposure_gain
from fundus_tf.utils.errors import Status

WEIGHTS = Path(__file__).parent / "shipped" / "quality.safetensors"
SIZE = 256
REASONS = (Status.TOO_DARK, Status.NO_DETAIL, Status.NOT_FUNDUS)
LEAST_QUALITY = 0.5
SMALLEST_FIELD = 128  # pixels across
_BLACK = 20  # with no pixel as bright, there is no field for the network to judge
# MobileNetV3-Small in its minimal form (Howard et al. 2019): each block's stride.
STRIDES = (2, 2, 1, 2, 1, 1, 1, 1, 2, 1, 1)

Weights = Mapping[str, tf.Tensor | np.ndarray]


def assess(pixels: tf.Tensor, field: Field) -> tuple[tf.Tensor, tf.Tensor]:
    """Status.OK or the reason to refuse, and the quality from 0 to 1."""
    logits = network(_shipped(), view(pixels, field)[None])[0]
    across = tf.reduce_min((field.visible[2:] - field.visible[:2]) * sides_of(pixels))
    is_small = across < SMALLEST_FIELD
    quality = tf.where(is_small, 0.0, score(logits))
    reason = tf.gather(list(map(str, REASONS)), tf.argmax(logits[2:]))
    reason = tf.where(is_small, str(Status.TOO_SMALL), reason)
    reason = tf.where(tf.reduce_max(pixels) < _BLACK, str(Status.TOO_DARK), reason)
    return tf.where(quality >= LEAST_QUALITY, str(Status.OK), reason), quality


def score(logits: tf.Tensor) -> tf.Tensor:
    """The first logit decides on refusal. The strict reader's ranks the photographs that pass."""
    usable, strict = tf.sigmoid(logits[..., 0]), tf.sigmoid(logits[..., 1])
    return tf.minimum(usable, LEAST_QUALITY + strict * tf.nn.relu(usable - LEAST_QUALITY))


def view(pixels: tf.Tensor, field: Field) -> tf.Tensor:
    """The field in its own colours, with the exposure levelled as it is for grading."""
    mask = field_mask(field, SIZE)
    image = tf.ensure_shape(resample(pixels, field.crop, [SIZE, SIZE]), [SIZE, SIZE, 3])
    return image * (mask * exposure_gain(image, mask) / 127.5) - 1


def network(weights: Weights, views: tf.Tensor) -> tf.Tensor:
    """Logits: that it can be graded, that a strict reader would accept it, and each of `REASONS`.

    It is made of plain operations, with batch norm folded in, because building a Keras model would
    delay every command's start.
    """

    def layer(x: tf.Tensor, name: str, stride: int = 1) -> tf.Tensor:
        kernel, strides = weights[f"{name}.kernel"], [1, stride, stride, 1]
        if name.endswith("depthwise"):
            x = tf.nn.depthwise_conv2d(x, kernel, strides, "SAME")
        elif name == "stem":
            x = tf.nn.conv2d(x, kernel, strides, "SAME")
        else:
            rows = tf.reshape(x, [-1, x.shape[-1]]) @ kernel + weights[f"{name}.bias"]
            return tf.reshape(rows, [-1, *x.shape[1:-1], rows.shape[-1]])
        return tf.nn.bias_add(x, weights[f"{name}.bias"])

    x = tf.nn.relu(layer(views, "stem", 2))
    for n, stride in enumerate(STRIDES):
        wide = tf.nn.relu(layer(x, f"{n}.expand")) if n else x
        change = layer(tf.nn.relu(layer(wide, f"{n}.depthwise", stride)), f"{n}.project")
        x = x + change if x.shape[1:] == change.shape[1:] else change
    return layer(tf.reduce_mean(tf.nn.relu(layer(x, "top")), [1, 2]), "head")


@functools.cache
def _shipped() -> Weights:
    return load_file(WEIGHTS)
