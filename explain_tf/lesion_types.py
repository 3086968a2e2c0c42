"""Beyond the paper: the losses that make each map one type of lesion, one value per image.

The maps are in the order of `Lesion`. In a model that has more, those between the first three and
the last three stay free.
"""

from keras import KerasTensor as Tensor
from keras import ops

from fundus_tf.labels.labels import UNKNOWN, are_healthy
from fundus_tf.training.painting import Lesion

_CELLS = 32  # along each side
_TINY = 1e-7


def cell_peaks(maps: Tensor) -> Tensor:
    """Each map's maximum in each cell of a grid, `[batch, rows, columns, M]`."""
    return ops.max_pool(maps, max(maps.shape[1] // _CELLS, 1), padding="same")


def painted_loss(maps: Tensor, lesions: Tensor) -> Tensor:
    """Cross-entropy, and a Dice loss for each type so that the small ones count too."""
    typed = _typed(maps)
    truth = ops.one_hot(ops.cast(lesions, "int32"), len(Lesion))
    entropy = -ops.log(ops.sum(truth * typed, -1) + _TINY)
    overlap, areas = (ops.sum(v, axis=(1, 2))[:, 1:] for v in (2 * typed * truth, typed + truth))
    dice = 1 - (overlap + 10) / (areas + 10)
    loss = 10 * ops.mean(entropy, axis=(1, 2)) + ops.mean(dice, -1)
    return 3 * loss


def healthy_loss(cells: Tensor, labels: Tensor) -> Tensor:
    """On the strongest cells of an eye that has no label."""
    strongest = ops.max(_typed(cells)[..., 1:], -1)
    strongest, _ = ops.top_k(ops.reshape(strongest, (-1, cells.shape[1] * cells.shape[2])), 4)
    return ops.where(are_healthy(labels), -ops.mean(ops.log(1.02 - strongest), -1), 0)


def proliferation_loss(cells: Tensor, is_proliferative: Tensor) -> Tensor:
    """Cross-entropy of that map's peak."""
    peak = ops.max(_typed(cells)[..., Lesion.PROLIFERATION], axis=(1, 2))
    entropy = -ops.log(ops.where(is_proliferative == 1, peak + _TINY, 1.001 - peak))
    return 0.4 * ops.where(is_proliferative == UNKNOWN, 0, entropy)


def _typed(maps: Tensor) -> Tensor:
    if maps.shape[-1] == len(Lesion):
        return maps
    return ops.concatenate([maps[..., :3], maps[..., -3:]], -1)
