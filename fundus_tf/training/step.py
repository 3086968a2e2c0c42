"""One step of the optimizer, on a batch that may come in parts to save memory."""

from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from fundus_tf.models.trainable import Trainable
from fundus_tf.training.distribute import on_replicas
from fundus_tf.training.precision import quick_convolutions


def accumulating_step(
    model: Trainable, strategy: tf.distribute.Strategy, parts: int
) -> Callable[[Iterator[Any]], float]:
    """It descends the mean gradient of the next `parts` micro-batches, and gives the loss so far.

    Nothing is kept between steps, so a run can go on with micro-batches of another size.
    """
    gradients = on_replicas(strategy, quick_convolutions(model)(model.gradients))
    add = on_replicas(strategy, lambda a, b: {n: a[n] + b[n] for n in a})
    descend = on_replicas(strategy, lambda sums: model.descend({n: sums[n] / parts for n in sums}))

    def step(micro_batches: Iterator[Any]) -> float:
        sums, logs = gradients(next(micro_batches))
        for _ in range(parts - 1):
            found, logs = gradients(next(micro_batches))
            sums = add(sums, found)
        descend(sums)
        return float(strategy.reduce("MEAN", logs["loss"], axis=None))

    return step
