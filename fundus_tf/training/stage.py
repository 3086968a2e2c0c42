"""A stage is plain data: the parts that train, the losses that count, and for how long."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import keras
import tensorflow as tf
from keras import layers

from fundus_tf.backbones.networks import layers_of
from fundus_tf.backbones.streamline import streamlined
from fundus_tf.datasets.sampling import Balance
from fundus_tf.models.objective import Objective
from fundus_tf.models.trainable import Trainable
from fundus_tf.training.optimizer import StageAdam
from fundus_tf.utils.errors import InputError

LAYER_KINDS: dict[str, Callable[[keras.Layer], Any]] = {
    # A few images would only blur its statistics.
    "batch norm": lambda layer: isinstance(layer, layers.BatchNormalization),
    # Frozen, it drops nothing.
    "dropout": lambda layer: isinstance(layer, layers.Dropout),
    # These kernels hold few weights, but their gradients are slow on a CPU.
    "depthwise": lambda layer: isinstance(layer, layers.DepthwiseConv2D),
    # An EfficientNet's first two stages take a third of a step, and serve as they are.
    "first blocks": lambda layer: re.match(r"stem_|block[12][a-z]_", layer.name),
}
FOR_A_CPU = tuple(LAYER_KINDS)  # what to freeze in a pretrained network for a short run
_WARM_UP = 0.05  # of a stage's steps
_MONITORED = 8  # a stage of short epochs checks one validation eye for this many that it trains on


@dataclass(frozen=True)
class Stage:
    """One part of a recipe.

    Args:
        name: for the logs.
        trains: names from `model.parts`. The others stay as they are.
        losses: names of functions of the model's `losses_class`.
        epochs, learning_rate: the most epochs, and Adam's rate.
        frozen: for a part that trains, the `LAYER_KINDS` in it that don't.
        cosine: a short warm-up, then cosine decay.
        patience: stop early and keep the best epoch. None keeps the last.
        epoch_size: the most real eyes in an epoch. None takes all of them.
        balance: how far an epoch favours small sources and rare grades.
        rate_factors: of the learning rate, by the name of a part or a layer.
        painted: images with painted lesions, for each real one.
        self_taught: most of those are patchworks with real lesions instead, which the model
            finds as it is at the stage's start; see `teacher`.
    """

    name: str
    trains: tuple[str, ...]
    losses: tuple[str, ...]
    epochs: int
    learning_rate: float
    frozen: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    cosine: bool = False
    patience: int | None = None
    epoch_size: int | None = None
    balance: Balance = field(default_factory=Balance)
    rate_factors: Mapping[str, float] = field(default_factory=dict)
    painted: float = 0.0
    self_taught: bool = False

    def steps(self, eyes: int, batch_size: int) -> int:
        """In one epoch, given so many eyes to train on."""
        return math.ceil(min(eyes, self.epoch_size or eyes) * (1 + self.painted) / batch_size)

    def monitored(self, eyes: Sequence[Any]) -> Sequence[Any]:
        """The validation eyes of each epoch. With no epoch to choose, a sample draws the curve."""
        if self.patience is None and self.epoch_size:
            return eyes[:: math.ceil(len(eyes) * _MONITORED / self.epoch_size)]
        return eyes

    def apply(self, model: Trainable) -> None:
        """Set what trains in `model` and what it minimises, whatever came before. Then compile."""
        for name in (*self.trains, *self.frozen):
            if name not in model.parts:
                raise InputError(f"No part {name!r}. The model has {', '.join(model.parts)}.")
        for name in self.losses:
            if not callable(getattr(model.losses_class, name, None)):
                raise InputError(f"{model.losses_class.__name__} has no loss {name!r}.")
        model.trainable = True
        is_shared = tf.distribute.get_strategy().num_replicas_in_sync > 1
        for name, part in model.parts.items():
            kinds = [LAYER_KINDS[kind] for kind in self.frozen.get(name, ())]
            for layer in layers_of(part):
                layer.trainable = name in self.trains and not any(kind(layer) for kind in kinds)
                if isinstance(layer, layers.BatchNormalization):
                    layer.synchronized = is_shared
        parts = {name: streamlined(part) for name, part in model.parts.items()}
        model.objective = Objective(self.losses, parts)

    def optimizer(self, model: Trainable, steps: int, clip_norm: float | None = None) -> StageAdam:
        """Adam with this stage's rates for `model`, over `steps` batches in all."""
        rate: Any = self.learning_rate
        if self.cosine:
            warm_up = int(_WARM_UP * steps)
            rate = keras.optimizers.schedules.CosineDecay(
                rate / 50, steps - warm_up, 0.01, warmup_target=rate, warmup_steps=warm_up
            )
        inner = [(each.name, each) for part in model.parts.values() for each in layers_of(part)]
        factors = {
            weight.path: self.rate_factors[name]
            for name, layer in (*model.parts.items(), *inner)
            if name in self.rate_factors
            for weight in layer.weights
        }
        return StageAdam(clip_norm, factors, learning_rate=rate)
