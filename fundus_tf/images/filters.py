"""Filters that look at the field of view alone."""

import numpy as np
import tensorflow as tf

_EXPOSURE = 100.0  # the mean level of a well-lit field


def blur_within(image: tf.Tensor, mask: tf.Tensor, sigma: float) -> tf.Tensor:
    """Blur a square picture over the mask's pixels alone, so the surround leaves no ring."""
    size = image.shape[0]
    # A wide blur has no fine detail, so a coarser grid gives the same for far less.
    step = next(s for s in (4, 2, 1) if s == 1 or (size % s == 0 and sigma >= 1.5 * s))
    weighted = tf.concat([_pooled(image * mask, step), _pooled(mask, step)], -1)
    # Pooling and interpolation blur too.
    variance = (sigma / step) ** 2 - (0.25 if step > 1 else 0)
    offsets = np.arange(size // step)
    kernel = np.exp(-((offsets - offsets[:, None]) ** 2) / (2 * variance))
    kernel = tf.constant(np.where(kernel > 1e-6, kernel, 0), tf.float32)
    planes = kernel @ tf.transpose(weighted, [2, 0, 1]) @ kernel
    blurred = tf.transpose(tf.math.divide_no_nan(planes[:-1], planes[-1:]), [1, 2, 0])
    return tf.image.resize(blurred, [size, size]) if step > 1 else blurred


def _pooled(image: tf.Tensor, step: int) -> tf.Tensor:
    """Each block's sum. Without oneDNN, TensorFlow's own pooling is far slower."""
    size, _, channels = image.shape
    rows = tf.reduce_sum(tf.reshape(image, [size // step, step, size * channels]), 1)
    return tf.reduce_sum(tf.reshape(rows, [size // step, size // step, step, channels]), 2)


def mean_within(image: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Each channel's mean over the mask."""
    return tf.math.divide_no_nan(tf.reduce_sum(image * mask, [0, 1]), tf.reduce_sum(mask))


def exposure_gain(image: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """A lesion's contrast falls with the exposure; without this a dim photograph looks healthy."""
    level = tf.reduce_mean(mean_within(image, mask))
    return _EXPOSURE / tf.maximum(level, _EXPOSURE / 4)
