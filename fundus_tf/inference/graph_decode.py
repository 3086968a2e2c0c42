"""Decoding inside a SavedModel, where TensorFlow's operations are all there is."""

import functools
from collections.abc import Callable

import tensorflow as tf

from fundus_tf.images.jpeg import END, PROBE
from fundus_tf.images.pixels import MAX_PIXELS, REDUCTIONS, halvings, standard_pixels, upright
from fundus_tf.utils.errors import Status

_HEADERS_WITHIN = 2**18  # bytes of a JPEG file
_EXIF_WITHIN = 2**16
_ORIENTATION_TAG = 0x0112


def decode(data: tf.Tensor, needed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Upright pixels, the original's (width, height), and a status. It never raises an error."""
    is_png = tf.strings.substr(data, 0, 4) == b"\x89PNG"
    jpeg_shape = functools.partial(tf.io.extract_jpeg_shape, output_type=tf.int64)
    png_header = _bytes(data, 25)
    size = tf.cond(
        is_png,
        lambda: _number(png_header, tf.constant([16, 20], tf.int64), 4, little=False),
        lambda: tf.gather(_attempt(jpeg_shape, data, tf.zeros(3, tf.int64)), [1, 0]),
    )
    too_large = tf.reduce_prod(tf.cast(size, tf.float64)) > MAX_PIXELS
    head = tf.strings.substr(data, 0, _HEADERS_WITHIN)
    frames = _bytes(_after(head, b"\0\0\0\x08acTL"), 4)
    is_animated = is_png & (_number(frames, tf.constant(0, tf.int64), 4, little=False) > 1)
    orientation = _orientation(tf.where(is_png, data, head), is_png)
    halved, nothing = (
        halvings(tf.cast(tf.reduce_min(size), tf.int32), needed),
        tf.zeros([1, 1, 3], tf.uint8),
    )

    def jpeg(ratio: int) -> tf.Tensor:
        return upright(_jpeg(data, ratio), orientation)

    def png(depth: tf.DType) -> tf.Tensor:
        decoder = functools.partial(tf.io.decode_png, dtype=depth)
        stored = _attempt(decoder, data, tf.cast(nothing, depth))
        reduced = -(-tf.shape(stored)[:2] // tf.gather(REDUCTIONS, halved))
        small = tf.raw_ops.ResizeArea(images=stored[None], size=reduced)[0]
        return standard_pixels(tf.floor(small + 0.5), orientation)

    decoders = [
        *(functools.partial(jpeg, ratio) for ratio in REDUCTIONS),
        *(functools.partial(png, depth) for depth in (tf.uint8, tf.uint16)),
        lambda: nothing,
    ]
    choice = tf.where(is_png, len(REDUCTIONS) + tf.cast(png_header[24] == 16, tf.int32), halved)
    # With no JPEG header it may be a GIF or BMP of any size, which the JPEG decoder would open.
    is_skipped = too_large | (tf.reduce_min(size) == 0)
    pixels = tf.switch_case(tf.where(is_skipped, len(decoders) - 1, choice), decoders)
    failed = (tf.size(pixels) == tf.size(nothing)) & tf.reduce_any(size != 1)
    # Where a JPEG's data ends early, the decoder paints the rest grey and reports nothing.
    corners = tf.stack([pixels[row, column] for row in (0, -1) for column in (0, -1)])
    has_grey = ~is_png & tf.reduce_any(tf.reduce_all(corners == 128, 1))
    failed |= tf.cond(has_grey, lambda: _is_cut_short(data), lambda: tf.constant(False))
    status = tf.where(failed, str(Status.UNREADABLE), str(Status.OK))
    status = tf.where(is_animated, str(Status.SEVERAL), status)
    status = tf.where(too_large, str(Status.TOO_LARGE), status)
    size = tf.where(orientation > 4, tf.reverse(size, [0]), size)
    return tf.ensure_shape(pixels, [None, None, 3]), tf.cast(size, tf.int32), status


def _jpeg(data: tf.Tensor, ratio: int) -> tf.Tensor:
    options = {"channels": 3, "ratio": ratio, "dct_method": "INTEGER_ACCURATE"}
    decoder = functools.partial(tf.io.decode_jpeg, **options)
    return _attempt(decoder, data, tf.zeros([1, 1, 3], tf.uint8))


def _is_cut_short(data: tf.Tensor) -> tf.Tensor:
    """Whether a JPEG would use more data, which tells a lost ending from a grey surround."""
    pieces = tf.raw_ops.StringSplitV2(input=[data], sep=END).values
    probed = tf.strings.reduce_join(pieces[:-1], separator=END) + PROBE + END
    plain, other = (tf.io.serialize_tensor(_jpeg(x, REDUCTIONS[-1])) for x in (data, probed))
    return plain != other


def _attempt(operation: Callable, data: tf.Tensor, otherwise: tf.Tensor) -> tf.Tensor:
    """A graph can't catch an error, but a dataset can skip the element that raises it."""
    results = tf.data.Dataset.from_tensors(data).map(operation).ignore_errors()
    # `reduce` and iterators would optimise the dataset anew on each request.
    return results.concatenate(tf.data.Dataset.from_tensors(otherwise)).take(1).get_single_element()


def _orientation(data: tf.Tensor, is_png: tf.Tensor) -> tf.Tensor:
    """The orientation in EXIF, or else in XMP, or else 1. TensorFlow's decoders ignore both."""
    exif = _bytes(_after(data, tf.where(is_png, b"eXIf", b"Exif\0\0")), _EXIF_WITHIN)
    little = exif[0] == ord("I")
    directory = _number(exif, tf.constant(4, tf.int64), 4, little)
    entries = directory + 2 + 12 * tf.range(_number(exif, directory, 2, little))
    is_orientation = _number(exif, entries, 2, little) == _ORIENTATION_TAG
    in_exif = tf.reduce_max(tf.where(is_orientation, _number(exif, entries + 8, 2, little), 0))
    xmp = _bytes(_after(data, b"tiff:Orientation"), 3)  # goes on with >6 or ="6
    in_xmp = tf.where(xmp[0] == ord(">"), xmp[1], xmp[2]) - ord("0")
    value = tf.where(tf.reduce_any(is_orientation), in_exif, in_xmp)
    return tf.cast(tf.where((value >= 1) & (value <= 8), value, 1), tf.int32)


def _after(data: tf.Tensor, marker: bytes | tf.Tensor) -> tf.Tensor:
    """What follows the first `marker`; nothing if there is none."""
    pieces = tf.raw_ops.StringSplitV2(input=[data], sep=marker, maxsplit=1).values
    return tf.strings.reduce_join(pieces[1:])


def _bytes(data: tf.Tensor, count: int) -> tf.Tensor:
    """The first `count` bytes as numbers; 0 beyond the end."""
    return tf.cast(tf.io.decode_raw(data, tf.uint8, fixed_length=count), tf.int64)


def _number(
    values: tf.Tensor, offsets: tf.Tensor, length: int, little: bool | tf.Tensor
) -> tf.Tensor:
    """Unsigned integers of `length` bytes; 0 beyond the end."""
    places = offsets[..., None] + tf.range(length, dtype=tf.int64)
    last = tf.size(values, tf.int64) - 1
    digits = tf.where(places <= last, tf.gather(values, tf.minimum(places, last)), 0)
    powers = tf.constant([256**n for n in range(length)], tf.int64)
    return tf.reduce_sum(digits * tf.where(little, powers, tf.reverse(powers, [0])), -1)
