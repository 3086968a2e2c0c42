"""What a training step computes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import keras
import tensorflow as tf
from keras import KerasTensor as Tensor
from keras import ops

from fundus_tf.labels.labels import UNKNOWN

_NEVER = -1e4  # a logit whose probability is 0


@dataclass
class Objective:
    """The losses that count, by name, and the networks that compute them."""

    losses: tuple[str, ...]
    parts: Mapping[str, keras.Layer]
    trackers: dict[str, keras.Metric] = field(default_factory=dict)


@dataclass
class Losses:
    """One batch on its way through a model. A method's subclass has a function for each loss.

    Each gives a value per image, or the batch's weighted mean. What several need is a cached
    property, so a step computes only what its losses use.
    """

    model: Any
    objective: Objective
    images: Tensor
    labels: Tensor = None  # [batch, N], with UNKNOWN cells
    lesions: Tensor = None  # [batch, size, size]: each pixel's `Lesion`, or UNKNOWN
    sample_weight: Tensor = None
    training: bool = False

    @property
    def logits(self) -> Tensor:
        """`[batch, N]`: the prediction that these losses train."""
        raise NotImplementedError

    @property
    def factors(self) -> Mapping[str, float]:
        """The weights of the losses that have one."""
        return {}

    def run(self, part: str, inputs: Any) -> Any:
        """One of the model's networks."""
        return self.objective.parts[part](inputs, training=self.training)

    def primary(self) -> Tensor:
        """The loss given to `compile`, by default cross-entropy."""
        return self.compiled_loss(self.labels)

    def compiled_loss(self, targets: Tensor) -> Tensor:
        """Between `targets` and the prediction, over the known cells."""
        known = self.labels != UNKNOWN
        found = keras.activations.sigmoid(ops.where(known, self.logits, _NEVER))
        share = self.model.compute_loss(
            self.images, ops.where(known, targets, 0), found, self.sample_weight, self.training
        )
        return share * tf.distribute.get_strategy().num_replicas_in_sync

    def cross_entropy(self, logits: Tensor) -> Tensor:
        """With the labels, per image."""
        entropy = ops.binary_crossentropy(self.labels, logits, from_logits=True)
        return ops.mean(ops.where(self.labels == UNKNOWN, 0, entropy), -1)

    def means(self) -> dict[str, Tensor]:
        """Each loss's mean over the batch by its name in the logs, and their weighted sum."""
        weights = 1.0 if self.sample_weight is None else self.sample_weight
        weights = ops.reshape(ops.cast(weights, "float32"), (-1,))
        values = {name: getattr(self, name)() for name in self.objective.losses}
        means = {k: ops.mean(weights * v) if len(v.shape) else v for k, v in values.items()}
        total = sum(self.factors.get(name, 1.0) * mean for name, mean in means.items())
        return {"loss": total} | {f"{name}_loss": mean for name, mean in means.items()}
