"""What `fit` and `predict` take, and the errors for what they don't."""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf
from keras import KerasTensor as Tensor
from keras import ops

from fundus_tf.images.scale import MISSCALED, is_misscaled
from fundus_tf.labels.labels import UNKNOWN
from fundus_tf.utils.errors import InputError

_NO_LABELS = (
    "Labels are 0 or 1, or -1 for unknown, with a column for each label of the model. "
    "For grades from 0 to 4, pass grades[:, None] > np.arange(4)"
)


def as_rgb(images: Tensor) -> Tensor:
    """Repeat grey images, with or without a channel axis, over three channels."""
    if isinstance(images, list | tuple) and len(images) == 1:
        images = images[0]
    if len(images.shape) == 3 and images.shape[-1] != 3:
        images = ops.expand_dims(images, -1)
    return ops.tile(images, (1, 1, 1, 3)) if images.shape[-1] == 1 else images


def labels_and_lesions(targets: Any, count: int) -> tuple[Tensor, Tensor | None]:
    """`[batch, count]`, and the painted pixels if the batch comes with them."""
    if not isinstance(targets, dict):
        targets = {"labels": targets}
    labels = ops.cast(targets["labels"], "float32")
    if labels.shape.rank and (tuple(labels.shape[1:]) or (1,)) not in ((count,), (None,)):
        raise InputError(f"{_NO_LABELS}. This model has {count} labels.")
    return ops.reshape(labels, (-1, count)), targets.get("lesions")


def check_images(images: Tensor) -> tf.Operation | None:
    """Stop on another scale than 0 to 255, which would make every eye look healthy."""
    return tf.Assert(~tf.reduce_any(is_misscaled(images)), [MISSCALED])


def check_labels(labels: Tensor) -> tf.Operation | None:
    """Stop on values that are no probabilities, such as grades."""
    return tf.Assert(
        tf.reduce_all((labels == UNKNOWN) | ((labels >= 0) & (labels <= 1))), [_NO_LABELS]
    )


def checked_outside_xla(data: Any, targets: Any, count: int) -> Any:
    """XLA drops a step's assertions, so test the data before it gets there."""

    @tf.autograph.experimental.do_not_convert  # which would wrap our error in its own
    def check(*batch: Any) -> tuple:
        images, targets, _ = keras.utils.unpack_x_y_sample_weight(batch)
        check_images(as_rgb(images))
        if targets is not None:
            check_labels(labels_and_lesions(targets, count)[0])
        return batch

    if isinstance(data, tf.data.Dataset):
        return data.map(check)
    if isinstance(data, keras.utils.PyDataset):
        check(*keras.utils.unpack_x_y_sample_weight(data[0]))
    elif hasattr(data, "shape"):
        check(data[:32], targets)
    return data


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    """Our assertions as `InputError`, without the graph's traceback."""
    try:
        yield
    except tf.errors.InvalidArgumentError as error:
        for message in (MISSCALED, _NO_LABELS):
            if message in error.message:
                raise InputError(f"{message[0].upper()}{message[1:]}.") from None
        raise
