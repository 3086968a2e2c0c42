"""Telling images on the 0 to 255 scale from those scaled as other Keras models want them."""

import tensorflow as tf

MISSCALED = "pixel values from 0 to 255 are expected: do not rescale or standardise the images"
_DIMMEST_PEAK = 2.0  # above 1 and the overshoot of resizing; far below any gradable photograph's
_OVERSHOOT = 64.0  # a cubic resize or added noise leaves the scale by less


def is_misscaled(images: tf.Tensor) -> tf.Tensor:
    """Which of `images`, `[batch, height, width, 3]`, are not on the 0 to 255 scale: `[batch]`.

    That is those scaled 0 to 1 or -1 to 1, standardised, centred, of 16 bits, or not finite. An
    all-zero image passes, since it is black on every scale. It works eagerly and in a graph.
    """
    images, axes = tf.cast(images, tf.float32), [1, 2, 3]
    low, high = tf.reduce_min(images, axes), tf.reduce_max(images, axes)
    mean = tf.reduce_mean(images, axes)  # unlike the extremes, it is sure to carry a NaN
    # Standardised values are mostly small, however far the brightest lies, and some are negative.
    is_bright = (high > _DIMMEST_PEAK) & ((low >= 0) | (mean > 2 * _DIMMEST_PEAK))
    is_within = (low >= -_OVERSHOOT) & (high <= 255 + _OVERSHOOT) & tf.math.is_finite(mean)
    return ~(is_within & (is_bright | ((low == 0) & (high == 0))))
