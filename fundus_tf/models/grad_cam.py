"""Grad-CAM (Selvaraju et al. 2017), the heat map that any classifier can give."""

from collections.abc import Callable

import tensorflow as tf


def grad_cam(features: tf.Tensor, logits: Callable[[tf.Tensor], tf.Tensor], size: int) -> tf.Tensor:
    """For the sum of the logits, `[batch, size, size]`, with each map's maximum at 1."""
    with tf.GradientTape() as tape:
        tape.watch(features)
        score = tf.reduce_sum(logits(features))
    weights = tf.reduce_mean(tape.gradient(score, features), (1, 2), keepdims=True)
    heat = tf.nn.relu(tf.reduce_sum(weights * features, -1, keepdims=True))
    heat = tf.image.resize(heat, (size, size))[..., 0]
    return tf.math.divide_no_nan(heat, tf.reduce_max(heat, (1, 2), keepdims=True))
