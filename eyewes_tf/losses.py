"""What a patch learns from painted lesions, whose places are known."""

import numpy as np
from keras import KerasTensor as Tensor
from keras import ops

from eyewes_tf.receptive_field import ReceptiveField

_WEIGHT = 3
_USUAL_LOGIT = -4.0  # of a patch in a painted image


def patch_loss(logits: Tensor, lesions: Tensor, field: ReceptiveField) -> Tensor:
    """A patch is diseased if a lesion lies at its centre. Its neighbours may say either."""
    painted = ops.cast(lesions > 0, "float32")

    def any_within(strides: float) -> Tensor:
        rows, columns = (
            np.float32(
                np.abs(np.arange(lesions.shape[1])[:, None] - field.centres(axis, logits.shape[1]))
                <= strides * field.stride[axis]
            )
            for axis in (0, 1)
        )
        counts = ops.einsum("xj,bix->bij", columns, ops.einsum("yi,byx->bix", rows, painted))
        return ops.minimum(counts, 1)

    centred, near = any_within(0.5), any_within(1)
    # Pooling needs a far lower level than painted images would set, so only the spread is taught.
    levelled = logits - ops.mean(logits, axis=(1, 2), keepdims=True) + _USUAL_LOGIT
    entropy = ops.binary_crossentropy(centred, levelled, from_logits=True)
    return _WEIGHT * ops.mean((1 - near + centred) * entropy, axis=(1, 2))
