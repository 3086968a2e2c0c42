"""Occlusion and its losses (§3.4, §3.6), one value per image. Eq. 7 is Keras' cross-entropy."""

from keras import KerasTensor as Tensor
from keras import losses, ops

from explain_tf.layers import BACKGROUND
from fundus_tf.images.prepare import PLAIN_RETINA


def occlude(images: Tensor, maps: Tensor) -> Tensor:
    """Î = I × P₁ (Eq. 5), on the signed image: pulling a pixel to black would paint a lesion."""
    return PLAIN_RETINA + (images - PLAIN_RETINA) * maps[..., BACKGROUND, None]


def squared_occlusion_loss(occluded_probabilities: Tensor) -> Tensor:
    """How diseased the occluded image still looks (Eq. 8)."""
    return ops.mean(ops.square(occluded_probabilities), axis=-1)


def entropy_occlusion_loss(occluded_probabilities: Tensor) -> Tensor:
    """Cross-entropy towards "healthy". Eq. 8 has almost no gradient on a clearly diseased eye."""
    healthy = ops.zeros_like(occluded_probabilities)
    return losses.binary_crossentropy(healthy, occluded_probabilities)


def sparsity_loss(maps: Tensor) -> Tensor:
    """Share of each image given to the foreground (Eq. 9)."""
    return ops.mean(1 - maps[..., BACKGROUND], axis=(1, 2))


OCCLUSION_LOSSES = {"squared": squared_occlusion_loss, "entropy": entropy_occlusion_loss}
