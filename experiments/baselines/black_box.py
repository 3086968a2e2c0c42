"""A plain classifier, the member of the black-box ensemble (ExplAIn §4.4.3)."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import KerasTensor as Tensor
from keras import ops

from explain_tf import ExplAIn
from explain_tf.activations import classifier_grad_cam
from explain_tf.objective import ExplAInLosses
from fundus_tf.labels.labels import Labels
from fundus_tf.models.objective import Losses
from fundus_tf.models.settings import Settings
from fundus_tf.workflows.grader import Grader


class ClassifierLosses(ExplAInLosses):
    """The auxiliary loss at its full weight."""

    @property
    def factors(self) -> dict[str, float]:
        return {}


@keras.saving.register_keras_serializable("experiments")
class BlackBox(Grader):
    """ExplAIn's encoder and auxiliary head alone. It takes ExplAIn's arguments."""

    method_name = "black box"
    part_names: tuple[str, ...] = ("encoder", "auxiliary_head")
    losses_class: type[Losses] = ClassifierLosses
    default_losses: tuple[str, ...] = ("auxiliary",)

    def __init__(
        self,
        image_labels: int | tuple[str, ...] = 4,
        preparation: str = "fundus",
        networks: Sequence[keras.Model] | None = None,
        name: str | None = None,
        **options: Any,
    ) -> None:
        labels = Labels(image_labels)
        if not networks:
            whole = ExplAIn(image_labels=labels, pixel_labels=len(labels) + 1, **options)
            networks = [getattr(whole, part) for part in self.part_names]
        encoder, head, *_ = networks
        images = keras.Input(encoder.input_shape[1:], name="images")
        super().__init__(inputs=images, outputs=head(encoder(images)[-1]), name=name)
        for part, network in zip(self.part_names, networks, strict=True):
            setattr(self, part, network)
        self.settings = Settings(preparation, labels, (0.5,) * len(labels), ("Grad-CAM",))

    def chain(self) -> Sequence[keras.Model]:
        """Its scores are the top features."""
        return [keras.Model(self.encoder.input, self.encoder.outputs[-1])]

    def decide(self, scores: Tensor) -> Tensor:
        return self.auxiliary_head(scores)

    def lesion_maps(self, images: Tensor) -> Tensor:
        heat = classifier_grad_cam(self.encoder, self.auxiliary_head, images)
        return ops.stack([1 - heat, heat], axis=-1)

    def get_config(self) -> dict[str, Any]:
        return self.config_with(*self.parts.values())
