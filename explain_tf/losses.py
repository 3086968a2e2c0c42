"""Occlusion and its losses (§3.4, §3.6), one value per image. Eq. 7 is Keras' cross-entropy."""

import keras
from keras import KerasTensor as Tensor
from keras import ops

from explain_tf.layers import BACKGROUND
from fundus_tf.images.prepare import PLAIN_RETINA

_DARK, _BRIGHT = (-6, -24), (10, 40)  # green contrasts over which a pixel comes to stand out
_PLAIN_COST, _HEALTHY_COST = 7, 3


def occlude(images: Tensor, maps: Tensor) -> Tensor:
    """Î = I × P₁ (Eq. 5), on the signed image: pulling a pixel to black would paint a lesion."""
    return PLAIN_RETINA + (images - PLAIN_RETINA) * maps[..., BACKGROUND, None]


def occlusion_loss(auxiliary_head: keras.Model, occluded_features: Tensor) -> Tensor:
    """How diseased the occluded image still looks (Eq. 8)."""
    return ops.mean(ops.square(auxiliary_head(occluded_features)), axis=-1)


def sparsity_loss(maps: Tensor) -> Tensor:
    """Share of each image given to the foreground (Eq. 9)."""
    return ops.mean(1 - maps[..., BACKGROUND], axis=(1, 2))


def local_occlusion_loss(auxiliary_head: keras.Model, occluded_features: Tensor) -> Tensor:
    """Cross-entropy towards "healthy", for the image and for each position before the average.

    Eq. 8 has almost no gradient on a clearly diseased eye, and lets healthy parts hide a lesion.
    """

    def entropy(probabilities: Tensor) -> Tensor:
        return keras.losses.binary_crossentropy(ops.zeros_like(probabilities), probabilities)

    at_positions = entropy(auxiliary_head.layers[-1](occluded_features))
    return entropy(auxiliary_head(occluded_features)) + ops.mean(at_positions, axis=(1, 2))


def contrast_sparsity_loss(maps: Tensor, images: Tensor, labels: Tensor) -> Tensor:
    """Eq. 9, with a higher price for pixels that don't stand out and for healthy images.

    The first half of the maps get dark pixels cheaply and the rest bright ones, which sorts them.
    """
    contrast = images[..., 1:2] - PLAIN_RETINA
    dark, bright = (ops.clip((contrast - a) / (b - a), 0, 1) for a, b in (_DARK, _BRIGHT))
    count = maps.shape[-1] - 1
    suited = [dark] * (count - count // 2) + [bright] * (count // 2)
    stands_out = ops.concatenate(suited, -1) if count > 1 else dark + bright
    costs = _PLAIN_COST - (_PLAIN_COST - 1) * stands_out
    marked = ops.mean(ops.sum(costs * maps[..., BACKGROUND + 1 :], -1), axis=(1, 2))
    return marked * (_HEALTHY_COST - (_HEALTHY_COST - 1) * ops.max(ops.abs(labels), -1))
