"""EyeWeS' losses by name: the paper's primary one, and two that teach more patches a step."""

from functools import cached_property

import numpy as np
from keras import KerasTensor as Tensor
from keras import ops

from eyewes_tf.receptive_field import ReceptiveField
from fundus_tf.labels.labels import UNKNOWN
from fundus_tf.models.objective import Losses

_WEIGHT = 3
_USUAL_LOGIT = -4.0  # of a patch in a painted image


class EyeWeSLosses(Losses):
    """A stage pools the patches in one way: with `primary`, or with `soft_pooling`."""

    @cached_property
    def patches(self) -> Tensor:
        """Their logits, `[batch, rows, columns, N]`."""
        return self.run("head", self.run("features", self.images))

    @cached_property
    def logits(self) -> Tensor:
        """The patches, pooled."""
        pool = ops.logsumexp if "soft_pooling" in self.objective.losses else ops.max
        return pool(self.patches, axis=(1, 2))

    def soft_pooling(self) -> Tensor:
        """Log-sum-exp teaches every patch at first, and nears the maximum as lesions stand out.

        The maximum alone teaches one patch a step, and at first that patch is a random one.
        """
        return self.primary()

    def painted(self) -> Tensor:
        """On painted images, where the lesions' places are known."""
        loss = patch_loss(self.patches[..., 0], self.lesions, self.model.field)
        return ops.where(self.lesions[:, 0, 0] == UNKNOWN, 0, loss)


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
