"""The rules that every decoder shares, the SavedModel's too."""

from typing import Any

import cv2
import numpy as np
import tensorflow as tf

from fundus_tf.utils.errors import Refused, Status

MAX_PIXELS = 150_000_000
MAX_BYTES = 2**30
REDUCTIONS = (1, 2, 4, 8)  # what a JPEG decoder can skip cheaply
_FOR_THE_CHECKS = 320  # finding the field and checking it need this much, however small the model


def check_size(width: int, height: int) -> None:
    """Refuse a picture of more than MAX_PIXELS, before it is decoded."""
    if width * height > MAX_PIXELS:
        raise Refused(Status.TOO_LARGE)


def swap_red_and_blue(pixels: np.ndarray) -> np.ndarray:
    """From OpenCV's order of channels to ours. Grey pixels stay as they are."""
    codes = {(3,): cv2.COLOR_BGR2RGB, (4,): cv2.COLOR_BGRA2RGBA}
    return cv2.cvtColor(pixels, codes[pixels.shape[2:]]) if pixels.shape[2:] in codes else pixels


def halvings(short_side: Any, needed: Any) -> Any:
    """The index into REDUCTIONS for a picture; of integers, or of tensors."""
    least = needed + needed // 4  # the field of view may not fill the short side
    enough = [
        (short_side >= least * r) & (short_side >= _FOR_THE_CHECKS * r) for r in REDUCTIONS[1:]
    ]
    return tf.reduce_sum(tf.cast(enough, tf.int32)) if tf.is_tensor(short_side) else sum(enough)


def standard_pixels(stored: tf.Tensor, orientation: int | tf.Tensor) -> tf.Tensor:
    """Upright 8-bit RGB from 8 or 16 bits, grey or colour, with or without alpha."""
    channels = tf.shape(stored)[-1]
    values = tf.cast(stored, tf.float32)
    colour = tf.gather(values, tf.where(channels >= 3, [0, 1, 2], 0), axis=-1)
    # A 16-bit file often holds 12-bit data, and does not say so.
    peak = tf.reduce_max(colour)
    colour *= 255 / tf.where(peak < 256, 255.0, tf.where(peak < 4096, 4095.0, 65535.0))
    alpha = tf.where(channels % 2 == 0, values[..., -1:], 1.0)
    colour *= tf.math.divide_no_nan(alpha, tf.reduce_max(alpha))
    return upright(tf.cast(tf.round(colour), tf.uint8), orientation)


def upright(pixels: tf.Tensor, orientation: int | tf.Tensor) -> tf.Tensor:
    """Undo an EXIF orientation, 1 to 8."""
    pixels = tf.transpose(pixels, tf.where(orientation > 4, [1, 0, 2], [0, 1, 2]))
    reverse_rows = tf.gather([0, 0, 0, 1, 1, 0, 0, 1, 1], orientation)
    reverse_columns = tf.gather([0, 0, 1, 1, 0, 0, 1, 1, 0], orientation)
    return tf.reverse(pixels, tf.where([reverse_rows, reverse_columns])[:, 0])
