"""From pixels to a network's input. Training, prediction and the SavedModel all run this graph."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from fundus_tf.images.decode import Photograph, Picture, read_photograph
from fundus_tf.images.field import Field, field_mask, find_field, resample, sides_of
from fundus_tf.images.filters import blur_within, exposure_gain
from fundus_tf.images.quality import SIZE, assess
from fundus_tf.utils.errors import InputError, Refused, Status

PLAIN_RETINA = 128.0
# The blur's σ, as a share of the image's side. Graham's is a thirtieth of the field's radius.
_SIGMAS = {"wide": 1 / 20, "fundus": 1 / 60, "graham": 1 / 60}
_MOST_ENLARGED = 4.0  # which bounds the memory that a second decoding takes

PREPARATIONS = {
    "wide": "as fundus, with a wider blur that leaves large lesions whole",
    "fundus": "field of view, levelled exposure, background subtraction",
    "graham": "field of view and background subtraction",
    "field": "field of view alone",
    "plain": "a resize, with no fundus check",
}


class Prepared(NamedTuple):
    """A network's input, where it lies in the photograph, and whether it can be graded."""

    image: tf.Tensor  # uint8, [size, size, 3]
    crop: tf.Tensor  # the part of the photograph that it shows: see Field.crop
    status: tf.Tensor
    quality: tf.Tensor  # 0 to 1; NaN where nothing is checked
    needed: tf.Tensor  # if the field is small, what to decode the picture for again; else 0


class Reading(NamedTuple):
    """A photograph that can be graded."""

    photograph: Photograph
    image: np.ndarray  # uint8, [size, size, 3]
    crop: np.ndarray
    quality: float


@dataclass(frozen=True)
class Preparation:
    """How a photograph becomes a network's input.

    Args:
        kind: a key of `PREPARATIONS`.
        size: the side of the square input, in pixels.
        refuses: whether `read` refuses what the quality check does. A benchmark must not.
    """

    kind: str = "fundus"
    size: int = 448
    refuses: bool = True

    def __post_init__(self) -> None:
        if self.kind not in PREPARATIONS:
            raise InputError(f"No preparation {self.kind!r}. Use {', '.join(PREPARATIONS)}.")

    @property
    def is_signed(self) -> bool:
        """Whether the background is subtracted, so that pixels lie around `PLAIN_RETINA`."""
        return self.kind in _SIGMAS

    @property
    def sigma(self) -> float:
        """Of the blur that is subtracted, as a share of the image's side."""
        return _SIGMAS[self.kind]

    @property
    def fill(self) -> int:
        """The value of a pixel outside the field of view."""
        return int(PLAIN_RETINA) if self.is_signed else 0

    def __call__(self, pixels: tf.Tensor) -> Prepared:
        """Prepare upright RGB pixels (ExplAIn §4.2, EyeWeS §4.1)."""
        shape = [self.size, self.size]
        if self.kind == "plain":
            crop = tf.constant([0.0, 0.0, 1.0, 1.0])
            unchecked = map(tf.constant, (Status.OK, np.nan, 0))
            return Prepared(_bytes(resample(pixels, crop, shape)), crop, *unchecked)
        field = find_field(pixels)
        mask = field_mask(field, self.size)
        image = tf.ensure_shape(resample(pixels, field.crop, shape), [*shape, 3])
        if self.kind == "field":
            image *= mask
        else:
            gain = exposure_gain(image, mask) if self.kind != "graham" else 1.0
            image = PLAIN_RETINA + gain * subtract_background(image, mask, self.sigma)
        needed = _needed(pixels, field, max(self.size, SIZE))
        return Prepared(_bytes(image), field.crop, *assess(pixels, field), needed)

    def read(self, picture: Picture) -> Reading:
        """Of a path, a file's bytes, a PIL image or a uint8 RGB array. It may raise Refused."""
        photograph = read_photograph(picture, self.size)
        found = _traced(self)(tf.constant(photograph.pixels))
        if photograph.is_reduced and found.needed:
            photograph = read_photograph(picture, int(found.needed))
            found = _traced(self)(tf.constant(photograph.pixels))
        if self.refuses and (reason := found.status.numpy().decode()) != Status.OK:
            raise Refused(reason, float(found.quality))
        return Reading(photograph, found.image.numpy(), found.crop.numpy(), float(found.quality))


def subtract_background(image: tf.Tensor, mask: tf.Tensor, sigma: float) -> tf.Tensor:
    """Graham's filter: 4 × (image − blur)."""
    return 4 * (image - blur_within(image, mask, sigma * image.shape[0])) * mask


def _needed(pixels: tf.Tensor, field: Field, size: int) -> tf.Tensor:
    """A decoder reduces a picture as if the field filled it, unlike that in a phone's frame."""
    sides = sides_of(pixels)
    across = tf.reduce_max((field.crop[2:] - field.crop[:2]) * sides)
    needed = size * tf.minimum(tf.reduce_min(sides) / across, _MOST_ENLARGED)
    return tf.where(field.is_round & (across < size), tf.cast(needed, tf.int32), 0)


def _bytes(image: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.clip_by_value(image + 0.5, 0, 255), tf.uint8)


@functools.cache
def _traced(preparation: Preparation) -> Callable[[tf.Tensor], Prepared]:
    def on_cpu(pixels: tf.Tensor) -> Prepared:
        with tf.device("CPU:0"):  # a GPU would round otherwise, and is busy with the network
            return preparation(pixels)

    return tf.function(on_cpu, [tf.TensorSpec([None, None, 3], tf.uint8)], autograph=False)
