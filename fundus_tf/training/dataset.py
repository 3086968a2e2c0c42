"""Labelled photographs as a `tf.data.Dataset`, for the user's own `fit`."""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from fundus_tf.datasets.examples import TEST, TRAIN, VALIDATION
from fundus_tf.datasets.layouts import Data, read_data
from fundus_tf.models.base import LesionModel
from fundus_tf.training.augment import ACROSS_CAMERAS, Augmentation
from fundus_tf.training.data import labels_to_learn, prepare_data
from fundus_tf.training.feed import Feed, Item, can_paint
from fundus_tf.training.stage import Stage
from fundus_tf.training.teacher import Teacher
from fundus_tf.utils.errors import InputError
from fundus_tf.utils.parallel import prefetched

_VALIDATION_SHARE = 0.15


class FeedsItself(LesionModel):
    """A model that can read a data set for `fit`."""

    def dataset(
        self,
        data: Data,
        split: str | None = None,
        batch_size: int = 8,
        augment: bool | Augmentation = False,
        *,
        stage: Stage | None = None,
        seed: int = 0,
        cache: str | Path | None = None,
    ) -> tf.data.Dataset:
        """Batches of prepared images, `[batch, size, size, 3]`, and labels, `[batch, N]`.

        Args:
            data: what `train` takes.
            split: "train", "validation" or "test", which share no patient. None takes every
                photograph that is not in a test set.
            batch_size: the most images in a batch.
            augment: change each image at random, as the `fast` recipes do or as given.
            stage: draw each epoch as this stage does, with its painted lesions. The targets are
                then a dict of "labels" and "lesions".
            seed: decides the split, the order and the changes.
            cache: a folder to keep the prepared images in. By default, a temporary one.

        The order is that of the data, but a training set or an augmented one is shuffled anew for
        each epoch. An unknown label is -1.
        """
        if split not in (None, TRAIN, VALIDATION, TEST) or batch_size < 1:
            raise InputError(
                'split is "train", "validation", "test" or None; batch_size is from 1.'
            )
        listed, labels = read_data(data), self.settings.labels
        if split != TEST:
            labels_to_learn(listed, labels)
        scratch = tempfile.TemporaryDirectory()
        share = _VALIDATION_SHARE if split else 0
        found = prepare_data(
            listed, labels, self.preparation, Path(cache or scratch.name), share, seed
        )
        chosen = found.split(*([split] if split else [TRAIN, VALIDATION]))
        augmentation = ACROSS_CAMERAS if augment is True else augment or None
        teacher = Teacher(self.copy(), chosen) if stage and stage.self_taught else None
        feed = Feed(self, chosen, batch_size, augmentation, stage, teacher)
        if feed.painted and not can_paint(self, chosen):
            raise InputError(
                "Painted lesions need healthy eyes, DR labels and a model from the fast recipe."
            )
        random = np.random.default_rng(seed)

        def batches(_keep: object = scratch) -> Iterator[Any]:
            order = random.permutation if augment or split == TRAIN else np.arange
            items = (
                feed.epoch(random)
                if stage
                else [Item(n, int(random.integers(2**62))) for n in order(len(chosen.entries))]
            )
            starts = range(0, len(items), batch_size)
            yield from prefetched(
                lambda start: feed.batch(items[start : start + batch_size]), starts
            )

        signature = tf.nest.map_structure(
            lambda x: tf.TensorSpec((None, *x.shape[1:]), x.dtype), feed.batch([Item(0, 0)])
        )
        steps = feed.steps if stage else math.ceil(len(chosen.entries) / batch_size)
        dataset = tf.data.Dataset.from_generator(batches, output_signature=signature)
        return dataset.apply(tf.data.experimental.assert_cardinality(steps))
