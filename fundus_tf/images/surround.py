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


def is_cluttered(pixels: tf.Tensor) -> tf.Tensor:
    """Whether the surround may be tinted, noisy or crossed by a white bar."""
    thumbnail = thumbnail_of(pixels)
    surround, corners = surround_colour(thumbnail), _corners(_unframed(thumbnail))
    red, _, blue = tf.unstack(_second_darkest(_median(corners)), num=3)
    is_murky = tf.reduce_all(_share(brightness(corners, surround) > _BLACK, 1) > 0.08)
    is_murky &= red - blue < _TINT  # reddish corners are retina
    return is_murky | tf.reduce_any(_bars(thumbnail, surround))


def on_black(pixels: tf.Tensor) -> tf.Tensor:
    """A grey stand-in, black around the field and on white bars."""
    smooth = tf.nn.avg_pool2d(tf.cast(pixels, tf.float32)[None], _GRAIN, 1, "SAME")[0]
    corners = _corners(_unframed(thumbnail_of(smooth)))
    colour = _second_darkest(_median(corners))
    noise = _second_darkest(_median(_distance(corners, colour)))
    # What is darker than a light surround, such as a slide's black mask, stays dark.
    level = tf.minimum(_distance(smooth, colour), tf.reduce_max(smooth, -1))[..., None]
    bars = tf.cast(_bars(smooth, colour), tf.float32)[None, ..., None]
    near_bar = tf.nn.max_pool2d(bars, 2 * _GRAIN - 1, 1, "SAME")[0] > 0
    level = tf.where(near_bar | (level <= 3 + 3 * noise), 0.0, level)
    return tf.cast(tf.tile(level, [1, 1, 3]), tf.uint8)


def _bars(picture: tf.Tensor, surround: tf.Tensor) -> tf.Tensor:
    """The white of rows and columns that have a good stretch of it, and all but miss the retina."""
    white = _is_white(picture) & (_distance(picture, surround) > 50)
    warm = picture[..., 0] - picture[..., 2] > 2 * _TINT
    columns, rows = (_share(white, axis) > 0.15 + 4 * _share(warm, axis) for axis in (0, 1))
    return white & (columns | rows[:, None])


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
    return tf.reduce_min(colours, -1) > tf.maximum(0.92 * tf.reduce_max(colours, -1), 100)


def _distance(colours: tf.Tensor, colour: tf.Tensor) -> tf.Tensor:
    return tf.reduce_max(tf.abs(colours - colour), -1)


def _share(flags: tf.Tensor, axis: int) -> tf.Tensor:
    return tf.reduce_mean(tf.cast(flags, tf.float32), axis)
