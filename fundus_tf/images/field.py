"""The camera's field of view: where it is, and the way from photograph to model and back."""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

_THUMBNAIL = 256  # the field is found at this size
_ON_EDGE = 1.5  # thumbnail pixels
_MOST_SQUASHED = 1.7  # some data sets were resized to squares, which makes the field an oval
_RIM = 0.015  # of the diameter: the blurred edge, which is left out
_SAMPLES = np.random.default_rng(0).random((192, 4), np.float32)  # fixed, so a fit is repeatable


class Field(NamedTuple):
    """Two boxes, each (left, top, right, bottom) in fractions of the photograph's sides."""

    crop: tf.Tensor  # around the field's ellipse; it may reach beyond the photograph
    visible: tf.Tensor  # what the sensor or a flat edge leaves of it
    is_round: tf.Tensor  # whether an edge was found


def find_field(pixels: tf.Tensor) -> Field:
    """Fit an ellipse to the edge of the surround. With no such edge, the picture is all field."""
    sides = tf.cast(tf.gather(tf.shape(pixels), [1, 0]), tf.float32)
    small = tf.maximum(tf.round(sides * _THUMBNAIL / tf.reduce_max(sides)), 8)
    whole = tf.constant([0.0, 0.0, 1.0, 1.0])
    lit = _foreground(resample(pixels, whole, tf.cast(small[::-1], tf.int32), "box"))

    centre, radii, found = _fit_ellipse(_edge_points(lit), small)
    x, y = tf.range(small[0]) + 0.5, tf.range(small[1])[:, None] + 0.5
    inside = ((x - centre[0]) / radii[0]) ** 2 + ((y - centre[1]) / radii[1]) ** 2 < 1
    visible = _extent(lit & (inside | ~found))

    centre = tf.where(found, centre, (visible[:2] + visible[2:]) / 2)
    radii = tf.where(found, radii, tf.norm(visible[2:] - visible[:2]) / 2)
    crop = tf.concat([centre - radii, centre + radii], 0)
    return Field(crop / tf.tile(small, [2]), visible / tf.tile(small, [2]), found)


def field_mask(field: Field, size: int) -> tf.Tensor:
    """1 on the retina and 0 around it, `[size, size, 1]` in the model's frame."""
    x = (tf.range(size, dtype=tf.float32) + 0.5) / size
    low, high = tf.unstack(to_model(tf.reshape(field.visible, [2, 2]), field.crop))
    columns, rows = ((x > low[axis] + _RIM) & (x < high[axis] - _RIM) for axis in (0, 1))
    disc = (x - 0.5) ** 2 + (x[:, None] - 0.5) ** 2 < (0.5 - _RIM) ** 2
    return tf.cast(disc & columns & rows[:, None], tf.float32)[..., None]


def to_model(points: tf.Tensor, crop: tf.Tensor) -> tf.Tensor:
    """(x, y) in fractions of the photograph, to fractions of the model's input."""
    return (points - crop[..., :2]) / (crop[..., 2:] - crop[..., :2])


def to_photograph(points: tf.Tensor, crop: tf.Tensor) -> tf.Tensor:
    """(x, y) in fractions of the model's input, to fractions of the photograph."""
    return crop[..., :2] + points * (crop[..., 2:] - crop[..., :2])


def uncrop(maps: tf.Tensor, crop: tf.Tensor, shape: tf.Tensor) -> tf.Tensor:
    """Maps in the model's frame, redrawn in the photograph's at `shape` (height, width)."""
    frame = to_model(tf.constant([[0.0, 0.0], [1.0, 1.0]]), crop)
    return resample(maps, tf.reshape(frame, [4]), shape)


def resample(
    pixels: tf.Tensor, box: tf.Tensor, shape: tf.Tensor, kernel: str = "triangle"
) -> tf.Tensor:
    """Crop to `box` and resize to `shape` in one antialiased step; 0 outside the picture."""
    shape = tf.convert_to_tensor(shape, tf.int32)
    sides = tf.cast(tf.shape(pixels)[:2], tf.float32)
    start, end = tf.gather(box, [1, 0]) * sides, tf.gather(box, [3, 2]) * sides
    scale = tf.cast(shape, tf.float32) / (end - start)
    return tf.raw_ops.ScaleAndTranslate(
        images=pixels[None], size=shape, scale=scale, translation=-start * scale, kernel_type=kernel
    )[0]


def _foreground(thumbnail: tf.Tensor) -> tf.Tensor:
    """Pixels that are neither black nor, where the corners share a neutral colour, that colour."""
    corners = tf.gather(
        tf.gather(thumbnail, tf.shape(thumbnail)[0] * [0, 1] + [1, -2]),
        tf.shape(thumbnail)[1] * [0, 1] + [1, -2],
        axis=1,
    )
    # The second darkest corner: text or a notch may cover one, and the field itself another.
    surround = tf.sort(tf.reshape(corners, [4, 3]), axis=0)[1]
    surround *= tf.cast(tf.reduce_max(surround) - tf.reduce_min(surround) < 12, tf.float32)
    contrast = tf.minimum(
        tf.reduce_max(tf.abs(thumbnail - surround), -1), tf.reduce_max(thumbnail, -1)
    )
    # The mean of the lit pixels, however few they are.
    typical = tf.math.divide_no_nan(tf.reduce_sum(contrast**2), tf.reduce_sum(contrast))
    return contrast > tf.maximum(0.12 * typical, 3)


