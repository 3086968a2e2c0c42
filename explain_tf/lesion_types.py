"""Beyond the paper: the losses that give each map a job, one value per image.

The first two foreground maps are microaneurysms and haemorrhages, and the last two soft and hard
exudates. Those between stay free, for whatever else marks the severest grades.
"""

from keras import KerasTensor as Tensor
from keras import ops

from fundus_tf.training.painting import Lesion

_FREE = slice(3, -2)
_ENTROPY_WEIGHT, _GUIDANCE_WEIGHT = 10, 0.2
_TINY = 1e-7


def painted_loss(maps: Tensor, lesions: Tensor) -> Tensor:
    """Cross-entropy, and a Dice loss for each type so that the small ones count too."""
    typed = ops.concatenate([maps[..., : _FREE.start], maps[..., _FREE.stop :]], -1)
    truth = ops.one_hot(lesions, len(Lesion))
    entropy = -ops.log(ops.sum(truth * typed, -1) + _TINY)
    overlap, areas = (ops.mean(v, axis=(1, 2))[:, 1:] for v in (2 * typed * truth, typed + truth))
    dice = 1 - overlap / (areas + _TINY)
    return _ENTROPY_WEIGHT * ops.mean(entropy, axis=(1, 2)) + ops.mean(dice, -1)


def guidance_loss(maps: Tensor, targets: Tensor) -> Tensor:
    """Each free map's peak should tell one of the last labels.

    Painting empties these maps, and an empty map gets no gradient through the rules.
    """
    count = min(maps[..., _FREE].shape[-1], targets.shape[-1])
    if not count:
        return ops.zeros_like(targets[:, 0])
    peaks = ops.max(maps[..., _FREE], axis=(1, 2))
    entropy = ops.binary_crossentropy(targets[:, -count:], peaks[:, -count:])
    return _GUIDANCE_WEIGHT * ops.sum(entropy, -1)
