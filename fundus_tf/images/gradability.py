"""Whether a picture shows a retina well enough to be graded.

A retina is coloured, smooth at a coarse scale, and crossed by dark lines. The thresholds lie in
the far tails of IDRiD's and ODIR's training photographs.
"""

import numpy as np
import tensorflow as tf

from fundus_tf.images.field import Field, field_mask, resample
from fundus_tf.images.filters import blur_within, mean_within
from fundus_tf.utils.errors import Status

_SIZE = 160
_SMALLEST_FIELD = 128  # pixels across
# Second derivatives: xx + yy, xx − yy and 2xy.
_HESSIAN = np.array(
    [
        [[0, 1, 0], [1, -4, 1], [0, 1, 0]],
        [[0, -1, 0], [1, 0, 1], [0, -1, 0]],
        [[0.5, 0, -0.5], [0, 0, 0], [-0.5, 0, 0.5]],
    ],
    np.float32,
).transpose(1, 2, 0)[:, :, None]


def gradability(pixels: tf.Tensor, field: Field) -> tf.Tensor:
    """Status.OK, or the reason to refuse."""
    sides = tf.cast(tf.gather(tf.shape(pixels), [1, 0]), tf.float32)
    across = tf.reduce_min((field.visible[2:] - field.visible[:2]) * sides)
    image = tf.ensure_shape(resample(pixels, field.crop, [_SIZE, _SIZE], "box"), [_SIZE, _SIZE, 3])
    return _verdict(image, field_mask(field, _SIZE), across, field.is_round)


def _verdict(
    image: tf.Tensor, mask: tf.Tensor, across: tf.Tensor, is_round: tf.Tensor
) -> tf.Tensor:
    # Rims and their flare are left out.
    inner = -tf.nn.max_pool2d(-tf.pad(mask, [[4, 4], [4, 4], [0, 0]])[None], 9, 1, "VALID")[0]
    means = mean_within(image, inner)
    red, blue, level = means[0], means[2], tf.reduce_max(means)
    spread = tf.reduce_max(image, -1, keepdims=True) - tf.reduce_min(image, -1, keepdims=True)
    is_retina_coloured = (mean_within(spread, inner)[0] > 0.17 * level) & (blue - red < 0.1 * level)

    # In logarithms, contrast does not depend on the exposure.
    log = tf.math.log(image[..., :2] + 8)
    coarse = blur_within(log, mask, 1.4) - blur_within(log, mask, 5.9)
    red_roughness, green_roughness = tf.unstack(mean_within(tf.abs(coarse), inner), num=2)
    # Blood darkens green far more than red. Under eyelashes, or in tinted grey, they vary as one.
    unlikeness = mean_within(tf.abs(coarse[..., :1] - coarse[..., 1:]), inner)[0]
    is_bloodless = unlikeness < 0.26 * green_roughness
    lines = _lines(blur_within(log[..., 1:], mask, 1.0))
    dark_lines, bright_lines = tf.unstack(tf.sqrt(mean_within(lines**2, inner)), num=2)
    darker = tf.math.divide_no_nan(dark_lines, bright_lines)
    # Textures have as many bright lines as dark, but so has an eye full of exudates. So the less
    # a picture looks like a fundus otherwise, the more its dark lines must prevail.
    has_vessels = darker > tf.where(is_round, 0.66, 1.0) + 9 * red_roughness
    # Near 0.83 for noise, and near 0 for a drawing with flat areas.
    either = tf.reduce_sum(lines, -1, keepdims=True)
    evenness = mean_within(either, inner)[0] / tf.sqrt(mean_within(either**2, inner)[0] + 1e-12)
    is_faint = (dark_lines < 0.002) | ((dark_lines < 0.004) & (darker < 1.12))

    checks = [
        (tf.reduce_max(image) < 20, Status.TOO_DARK),
        (across < _SMALLEST_FIELD, Status.TOO_SMALL),
        (level < 20, Status.TOO_DARK),
        (~is_retina_coloured, Status.NOT_FUNDUS),
        ((red_roughness > 0.075) | (green_roughness > 0.11), Status.NOT_FUNDUS),
        (is_faint | is_bloodless | (evenness > 0.8), Status.NO_DETAIL),
        (~has_vessels | (evenness < 0.34), Status.NOT_FUNDUS),
    ]
    status = tf.constant(str(Status.OK))
    for failed, reason in reversed(checks):
        status = tf.where(failed, str(reason), status)
    return status


def _lines(plane: tf.Tensor) -> tf.Tensor:
    """The curvature across dark lines, and across bright ones."""
    derivatives = tf.nn.conv2d(plane[None], _HESSIAN, 1, "SAME")[0]
    curvature = derivatives[..., :1] * [1.0, -1.0]
    elongation = tf.norm(derivatives[..., 1:], axis=-1, keepdims=True)  # 0 on a round spot
    return tf.nn.relu(tf.minimum(curvature, elongation))