def _edge_points(lit: tf.Tensor) -> tf.Tensor:
    """(x, y) of the first and last lit pixel of each row and column, unless the frame cuts it."""

    def ends_of_rows(lit: tf.Tensor) -> tf.Tensor:
        first, last = _first_and_last(lit)
        width = tf.cast(tf.shape(lit)[1], tf.float32)
        y = tf.range(tf.cast(tf.shape(lit)[0], tf.float32)) + 0.5
        points = tf.stack([tf.concat([first, last], 0), tf.tile(y, [2])], 1)
        return tf.boolean_mask(points, (points[:, 0] > 0) & (points[:, 0] < width))

    return tf.concat([ends_of_rows(lit), ends_of_rows(tf.transpose(lit))[:, ::-1]], 0)


def _extent(lit: tf.Tensor) -> tf.Tensor:
    left, right = _first_and_last(tf.reduce_any(lit, 0))
    top, bottom = _first_and_last(tf.reduce_any(lit, 1))
    return tf.stack([left, top, right, bottom])


def _first_and_last(lit: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Where the lit stretch of the last axis starts and ends; the whole axis if none is lit."""
    ones = tf.cast(lit, tf.float32)
    length = tf.cast(tf.shape(lit)[-1], tf.float32)
    countdown = length - tf.range(length)
    first = length - tf.reduce_max(ones * countdown, -1)
    last = tf.reduce_max(ones * countdown[::-1], -1)
    return tf.where(last > 0, first, 0), tf.where(last > 0, last, length)


def _fit_ellipse(points: tf.Tensor, sides: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """RANSAC, which ignores notches, flat edges and text: the centre, the radii, and success."""
    half = _THUMBNAIL / 2
    points = tf.concat([points, [[0.0, 0.0]]], 0)  # never empty
    x, y = tf.unstack((points - sides / 2) / half, num=2, axis=1)
    # An upright ellipse is linear in (a, b, c, d): x² + y² = a x + b y + c + d (x² − y²).
    terms, squares = tf.stack([x, y, tf.ones_like(x), x**2 - y**2], 1), (x**2 + y**2)[:, None]
    # The last ridge leans towards a circle where short arcs leave the shape open.
    ridge = tf.linalg.diag([1e-5, 1e-5, 1e-5, 1e-3])

    def fit(terms: tf.Tensor, squares: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        normal = tf.cast(tf.matmul(terms, terms, transpose_a=True), tf.float64)
        moments = tf.cast(tf.matmul(terms, squares, transpose_a=True), tf.float64)
        solution = tf.linalg.solve(normal + tf.cast(ridge, tf.float64), moments)
        a, b, c, d = tf.unstack(tf.cast(solution, tf.float32), num=4, axis=-2)
        stretch = tf.maximum(tf.concat([1 - d, 1 + d], -1), 1e-3)
        centre = tf.concat([a, b], -1) / (2 * stretch)
        level = c + tf.reduce_sum(stretch * centre**2, -1, keepdims=True)
        return centre, tf.sqrt(tf.maximum(level, 1e-6) / stretch)

    def on_edge(centre: tf.Tensor, radii: tf.Tensor) -> tf.Tensor:
        u, v = (x - centre[..., :1]) / radii[..., :1], (y - centre[..., 1:]) / radii[..., 1:]
        short, long = tf.reduce_min(radii, -1, True), tf.reduce_max(radii, -1, True)
        plausible = (long < _MOST_SQUASHED * short) & (short > 0.1) & (short < 1.5)
        near = tf.abs(tf.sqrt(u**2 + v**2) - 1) * long * half < _ON_EDGE
        return tf.cast(near & plausible, tf.float32)

    chosen = tf.cast(_SAMPLES * tf.cast(tf.size(x) - 1, tf.float32), tf.int32)
    votes = on_edge(*fit(tf.gather(terms, chosen), tf.gather(squares, chosen)))
    inliers = votes[tf.argmax(tf.reduce_sum(votes, 1))]
    for _ in range(3):
        centre, radii = fit(terms * inliers[:, None], squares * inliers[:, None])
        inliers = on_edge(centre, radii)
    # The sides of a rectangle, or the outline of a dark patch, agree with no ellipse this well.
    found = (tf.reduce_sum(inliers) > 0.1 * math.tau * half * tf.reduce_min(radii)) & (
        tf.reduce_mean(inliers) > 0.4
    )
    return centre * half + sides / 2, radii * half, found
