"""A recipe is plain data: how to build a model, and the stages that train it."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import keras

from fundus_tf.datasets.sampling import Balance
from fundus_tf.training.augment import Augmentation
from fundus_tf.utils.errors import InputError


@dataclass(frozen=True)
class Stage:
    name: str
    trains: Callable[[Any], keras.Model]  # freezes what it must, and returns the model to fit
    epochs: int
    learning_rate: float
    cosine: bool = False  # a short warm-up, then cosine decay
    patience: int | None = None  # stop early and keep the best epoch; None keeps the last
    epoch_size: int | None = None  # the most eyes in an epoch; None for all of them
    balance: Balance = field(default_factory=Balance)
    rate_factors: Mapping[str, float] = field(default_factory=dict)  # by layer name
    batch_factor: int = 1  # times the recipe's batch size
    painted: float = 0.0  # extra steps on painted lesions, for each step on real photographs


@dataclass(frozen=True)
class Recipe:
    model: Mapping[str, Any]  # arguments of the model's constructor
    stages: tuple[Stage, ...]
    augmentation: Augmentation
    batch_size: int
    clip_norm: float | None = None
    validation_share: float = 0.1
    calibrate: bool = False

    def __post_init__(self) -> None:
        if self.batch_size < 1 or any(stage.epochs < 1 for stage in self.stages):
            raise InputError("The batch size and the number of epochs are at least 1.")

    def changed(
        self, epochs: int | None = None, batch_size: int | None = None, **model: Any
    ) -> Self:
        """A copy with other epochs per stage, another batch size, or other model arguments."""
        stages = self.stages
        if epochs is not None:
            stages = tuple(dataclasses.replace(stage, epochs=epochs) for stage in stages)
        return dataclasses.replace(
            self,
            model={**self.model, **model},
            stages=stages,
            batch_size=self.batch_size if batch_size is None else batch_size,
        )

    def describe(self) -> dict[str, Any]:
        """As JSON values. Functions and users' own networks stand by their names."""

        def value(item: Any) -> Any:
            if dataclasses.is_dataclass(item):
                return value(vars(item))
            if isinstance(item, Mapping):
                return {key: value(part) for key, part in item.items()}
            if isinstance(item, tuple | list):
                return [value(part) for part in item]
            return item.name if isinstance(item, keras.Model) else getattr(item, "__name__", item)

        return value(self)
