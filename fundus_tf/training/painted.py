"""Extra steps on healthy eyes with painted lesions, which teach where lesions are and what kind."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf
from keras import KerasTensor as Tensor
from keras import ops

from fundus_tf.datasets.sampling import Split
from fundus_tf.labels.labels import ANY_DR
from fundus_tf.models.base import LesionModel


def canvases(model: LesionModel, train: Split) -> Split | None:
    """The eyes to paint on. None where painted lesions would teach something else than the task."""
    labels = model.settings.labels
    if not (labels[0] in ANY_DR and model.preparation.is_signed and model.painting_density):
        return None
    members = zip(train.examples, train.entries, train.targets, strict=True)
    healthy = [(example, entry) for example, entry, truth in members if not truth.any()]
    return Split(healthy, labels) if healthy else None


def painted_step(model: LesionModel, fitted: keras.Model) -> Callable[[tuple], dict[str, Tensor]]:
    """It moves the weights that the stage trains, with the stage's optimizer."""

    def step(batch: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
        images, lesions = batch
        with tf.GradientTape() as tape:
            loss = model.painted_loss(ops.cast(images, "float32"), ops.cast(lesions, "int32"))
            share = ops.mean(loss) / tf.distribute.get_strategy().num_replicas_in_sync
        weights = fitted.trainable_weights
        pairs = zip(tape.gradient(share, weights), weights, strict=True)
        fitted.optimizer.apply_gradients([pair for pair in pairs if pair[0] is not None])
        return {"loss": share}

    return step


def turns(real: int, painted: int) -> list[bool]:
    """For each step of an epoch, whether it is a painted one. They are spread evenly."""
    done = np.arange(real + painted + 1) * painted // (real + painted)
    return (np.diff(done) > 0).tolist()
