"""Reliable Region Mining (Zhang et al. 2020; ExplAIn §4.4.1), with its public code's constants."""

import functools
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import KerasTensor as Tensor
from keras import ops

from experiments.baselines import crf
from experiments.baselines.black_box import BlackBox, ClassifierLosses
from experiments.baselines.cams import labelled_cams
from explain_tf.layers import BACKGROUND

UNSURE = -1
_LOW_ALPHA, _HIGH_ALPHA = 4, 32
_CONFIDENT, _STRONGEST_SHARE, _LEAST_CAM = 0.8, 0.4, 0.1
_ENERGY_WEIGHT, _ENERGY_SXY, _ENERGY_SRGB = 1e-7, 100, 15


class RRMLosses(ClassifierLosses):
    """With the loss that teaches the decoder."""

    def segmentation(self) -> Tensor:
        """Cross-entropy on the reliable pixels, and the dense energy on the rest."""
        cams = labelled_cams(
            self.model.encoder, self.model.auxiliary_head, self.images, self.labels
        )
        targets = tf.numpy_function(_each(reliable_labels), [self.images, cams], tf.int32)
        targets.set_shape(self.images.shape[:3])
        logits = self.run("decoder", self.features)
        energy = dense_energy(self.images, ops.softmax(logits), targets)
        return cross_entropies(logits, targets) + _ENERGY_WEIGHT * energy


@keras.saving.register_keras_serializable("experiments")
class RRM(BlackBox):
    """A classifier whose CAMs teach a decoder. The decoder's maps play no part in the grade."""

    method_name = "RRM"
    part_names = (*BlackBox.part_names, "decoder")
    losses_class = RRMLosses
    default_losses = ("auxiliary", "segmentation")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # The classifier has no bias.
        self.auxiliary_head.layers[-1].bias.constraint = ops.zeros_like

    def lesion_maps(self, images: Tensor) -> Tensor:
        return ops.softmax(self.decoder(self.encoder(images, training=False), training=False))


def reliable_labels(image: np.ndarray, cams: np.ndarray) -> np.ndarray:
    """Each pixel's label where the CAMs and the CRF are both sure of it, and UNSURE elsewhere."""
    present = np.flatnonzero(cams.max((0, 1)))
    if not present.size:  # a healthy image has no foreground class
        return np.full(cams.shape[:2], BACKGROUND, np.int32)
    low, high = (
        np.dstack([(1 - cams.max(-1)).clip(0) ** alpha, cams[..., present]])
        for alpha in (_LOW_ALPHA, _HIGH_ALPHA)
    )
    strongest = high.argmax(-1)
    cam_is_sure = (strongest == BACKGROUND) & (high[..., BACKGROUND] > _CONFIDENT)
    for channel in range(1, high.shape[-1]):
        own = np.where(strongest == channel, high[..., channel], 0)
        if (own > _LEAST_CAM).any():
            cam_is_sure |= own > np.quantile(own[own > _LEAST_CAM], 1 - _STRONGEST_SHARE)

    # A low α favours the background, so what stays foreground is safe; and the reverse.
    foreground, background = crf.refined(image, [low, high])
    labels = np.append(UNSURE, present + 1)[foreground.argmax(-1)]
    labels[background.argmax(-1) == BACKGROUND] = BACKGROUND
    confidence = np.maximum(background[..., BACKGROUND], foreground[..., 1:].max(-1))
    return np.where(cam_is_sure & (confidence >= _CONFIDENT), labels, UNSURE).astype(np.int32)


def cross_entropies(logits: Tensor, targets: Tensor) -> Tensor:
    """Over the reliable pixels, with the background and the foreground averaged apart."""
    entropy = ops.sparse_categorical_crossentropy(ops.maximum(targets, 0), logits, from_logits=True)
    regions = (ops.cast(r, "float32") for r in (targets == BACKGROUND, targets > BACKGROUND))
    return sum(ops.divide_no_nan(ops.sum(entropy * r), ops.sum(r)) for r in regions)


def dense_energy(images: Tensor, maps: Tensor, targets: Tensor) -> Tensor:
    """Pulls near and like pixels to one label, at half resolution; most where none is given."""
    images, targets, maps = images[:, ::2, ::2], targets[:, ::2, ::2], ops.average_pool(maps, 2)
    summed = functools.partial(crf.bilateral_sums, sxy=_ENERGY_SXY / 2, srgb=_ENERGY_SRGB)
    sums = tf.numpy_function(_each(summed), [images, ops.stop_gradient(maps)], tf.float32)
    sums.set_shape(maps.shape)
    gate = ops.where(targets == UNSURE, 1.0, 1 - ops.max(maps, axis=-1))[..., None]
    # The energy is quadratic in the maps, so with one side held fixed its gradient needs a 2.
    return -2 * ops.mean(ops.sum(maps * ops.stop_gradient(gate * sums), axis=(1, 2, 3)))


def _each(function: Any) -> Any:
    return lambda *batches: np.stack(list(map(function, *batches, strict=True)))
