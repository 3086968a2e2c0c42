"""ExplAIn-CAM (ExplAIn §4.4.2): the background is learnt from CAMs, not by occlusion."""

import keras
from keras import KerasTensor as Tensor
from keras import ops

from experiments.baselines.cams import labelled_cams
from explain_tf import ExplAIn
from explain_tf.layers import BACKGROUND
from explain_tf.objective import ExplAInLosses

_SMOOTHING = 0.01  # of the image: it defines the loss on a healthy one, whose CAMs are empty


class CAMLosses(ExplAInLosses):
    """With the loss that replaces occlusion."""

    @property
    def factors(self) -> dict[str, float]:
        return {**super().factors, "dice": self.model.beta}

    def dice(self) -> Tensor:
        """Between the foreground and the CAMs of the image's labels."""
        cams = labelled_cams(
            self.model.encoder, self.model.auxiliary_head, self.images, self.labels
        )
        return dice_loss(1 - self.maps[..., BACKGROUND], ops.max(cams, axis=-1))


@keras.saving.register_keras_serializable("experiments")
class ExplAInCAM(ExplAIn):
    """The Dice loss has the weight β, and takes the place of both Eq. 8 and Eq. 9."""

    method_name = "ExplAIn-CAM"
    losses_class = CAMLosses
    default_losses = ("primary", "auxiliary", "dice")


def dice_loss(foreground: Tensor, target: Tensor) -> Tensor:
    """With squares below the line, so that it is least where the two soft maps are equal."""
    overlap = ops.mean(2 * foreground * target, axis=(1, 2))
    areas = ops.mean(foreground**2 + target**2, axis=(1, 2))
    return 1 - (overlap + _SMOOTHING) / (areas + _SMOOTHING)
