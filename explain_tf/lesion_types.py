"""Beyond the paper: the losses that make each map one type of lesion, one value per image."""

import numpy as np
from keras import KerasTensor as Tensor
from keras import ops

from fundus_tf.labels.labels import UNKNOWN, are_healthy
from fundus_tf.training.painting import TYPED_MAPS, Lesion

_CELLS = 32  # along each side
_STRONGEST = 4  # cells, so that a step teaches more than one pixel
# By `Lesion`. Without more weight on the few lesion pixels, a map can stay empty for good.
_PIXEL_WEIGHTS = np.array([5, 25, 10, 10, 10, 10], np.float32)
_PAINTED_WEIGHT, _HEALTHY_WEIGHT, _PROLIFERATION_WEIGHT = 1.5, 0.3, 0.5
_FALSE_ALARM = 2  # what a false sign of proliferation costs, against a missed one
_TINY = 1e-7


def cell_peaks(maps: Tensor) -> Tensor:
    """Each map's maximum in each cell of a grid, `[batch, rows, columns, M]`."""
    side = max(maps.shape[1] // _CELLS, 1)
    return ops.max_pool(maps, side, strides=side, padding="same")


def painted_loss(maps: Tensor, lesions: Tensor) -> Tensor:
    """Cross-entropy, and a Dice loss for each type so that the small ones count too.

    Pixels whose label is UNKNOWN add nothing.
    """
    known = ops.cast(lesions != UNKNOWN, "float32")
    typed, lesions = _typed(maps) * known[..., None], ops.maximum(ops.cast(lesions, "int32"), 0)
    truth = ops.one_hot(lesions, len(Lesion))
    right = truth * typed
    entropy = -known * ops.take(_PIXEL_WEIGHTS, lesions) * ops.log(ops.sum(right, -1) + _TINY)
    overlap, areas = (ops.sum(v, axis=(1, 2))[:, 1:] for v in (right, typed + truth))
    dice = 1 - 2 * overlap / (areas + _TINY)
    return _PAINTED_WEIGHT * (ops.mean(entropy, axis=(1, 2)) + ops.mean(dice, -1))


def healthy_loss(cells: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy of a healthy eye's strongest cells, capped since some grades are wrong."""
    strongest = _strongest(ops.max(_typed(cells)[..., 1:], -1))
    entropy = -ops.mean(ops.log(1.02 - strongest), -1)
    return _HEALTHY_WEIGHT * ops.where(are_healthy(labels), entropy, 0)


def proliferation_loss(cells: Tensor, is_proliferative: Tensor) -> Tensor:
    """Cross-entropy of that map's strongest cells with the label PDR."""
    strongest, label = (
        _strongest(_typed(cells)[..., Lesion.PROLIFERATION]),
        is_proliferative[:, None],
    )
    missed, false = -ops.log(strongest + _TINY), -_FALSE_ALARM * ops.log(1.001 - strongest)
    entropy = ops.where(label == UNKNOWN, 0, ops.where(label == 1, missed, false))
    return _PROLIFERATION_WEIGHT * ops.mean(entropy, -1)


def with_rare_types_fixed(peaks: Tensor) -> Tensor:
    """No gradient reaches those peaks, or the rules would make them free maps for severe eyes."""
    learns = np.ones(peaks.shape[-1], bool)
    learns[[TYPED_MAPS[Lesion.PROLIFERATION], TYPED_MAPS[Lesion.SOFT_EXUDATE]]] = False
    return ops.where(learns, peaks, ops.stop_gradient(peaks))


def _strongest(cells: Tensor) -> Tensor:
    return ops.top_k(ops.reshape(cells, (-1, cells.shape[1] * cells.shape[2])), _STRONGEST)[0]


def _typed(maps: Tensor) -> Tensor:
    if maps.shape[-1] == len(Lesion):
        return maps
    return ops.stack([maps[..., m] for m in TYPED_MAPS], -1)
