"""The pictures that the quality check learns from, each with its damage and its reason."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
import tensorflow as tf
from numpy.random import Generator

from experiments.quality import spoiling
from experiments.quality.others import no_retina
from experiments.quality.photographs import SIDE, field_of
from experiments.quality.vessels import own_damage
from fundus_tf.images.field import find_field
from fundus_tf.images.quality import REASONS, view
from fundus_tf.labels.labels import UNKNOWN
from fundus_tf.utils.errors import Status
from fundus_tf.utils.parallel import prefetched
from fundus_tf.utils.progress import track

_NO_RETINA, _GREY, _SPOILED = 0.12, 0.012, 0.48  # shares of the lessons
# The damage of a poor photograph that can still be read. EyePACS' two ratings are strict, so it
# takes both to pass it.
_POOR = 0.3
_SPOILER_SHARES = np.array([1.5, 3, 3, 1, 1.5, 1, 0.7, 1.5])
DISC = cv2.circle(np.zeros((SIDE, SIDE), np.uint8), (SIDE // 2,) * 2, SIDE // 2 - 5, 1, -1) > 0


class Lesson(NamedTuple):
    """One picture, as the network sees it."""

    view: np.ndarray
    damage: float
    rating: float  # EyePACS' `gradable`, or UNKNOWN
    reason: int  # an index into REASONS


@tf.function(input_signature=[tf.TensorSpec([None, None, 3], tf.uint8)], autograph=False)
def view_of(pixels: tf.Tensor) -> tf.Tensor:
    """Through the product's own field finder, whose mistakes the network must know."""
    return view(pixels, find_field(pixels))


class Lessons:
    """Draws lessons from fundus photographs, as `listed` gives them, and other pictures."""

    def __init__(self, table: pd.DataFrame, others: Sequence[np.ndarray]) -> None:
        self.fields = list(track(prefetched(field_of, table["path"]), "Reading", len(table)))
        self.others, self.ratings = others, table["gradable"].fillna(UNKNOWN).to_numpy()
        own = np.array(list(prefetched(lambda field: own_damage(*field), self.fields)))
        was_read = (table["grade"] >= 2) | (table["gradable"] == 1)
        objections = np.sum([table["gradable"] == 0, table["quality"] == "reject"], 0)
        self.damages = np.maximum(
            np.where(was_read, np.minimum(own, _POOR), own), _POOR * objections
        )
        # Severe disease comes often, so that it isn't taken for damage. So does a rated source.
        weights = table.groupby(["source", "grade"])["path"].transform("size") ** -0.6
        weights /= weights.groupby(table["source"]).transform("sum")
        weights *= 1 + table["gradable"].notna()
        self.weights = (weights / weights.sum()).to_numpy()

    def __call__(self, seed: int) -> Lesson:
        """It depends on `seed` alone."""
        random = np.random.default_rng(seed)
        if random.random() < _NO_RETINA:
            field = DISC | (random.random() < 0.4)
            return _not_fundus(spoiling.recorded(no_retina(self.others, random), field, random))
        index = random.choice(len(self.fields), p=self.weights)
        image, field = _turned(*self.fields[index], random)
        if random.random() < _GREY:  # as an angiogram or a red-free photograph is
            grey = image[..., [1, 1, 1]] * np.float32(random.uniform(1, 2))
            return _not_fundus(spoiling.recorded(grey, field, random))
        if random.random() < 0.6:
            image = spoiling.recoloured(image, random)
        damages = _damages(random)
        for spoiler, damage in damages.items():
            image = spoiler(image, damage, random)
        pixels = spoiling.recorded(image, field, random)
        is_dark = np.median(pixels[::8, ::8].max(-1)) < 25
        return Lesson(
            view_of(pixels).numpy(),
            min(float(np.linalg.norm([self.damages[index], *damages.values()])), 1),
            UNKNOWN if damages else self.ratings[index],
            REASONS.index(Status.TOO_DARK if is_dark else Status.NO_DETAIL),
        )


def _damages(random: Generator) -> dict[spoiling.Spoiler, float]:
    """None, or up to three kinds at once, as on a real poor photograph."""
    count = random.choice(3, p=(0.5, 0.3, 0.2)) + 1 if random.random() < _SPOILED else 0
    shares = _SPOILER_SHARES / _SPOILER_SHARES.sum()
    kinds = sorted(random.choice(len(shares), count, replace=False, p=shares))
    return {spoiling.SPOILERS[kind]: random.uniform(0.1, 1.1) * count**-0.4 for kind in kinds}


def _turned(image: np.ndarray, field: np.ndarray, random: Generator) -> tuple[np.ndarray, ...]:
    """Flipped, tilted and enlarged a little, within the same field."""
    turn = cv2.getRotationMatrix2D(
        (SIDE / 2,) * 2, random.normal(0, 15), 1 + random.random() ** 3 / 2
    )
    moved = cv2.warpAffine(
        image, turn, (SIDE, SIDE), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )
    rows, columns = random.choice([-1, 1], 2)
    return moved[::rows, ::columns].astype(np.float32), field[::rows, ::columns]


def _not_fundus(pixels: np.ndarray) -> Lesson:
    return Lesson(view_of(pixels).numpy(), 1.0, UNKNOWN, REASONS.index(Status.NOT_FUNDUS))
