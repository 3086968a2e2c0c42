"""What an epoch trains on: which photographs, changed how, and in what order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from fundus_tf.datasets.eyes import worst_per_eye
from fundus_tf.datasets.sampling import Split
from fundus_tf.labels.labels import ANY_DR, UNKNOWN, are_healthy
from fundus_tf.models.base import LesionModel
from fundus_tf.training.augment import Augmentation
from fundus_tf.training.painting import paint
from fundus_tf.training.stage import Stage
from fundus_tf.training.teacher import Teacher, patchwork

Predict = Callable[[Split, Sequence[int]], np.ndarray]

_PATCHWORKS = 0.75  # with a teacher, their share of the ungraded images
_PAINTED_OVER = 1 / 3  # of the patchworks
_SPARSE = 0.4  # of the painted images, with a teacher: these get few lesions, as mild eyes have


class Item(NamedTuple):
    """One image of an epoch."""

    photograph: int
    seed: int
    is_painted: bool = False  # it is made from a healthy eye, and has no grade
    donor: int | None = None  # a diseased eye, parts of which are laid over it


def can_paint(model: LesionModel, split: Split) -> bool:
    """Whether there are healthy eyes, and painted lesions would teach this model its task."""
    suits = model.settings.labels[0] in ANY_DR and model.preparation.is_signed
    return bool(suits and model.painting_density and are_healthy(split.targets).any())


@dataclass
class Feed:
    """A split's batches. Only with a stage does it draw epochs."""

    model: LesionModel
    split: Split
    batch_size: int
    augmentation: Augmentation | None = None
    stage: Stage | None = None
    teacher: Teacher | None = None

    @property
    def painted(self) -> float:
        """Painted images for each real one."""
        return self.stage.painted if self.stage else 0.0

    @property
    def steps(self) -> int:
        """In one epoch."""
        assert self.stage
        return self.stage.steps(len(self.split.eyes), self.batch_size)

    def epoch(self, random: np.random.Generator, predict: Predict | None = None) -> list[Item]:
        """Whole batches, with the painted images spread evenly among the real ones.

        Of an eye's photographs it takes the worst by `predict` (ExplAIn §4.3), or else any.
        """
        assert self.stage
        count, split = self.steps * self.batch_size, self.split
        done = np.floor(np.arange(count + 1) * self.painted / (1 + self.painted) + 1e-9)
        turns, weights = np.diff(done) > 0, split.eye_weights(self.stage.balance)
        real = split.draw_eyes(count - int(turns.sum()), weights, random)
        truth = worst_per_eye(split.targets, split.eyes)
        healthy = split.draw_eyes(int(turns.sum()), weights * are_healthy(truth), random)
        rivals = sorted({index for eye in real if len(eye) > 1 for index in eye})
        severity = predict(split, rivals).sum(1) if predict else random.random(len(split.entries))
        queues = (
            (max(eye, key=severity.__getitem__) for eye in real),
            (int(random.choice(eye)) for eye in healthy),
        )
        seeds = random.integers(2**62, size=count).tolist()
        items = [Item(next(queues[t]), s, t) for t, s in zip(turns.tolist(), seeds, strict=True)]
        # The teacher misses most signs of proliferation, which would then count as background.
        is_pdr = (truth[:, np.equal(self.model.settings.labels, "pdr")] == 1).any(1)
        if self.teacher and (donors := weights * (truth[:, 0] == 1) * ~is_pdr).any():
            places = np.flatnonzero(turns & (random.random(count) < _PATCHWORKS))
            for n, eye in zip(places, split.draw_eyes(len(places), donors, random), strict=True):
                items[n] = items[n]._replace(donor=int(random.choice(eye)))
        return items

    def batch(self, items: Sequence[Item]) -> tuple[np.ndarray, Any]:
        """The images and their targets, as `fit` takes them."""
        return tf.nest.map_structure(lambda *values: np.stack(values), *map(self._load, items))

    def _load(self, item: Item) -> tuple[np.ndarray, Any]:
        image = self._augmented(item.photograph, item.seed)[0]
        labels = self.split.targets[item.photograph]
        if not self.painted:
            return image, labels
        lesions = np.full(image.shape[:2], UNKNOWN)
        if item.is_painted:
            (image, lesions), labels = self._made_up(image, item), np.full_like(labels, UNKNOWN)
        return image, {"labels": labels, "lesions": lesions.astype(np.int8)}

    def _augmented(self, photograph: int, seed: int, lesions: Any = None) -> tuple[np.ndarray, Any]:
        image, fill = self.split.entries[photograph].image(), self.model.preparation.fill
        if not self.augmentation:
            return image, lesions
        return self.augmentation.with_lesions(image, lesions, fill, seed)

    def _made_up(self, image: np.ndarray, item: Item) -> tuple[np.ndarray, np.ndarray]:
        """A healthy eye with lesions from a donor, or painted ones, or both."""
        random = np.random.default_rng(item.seed + 2)
        lesions, density = np.zeros(image.shape[:2], np.int8), self.model.painting_density
        if self.teacher and item.donor is not None:
            donor = self._augmented(item.donor, item.seed + 3, self.teacher.lesions(item.donor))
            image, lesions = patchwork(image, *donor, random)
            if random.random() > _PAINTED_OVER:
                return image, lesions
        if self.teacher and random.random() < _SPARSE:
            density *= random.uniform(0.03, 0.3)
        image, painted = paint(image, self.model.preparation.sigma, density, item.seed + 1)
        return image, np.where(painted, painted, lesions)
