"""Decoding inside a SavedModel, where TensorFlow's operations are all there is."""

import functools
from collections.abc import Callable

import tensorflow as tf

from fundus_tf.images.pixels import MAX_PIXELS, REDUCTIONS, halvings, standard_pixels, upright
from fundus_tf.utils.errors import Status

_EXIF_WITHIN = 2**17  # bytes
_ORIENTATION_TAG = 0x0112


def decode(data: tf.Tensor, needed: int) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Upright pixels, the original's (width, height), and a status. It never raises an error."""
    head = tf.cast(tf.io.decode_raw(data, tf.uint8, fixed_length=_EXIF_WITHIN), tf.int64)
    is_png = tf.strings.substr(data, 0, 4) == b"\x89PNG"
    jpeg_shape = functools.partial(tf.io.extract_jpeg_shape, output_type=tf.int64)
    size = tf.cond(
        is_png,
        lambda: _number(head, tf.constant([16, 20], tf.int64), 4, little=False),
        lambda: tf.gather(_attempt(jpeg_shape, data, tf.zeros(3, tf.int64)), [1, 0]),
    )
    too_large = tf.reduce_prod(tf.cast(size, tf.float64)) > MAX_PIXELS
    orientation, nothing = _orientation(head, is_png), tf.zeros([1, 1, 3], tf.uint8)

    def jpeg(ratio: int) -> tf.Tensor:
        options = {"channels": 3, "ratio": ratio, "dct_method": "INTEGER_ACCURATE"}
        pixels = _attempt(functools.partial(tf.io.decode_jpeg, **options), data, nothing)
        # Where the data ends early, the decoder paints the rest grey and reports nothing.
        cut_short = tf.reduce_all(pixels[-1] == 128) & tf.reduce_any(pixels[0] != 128)
        return tf.cond(cut_short, lambda: nothing, lambda: upright(pixels, orientation))

    def png() -> tf.Tensor:
        decoder = functools.partial(tf.io.decode_png, dtype=tf.uint16)
        return standard_pixels(_attempt(decoder, data, tf.cast(nothing, tf.uint16)), orientation)

    decoders = [*(functools.partial(jpeg, ratio) for ratio in REDUCTIONS), png, lambda: nothing]
    choice = tf.where(is_png, len(REDUCTIONS), halvings(tf.reduce_min(size), needed))
    # With no JPEG header it may be a GIF or BMP of any size, which the JPEG decoder would open.
    is_skipped = too_large | (tf.reduce_min(size) == 0)
    pixels = tf.switch_case(tf.where(is_skipped, len(decoders) - 1, choice), decoders)
    failed = (tf.size(pixels) == tf.size(nothing)) & tf.reduce_any(size != 1)
    status = tf.where(failed, str(Status.UNREADABLE), str(Status.OK))
    status = tf.where(too_large, str(Status.TOO_LARGE), status)
    size = tf.where(orientation > 4, tf.reverse(size, [0]), size)
    return tf.ensure_shape(pixels, [None, None, 3]), tf.cast(size, tf.int32), status


def _attempt(operation: Callable, data: tf.Tensor, otherwise: tf.Tensor) -> tf.Tensor:
    """A graph can't catch an error, but a dataset can skip the element that raises it.

    The dataset is set up anew on each request, at a cost that grows with what is inside it.
    """
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    results = tf.data.Dataset.from_tensors(data).map(operation).ignore_errors()
    return results.with_options(options).reduce(otherwise, lambda _, result: result)


def _orientation(head: tf.Tensor, is_png: tf.Tensor) -> tf.Tensor:
    """The EXIF orientation, which TensorFlow's decoders ignore; 1 if there is none."""

    def after(marker: bytes) -> tf.Tensor:
        matches = [head[n : n - len(marker)] == byte for n, byte in enumerate(marker)]
        found = tf.where(functools.reduce(tf.logical_and, matches))[:, 0] + len(marker)
        return tf.concat([found, [_EXIF_WITHIN]], 0)[0]

    tiff = tf.cond(is_png, lambda: after(b"eXIf"), lambda: after(b"Exif\0\0"))
    little = _number(head, tiff, 2, little=False) == 0x4949
    directory = tiff + _number(head, tiff + 4, 4, little)
    entries = directory + 2 + 12 * tf.range(_number(head, directory, 2, little))
    is_orientation = _number(head, entries, 2, little) == _ORIENTATION_TAG
    value = tf.reduce_max(tf.where(is_orientation, _number(head, entries + 8, 2, little), 0))
    return tf.cast(tf.where((value >= 1) & (value <= 8), value, 1), tf.int32)


def _number(
    head: tf.Tensor, offsets: tf.Tensor, length: int, little: bool | tf.Tensor
) -> tf.Tensor:
    """Unsigned integers of `length` bytes; 0 beyond the end."""
    places = offsets[..., None] + tf.range(length, dtype=tf.int64)
    digits = tf.where(
        places < _EXIF_WITHIN, tf.gather(head, tf.minimum(places, _EXIF_WITHIN - 1)), 0
    )
    powers = tf.constant([256**n for n in range(length)], tf.int64)
    return tf.reduce_sum(digits * tf.where(little, powers, tf.reverse(powers, [0])), -1)
