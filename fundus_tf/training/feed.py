"""What a stage trains on: which photographs, changed how, and in what order."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from fundus_tf.datasets.sampling import Split
from fundus_tf.models.base import LesionModel
from fundus_tf.training.distribute import distributed_batches
from fundus_tf.training.painted import canvases, turns
from fundus_tf.training.painting import paint
from fundus_tf.training.recipe import Recipe, Stage

Predict = Callable[[Split, Sequence[int]], np.ndarray]


class Feed:
    def __init__(
        self,
        model: LesionModel,
        recipe: Recipe,
        stage: Stage,
        train: Split,
        strategy: tf.distribute.Strategy,
    ) -> None:
        self.model, self.train, self.strategy = model, train, strategy
        self.augmentation, self.balance = recipe.augmentation, stage.balance
        self.batch_size = stage.batch_factor * recipe.batch_size
        eyes = min(len(train.eyes), stage.epoch_size or len(train.eyes))
        self.real_steps = math.ceil(eyes / self.batch_size)
        self.canvases = canvases(model, train) if stage.painted else None
        self.painted_steps = round(stage.painted * self.real_steps) if self.canvases else 0

    @property
    def steps(self) -> int:
        """In one epoch."""
        return self.real_steps + self.painted_steps

    def epoch(self, predict: Predict, random: np.random.Generator) -> Iterator[tuple[bool, Any]]:
        """Whether each batch is painted, and its images with their labels or their lesions."""
        batches = [self._batches(self._real, self._worst_photographs(predict, random), random)]
        if self.canvases and (count := self.painted_steps * self.batch_size):
            eyes = self.canvases.draw_eyes(count, self.balance, random)
            batches.append(self._batches(self._painted, [eye[0] for eye in eyes], random))
        for painted in turns(self.real_steps, self.painted_steps):
            yield painted, next(batches[painted])

    def _worst_photographs(self, predict: Predict, random: np.random.Generator) -> list[int]:
        """The most pathological photograph of each eye drawn for this epoch (ExplAIn §4.3)."""
        eyes = self.train.draw_eyes(self.real_steps * self.batch_size, self.balance, random)
        rivals = sorted({index for eye in eyes if len(eye) > 1 for index in eye})
        severity = predict(self.train, rivals).sum(1)
        return [max(eye, key=severity.__getitem__) for eye in eyes]

    def _batches(
        self, load: Callable[[int, int], tuple], indices: list[int], random: np.random.Generator
    ) -> Iterator[Any]:
        items = list(zip(indices, random.integers(2**62, size=len(indices)), strict=True))
        return distributed_batches(self.strategy, items, lambda item: load(*item), self.batch_size)

    def _real(self, index: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        return self._augmented(self.train, index, seed), self.train.targets[index]

    def _painted(self, index: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        assert self.canvases
        image = self._augmented(self.canvases, index, seed)
        return paint(image, self.model.painting_density, seed + 1)

    def _augmented(self, split: Split, index: int, seed: int) -> np.ndarray:
        return self.augmentation(split.entries[index].image(), self.model.preparation.fill, seed)
