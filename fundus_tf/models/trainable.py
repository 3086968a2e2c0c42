"""How a model of either method behaves in Keras' `compile`, `fit`, `evaluate` and `predict`."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf
from keras import KerasTensor as Tensor
from keras import ops

from fundus_tf.labels.labels import UNKNOWN
from fundus_tf.models import inputs
from fundus_tf.models.objective import Losses, Objective
from fundus_tf.utils.errors import InputError


class Trainable(keras.Model):
    """A Keras model whose step minimises its `objective`."""

    part_names: tuple[str, ...]  # the attributes that hold its weights
    losses_class: type[Losses]
    default_losses: tuple[str, ...] = ("primary",)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.objective: Objective | None = None  # set by a stage, or else by `compile`

    @property
    def parts(self) -> dict[str, keras.Layer]:
        """What a stage can train, by name."""
        return {name: getattr(self, name) for name in self.part_names}

    def compile(self, optimizer: Any = "adam", loss: Any = None, **kwargs: Any) -> None:
        """As in Keras, with binary cross-entropy as the default loss."""
        super().compile(optimizer, loss or "binary_crossentropy", **kwargs)
        self.objective = objective = self.objective or Objective(self.default_losses, self.parts)
        terms = [f"{name}_loss" for name in objective.losses] if objective.losses[1:] else []
        objective.trackers = {name: keras.metrics.Mean(name) for name in ("loss", *terms)}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Keras leaves this to a model that has its own `compile`."""
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.optimizer is not None:
            self.optimizer.build(self.trainable_variables)

    @property
    def metrics(self) -> list[keras.Metric]:
        """With a mean of each loss. Ours come last, so our "loss" is the one that is logged."""
        return [*super().metrics, *(self.objective.trackers.values() if self.objective else ())]

    def train_step(self, data: Any) -> dict[str, Tensor]:
        """One step on a batch of images, targets and perhaps sample weights."""
        gradients, logs = self.gradients(data)
        self.descend(gradients)
        return logs

    def gradients(self, data: Any) -> tuple[dict[int, Tensor], dict[str, Tensor]]:
        """One batch's, by their place in `trainable_weights`, and the logs so far."""
        with tf.GradientTape() as tape:
            batch, loss = self._forward(data, training=True)
            loss = self.optimizer.scale_loss(loss)
        found = enumerate(tape.gradient(loss, self.trainable_weights))
        return {n: gradient for n, gradient in found if gradient is not None}, self._logs(batch)

    def descend(self, gradients: dict[int, Tensor]) -> None:
        """Take the optimizer's step."""
        weights = self.trainable_weights
        self.optimizer.apply_gradients([(found, weights[n]) for n, found in gradients.items()])

    def test_step(self, data: Any) -> dict[str, Tensor]:
        """The losses and metrics of one batch."""
        return self._logs(self._forward(data, training=False)[0])

    def __call__(self, images: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        images = inputs.as_rgb(images)
        if not isinstance(images, keras.KerasTensor):
            with inputs.plain_errors():
                inputs.check_images(images)
        return super().__call__(images, *args, **kwargs)

    def fit(self, x: Any = None, y: Any = None, *args: Any, **kwargs: Any) -> Any:
        """As in Keras. Images run from 0 to 255, and labels, `[batch, N]`, are 0, 1 or -1."""
        if kwargs.get("class_weight") is not None and self.output_shape[-1] > 1:
            raise InputError(
                "Keras applies class_weight to the argmax of the labels, which is wrong when an "
                "image can have several or none. Pass sample_weight, one weight per image."
            )
        return self._checked(super().fit, x, y, y, *args, **kwargs)

    def evaluate(self, x: Any = None, y: Any = None, *args: Any, **kwargs: Any) -> Any:
        """As in Keras, on what `fit` takes."""
        return self._checked(super().evaluate, x, y, y, *args, **kwargs)

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        """As in Keras: `[batch, N]` probabilities for prepared images."""
        return self._checked(super().predict, x, None, *args, **kwargs)

    def _checked(self, run: Callable, data: Any, targets: Any, *args: Any, **kwargs: Any) -> Any:
        with inputs.plain_errors():
            if self.jit_compile:
                data = inputs.checked_outside_xla(data, targets, self.output_shape[-1])
            return run(data, *args, **kwargs)

    def _forward(self, data: Any, training: bool) -> tuple[Losses, Tensor]:
        """The batch, and this replica's share of its loss."""
        images, targets, weights = keras.utils.unpack_x_y_sample_weight(data)
        images = ops.cast(inputs.as_rgb(images), "float32")
        labels, lesions = inputs.labels_and_lesions(targets, self.output_shape[-1])
        with tf.control_dependencies([inputs.check_images(images), inputs.check_labels(labels)]):
            images = tf.identity(images)  # so that no weight moves before the checks have passed
        assert self.objective
        batch = self.losses_class(self, self.objective, images, labels, lesions, weights, training)
        means = batch.means()
        for name, tracker in self.objective.trackers.items():
            tracker.update_state(means[name], sample_weight=ops.shape(images)[0])
        return batch, means["loss"] / tf.distribute.get_strategy().num_replicas_in_sync

    def _logs(self, batch: Losses) -> dict[str, Tensor]:
        """Keras' metrics know no unknown cell, so they see the images that have none."""
        known = ops.all(batch.labels != UNKNOWN, -1)
        rows = (batch.labels, ops.sigmoid(batch.logits), batch.sample_weight)
        return self.compute_metrics(batch.images, *(x if x is None else x[known] for x in rows))
