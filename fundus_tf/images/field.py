"""The camera's field of view: where it is, and the way from photograph to model and back."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from fundus_tf.images.ellipse import fit_ellipse
from fundus_tf.images.surround import (
    THUMBNAIL,
    brightness,
    is_cluttered,
    on_black,
    surround_colour,
    thumbnail_of,
)
from fundus_tf.utils.graphs import subgraph

_RIM = 0.015  # of the diameter: the blurred edge, which is left out
_ACROSS_EDGE = np.linspace(-2, 2, 33, dtype=np.float32)[:-1] + 1 / 16  # thumbnail pixels
_OUTWARDS = np.array([[-1, 0], [0, -1], [1, 0], [0, 1]], np.float32)  # left, top, right, bottom


class Field(NamedTuple):
    """Two boxes, each (left, top, right, bottom) in fractions of the photograph's sides."""

    crop: tf.Tensor  # around the field's ellipse; it may reach beyond the photograph
    visible: tf.Tensor  # what the sensor or a flat edge leaves of it
    is_round: tf.Tensor  # whether an edge was found


def find_field(pixels: tf.Tensor) -> Field:
    """Fit an ellipse to the edge of the surround. With no such edge, the picture is all field."""
    field, arc = _fitted(pixels)

    def second_look() -> Field:
        # Flare at the rim looks like clutter too, so the new fit must prove itself: by a clearly
        # longer edge, or by as long a one without a bar that lay beyond a flat side.
        other, other_arc = _fitted(on_black(pixels))
        drops_bar = tf.reduce_max(tf.abs(other.visible - field.visible)) > 2 * _RIM
        is_better = other_arc > tf.where(drops_bar, 1.0, 1.1) * arc
        return tf.cond(is_better, lambda: other, lambda: field)

    return tf.cond(is_cluttered(pixels), second_look, lambda: field)


@subgraph(tf.TensorSpec([None, None, 3], tf.uint8))
def _fitted(pixels: tf.Tensor) -> tuple[Field, tf.Tensor]:
    """The field on a plain surround, and the length of edge that agrees with it."""
    sides = sides_of(pixels)
    thumbnail = thumbnail_of(pixels)  # the field is found here, and its edge traced in `pixels`
    small = sides_of(thumbnail)
    surround = surround_colour(thumbnail)
    lit = _lit(brightness(thumbnail, surround))

    def traced(points: tf.Tensor, outwards: tf.Tensor) -> tf.Tensor:
        """Moved to where the brightness halves. Half a pixel's shift changes a network's output."""
        probes = (points[:, None] + _ACROSS_EDGE[:, None] * outwards[:, None]) * sides / small
        nearest = tf.cast(tf.clip_by_value(probes, 0, sides - 1), tf.int32)
        found = brightness(tf.gather_nd(pixels, nearest[..., ::-1]), surround)
        within = found >= tf.reduce_max(found, 1, True) / 2
        within &= tf.reduce_all((probes >= 0) & (probes < sides), -1)
        return points + (4 * tf.reduce_mean(tf.cast(within, tf.float32), 1, True) - 2) * outwards

    half = THUMBNAIL / 2
    centre, radii, arc = fit_ellipse((traced(*_edge_points(lit)) - small / 2) / half)
    centre, radii, found = centre * half + small / 2, radii * half, arc > 0
    x, y = tf.range(small[0]) + 0.5, tf.range(small[1])[:, None] + 0.5
    inside = ((x - centre[0]) / radii[0]) ** 2 + ((y - centre[1]) / radii[1]) ** 2 < 1
    visible = _extent(lit & (inside | ~found))
    across = _OUTWARDS != 0
    middles = tf.where(across, visible[:, None], (visible[:2] + visible[2:]) / 2)
    visible = tf.reduce_sum(traced(middles, _OUTWARDS) * across, 1)

    centre = tf.where(found, centre, (visible[:2] + visible[2:]) / 2)
    radii = tf.where(found, radii, tf.maximum(tf.norm(visible[2:] - visible[:2]) / 2, 1))
    crop = tf.concat([centre - radii, centre + radii], 0)
    return Field(crop / tf.tile(small, [2]), visible / tf.tile(small, [2]), found), arc


def field_mask(field: Field, size: int) -> tf.Tensor:
    """1 on the retina and 0 around it, `[size, size, 1]` in the model's frame."""
    x = (tf.range(size, dtype=tf.float32) + 0.5) / size
    low, high = tf.unstack(to_model(tf.reshape(field.visible, [2, 2]), field.crop))
    columns, rows = ((x > low[axis] + _RIM) & (x < high[axis] - _RIM) for axis in (0, 1))
    disc = (x - 0.5) ** 2 + (x[:, None] - 0.5) ** 2 < (0.5 - _RIM) ** 2
    return tf.cast(disc & columns & rows[:, None], tf.float32)[..., None]


def sides_of(pixels: tf.Tensor) -> tf.Tensor:
    """(width, height), which turn a point in fractions into pixels."""
    return tf.cast(tf.gather(tf.shape(pixels), [1, 0]), tf.float32)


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


def _lit(levels: tf.Tensor) -> tf.Tensor:
    # The mean of the lit pixels, however few they are.
    typical = tf.math.divide_no_nan(tf.reduce_sum(levels**2), tf.reduce_sum(levels))
    # The majority of each 3×3 block decides, which drops specks.
    votes = tf.pad(tf.where(levels > 0.12 * typical, 1.0, -1.0), [[1, 1], [1, 1]])
    votes = votes[:-2] + votes[1:-1] + votes[2:]
    return votes[:, :-2] + votes[:, 1:-1] + votes[:, 2:] > 0


def _edge_points(lit: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Where each row and column is first and last lit, if not at the frame; and the way out."""

    def ends_of_rows(lit: tf.Tensor) -> tf.Tensor:
        first, last = _first_and_last(lit)
        width = tf.cast(tf.shape(lit)[1], tf.float32)
        x, y = tf.concat([first, last], 0), tf.range(tf.cast(tf.shape(lit)[0], tf.float32)) + 0.5
        outwards = tf.repeat(_OUTWARDS[::2], tf.size(y), axis=0)
        ends = tf.stack([tf.stack([x, tf.tile(y, [2])], 1), outwards], 1)
        return tf.boolean_mask(ends, (x > 0) & (x < width))

    ends = tf.concat([ends_of_rows(lit), ends_of_rows(tf.transpose(lit))[..., ::-1]], 0)
    return ends[:, 0], ends[:, 1]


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
