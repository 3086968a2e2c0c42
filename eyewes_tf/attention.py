"""From patch predictions to an attention map (§4.1)."""

import numpy as np
from keras import KerasTensor as Tensor
from keras import ops

from eyewes_tf.receptive_field import ReceptiveField


def attention_map(
    patches: Tensor, field: ReceptiveField, size: int, sigma: float | None = None
) -> Tensor:
    """Each pixel is the Gaussian-weighted mean of the patches that see it; 0 if none does.

    `sigma` is in pixels, and None is the paper's: the side of the receptive field. Both the
    Gaussian and the square field factor into rows and columns, so two products do all the work.
    """
    rows, columns = (_weights(field, axis, patches.shape[1 + axis], size, sigma) for axis in (0, 1))
    return ops.einsum("xj,byjn->byxn", columns, ops.einsum("yi,bijn->byjn", rows, patches))


def _weights(
    field: ReceptiveField, axis: int, patches: int, size: int, sigma: float | None
) -> np.ndarray:
    """`[pixels, patches]` along one axis."""
    distance = np.arange(size)[:, None] - field.centres(axis, patches)
    side = field.size[axis]
    weights = np.exp(-0.5 * (distance / (sigma or side)) ** 2) * (np.abs(distance) < side / 2)
    weights /= np.maximum(weights.sum(1, keepdims=True), 1e-300)
    return np.where(weights > 1e-9, weights, 0).astype(np.float32)  # denormals are slow
