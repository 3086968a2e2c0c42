"""Fitting an upright ellipse to edge points, of which many may lie elsewhere."""

import math

import numpy as np
import tensorflow as tf

_ON_EDGE = 0.012  # in the points' unit, which is half of the picture's longer side
_MOST_SQUASHED = 1.7  # some data sets were resized to squares, which makes the field an oval
_SAMPLES = np.random.default_rng(0).random((192, 4), np.float32)  # fixed, so a fit is repeatable


def fit_ellipse(points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """RANSAC, which ignores notches, flat edges and text.

    It gives the centre, the radii, and the length of edge that agrees: 0 if there is no ellipse.
    """
    x, y = tf.unstack(tf.concat([points, [[-1.0, -1.0]]], 0), num=2, axis=1)  # never empty
    # An upright ellipse is linear in (a, b, c, d): x² + y² = a x + b y + c + d (x² − y²).
    terms, squares = tf.stack([x, y, tf.ones_like(x), x**2 - y**2], 1), (x**2 + y**2)[:, None]

    def distances(centre: tf.Tensor, radii: tf.Tensor) -> tf.Tensor:
        u, v = (x - centre[..., :1]) / radii[..., :1], (y - centre[..., 1:]) / radii[..., 1:]
        short, long = tf.reduce_min(radii, -1, True), tf.reduce_max(radii, -1, True)
        plausible = (long < _MOST_SQUASHED * short) & (short > 0.1) & (short < 1.5)
        return tf.where(plausible, tf.abs(tf.sqrt(u**2 + v**2) - 1) * long, 1.0)

    chosen = tf.cast(_SAMPLES * tf.cast(tf.size(x) - 1, tf.float32), tf.int32)
    tried = distances(*_least_squares(tf.gather(terms, chosen), tf.gather(squares, chosen)))
    away = tried[tf.argmax(tf.reduce_sum(tf.cast(tried < _ON_EDGE, tf.float32), 1))]
    # Weights that fade with the distance make the result independent of the sample that won.
    for reach in (2, 1, 1, 0.5, 0.5, 0.5):
        weights = tf.nn.relu(1 - (away / (reach * _ON_EDGE)) ** 2)[:, None]
        centre, radii = _least_squares(terms * weights, squares * weights)
        away = distances(centre, radii)
    # The sides of a rectangle, or the outline of a dark patch, agree with no ellipse this well.
    inliers = tf.cast(away < _ON_EDGE, tf.float32)
    arc = tf.reduce_sum(inliers) * _ON_EDGE / 1.5
    found = (arc > 0.1 * math.tau * tf.reduce_min(radii)) & (tf.reduce_mean(inliers) > 0.4)
    return centre, radii, tf.where(found, arc, 0.0)


def _least_squares(terms: tf.Tensor, squares: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    # The last ridge leans towards a circle where short arcs leave the shape open.
    ridge = np.diag([1e-5, 1e-5, 1e-5, 1e-3])
    normal = tf.cast(tf.matmul(terms, terms, transpose_a=True), tf.float64)
    moments = tf.cast(tf.matmul(terms, squares, transpose_a=True), tf.float64)
    solution = tf.cast(tf.linalg.solve(normal + ridge, moments), tf.float32)
    a, b, c, d = tf.unstack(solution, num=4, axis=-2)
    stretch = tf.maximum(tf.concat([1 - d, 1 + d], -1), 1e-3)
    centre = tf.concat([a, b], -1) / (2 * stretch)
    level = c + tf.reduce_sum(stretch * centre**2, -1, keepdims=True)
    return centre, tf.sqrt(tf.maximum(level, 1e-6) / stretch)
