"""Telling the field of view from what lies around it."""

import tensorflow as tf

THUMBNAIL = 256  # the longer side of the picture in which the field is looked for
_CORNER = 8  # thumbnail pixels
_BLACK = 10  # the brightest that a surround may be and still be told from a dim retina
_TINT = 12  # the most that the channels of a neutral colour differ
_GRAIN = 5  # pixels to average a noisy surround over


def thumbnail_of(pixels: tf.Tensor) -> tf.Tensor:
    """Single pixels, since averaging a white surround with a dark rim gives a grey that is lit."""
    sides = tf.cast(tf.shape(pixels)[:2], tf.float32)
    small = tf.maximum(tf.round(sides * THUMBNAIL / tf.reduce_max(sides)), _CORNER)
    return tf.cast(tf.image.resize(pixels, tf.cast(small, tf.int32), "nearest"), tf.float32)


def surround_colour(thumbnail: tf.Tensor) -> tf.Tensor:
    """The neutral colour that the corners share, or else black."""
    colour = _second_darkest(_corners(thumbnail)[:, _CORNER + 1])  # a pixel in from the frame
    return colour * tf.cast(tf.reduce_max(colour) - tf.reduce_min(colour) < _TINT, tf.float32)


def brightness(colours: tf.Tensor, surround: tf.Tensor) -> tf.Tensor:
    """The brightest channel, with the surround counted as black."""
    colours = tf.cast(colours, tf.float32)
    is_surround = _distance(colours, surround) <= 3 + 0.1 * surround[0]
    return tf.where(is_surround, 0.0, tf.reduce_max(colours, -1))


def on_plain_surround(pixels: tf.Tensor) -> tf.Tensor:
    """The picture itself, unless its surround is tinted, noisy or crossed by a white bar.

    Then it is a grey stand-in that is black around the field, good for finding the field alone.
    """
    thumbnail = thumbnail_of(pixels)
    surround, corners = surround_colour(thumbnail), _corners(_unframed(thumbnail))
    red, _, blue = tf.unstack(_second_darkest(_median(corners)), num=3)
    # Reddish corners are retina: the picture was cut from within the field.
    is_murky = tf.reduce_all(_share(brightness(corners, surround) > _BLACK, 1) > 0.08)
    is_murky &= red - blue < _TINT
    has_bar = _has_bar(thumbnail[::2, ::2], surround)
    has_white = has_bar | _is_white(surround)
    return tf.cond(is_murky | has_bar, lambda: _stand_in(pixels, has_white), lambda: pixels)


def _has_bar(thumbnail: tf.Tensor, surround: tf.Tensor) -> tf.Tensor:
    """Whether a row or column is white for a good stretch, and all but misses the retina."""
    white = _is_glare(thumbnail, surround)
    warm = thumbnail[..., 0] - thumbnail[..., 2] > 2 * _TINT
    lines = [_share(white, axis) > 0.15 + 4 * _share(warm, axis) for axis in (0, 1)]
    return tf.reduce_any(tf.concat(lines, 0))


def _stand_in(pixels: tf.Tensor, has_white: tf.Tensor) -> tf.Tensor:
    smooth = tf.nn.avg_pool2d(tf.cast(pixels, tf.float32)[None], _GRAIN, 1, "SAME")[0]
    corners = _corners(_unframed(thumbnail_of(smooth)))
    colour = _second_darkest(_median(corners))
    noise = _second_darkest(_median(_distance(corners, colour)))
    # What is darker than a light surround, such as a slide's black mask, stays dark.
    level = tf.minimum(_distance(smooth, colour), tf.reduce_max(smooth, -1))[..., None]
    white = tf.cast(_is_glare(smooth, colour) & has_white, tf.float32)[None, ..., None]
    near_white = tf.nn.max_pool2d(white, 2 * _GRAIN - 1, 1, "SAME")[0] > 0
    level = tf.where(near_white | (level <= 3 + 3 * noise), 0.0, level)
    return tf.cast(tf.tile(level, [1, 1, 3]), pixels.dtype)


def _unframed(thumbnail: tf.Tensor) -> tf.Tensor:
    """Without the rows and columns that are white from end to end, if enough is left."""
    white = _is_white(thumbnail)
    for axis in (0, 1):
        kept = _share(white, 1 - axis) < 0.95
        kept |= tf.math.count_nonzero(kept) < _CORNER
        thumbnail = tf.gather(thumbnail, tf.where(kept)[:, 0], axis=axis)
    return thumbnail


def _corners(thumbnail: tf.Tensor) -> tf.Tensor:
    """Each corner's pixels, from the frame inwards: `[4, _CORNER², 3]`."""
    ends = (slice(_CORNER), slice(-1, -_CORNER - 1, -1))
    patches = [thumbnail[rows, columns] for rows in ends for columns in ends]
    return tf.reshape(patches, [4, _CORNER**2, 3])


def _second_darkest(corners: tf.Tensor) -> tf.Tensor:
    """Text, a notch or a bar may cover one corner or two, and the field itself another."""
    return tf.sort(corners, axis=0)[1]


def _median(corners: tf.Tensor) -> tf.Tensor:
    return tf.sort(corners, axis=1)[:, _CORNER**2 // 2]


def _is_white(colours: tf.Tensor) -> tf.Tensor:
    return tf.reduce_min(colours, -1) > tf.maximum(0.85 * tf.reduce_max(colours, -1), 100)


def _is_glare(colours: tf.Tensor, surround: tf.Tensor) -> tf.Tensor:
    """White that stands out from the surround."""
    return _is_white(colours) & (_distance(colours, surround) > 50)


def _distance(colours: tf.Tensor, colour: tf.Tensor) -> tf.Tensor:
    return tf.reduce_max(tf.abs(colours - colour), -1)


def _share(flags: tf.Tensor, axis: int) -> tf.Tensor:
    return tf.reduce_mean(tf.cast(flags, tf.float32), axis)
