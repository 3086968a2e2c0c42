"""What a model of either method is: a Keras model that can also grade and explain files."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf
from keras import KerasTensor as Tensor
from keras import ops

from fundus_tf.images.prepare import Preparation
from fundus_tf.models.settings import Settings
from fundus_tf.utils.errors import InputError, Refused
from fundus_tf.utils.writing import digest


class Evidence(NamedTuple):
    """Why a batch got its probabilities: sigmoid(biases + the sum of the clue strengths)."""

    probabilities: Tensor  # [batch, N]
    maps: Tensor  # [batch, size, size, M], the background first
    peaks: Tensor  # [batch, M − 1]
    positions: Tensor  # [batch, M − 1, 2], (x, y) in fractions of the model's input
    clue_strengths: Tensor  # [batch, M − 1, N]
    biases: Tensor  # [N]


class Rules(NamedTuple):
    """How the maps' peaks become logits (ExplAIn's Table 3)."""

    weights: np.ndarray  # [M − 1, N]
    biases: np.ndarray  # [N]


class LesionModel(keras.Model):
    """A method supplies networks, which give `scores`, and reads those in two ways."""

    method_name: str
    settings: Settings

    def chain(self) -> Sequence[keras.Model]:
        """The networks that lead from images to scores, one after the other."""
        raise NotImplementedError

    def scores(self, images: Tensor) -> Tensor:
        """Logits on a grid over each image, in inference mode."""
        return functools.reduce(lambda x, network: network(x, training=False), self.chain(), images)

    def decide(self, scores: Tensor) -> Tensor:
        """The probabilities alone."""
        raise NotImplementedError

    def evidence(self, scores: Tensor) -> Evidence:
        raise NotImplementedError

    def lesion_maps(self, images: Tensor) -> Tensor:
        """`[batch, size, size, M]`, the background first."""
        return self.evidence(self.scores(images)).maps

    def grad_cam(self, images: Tensor) -> Tensor:
        """The usual heat map, `[batch, size, size]`, to compare the method's own maps with."""
        raise NotImplementedError

    @property
    def painting_density(self) -> float:
        """How many painted lesions suit this model: from 0, for none, to 1."""
        return 0.0

    def painted_loss(self, images: Tensor, lesions: Tensor) -> Tensor:
        """For each healthy image, how far the model is from the `Lesion` painted at each pixel."""
        raise NotImplementedError

    def rescale_logits(self, scales: np.ndarray, shifts: np.ndarray) -> None:
        """Fold a calibration into the last layer, so that the clues still add up."""
        raise NotImplementedError

    def rules(self) -> Rules | None:
        """None for a method that has no rule layer."""
        return None

    @property
    def image_size(self) -> int:
        return self.input_shape[1]

    @property
    def preparation(self) -> Preparation:
        return Preparation(self.settings.preparation, self.image_size)

    def identity(self) -> str:
        """A short name that changes with the weights and the settings."""
        return digest([self.settings, *(weight.tobytes() for weight in self.get_weights())])

    def configure(self, **changes: Any) -> None:
        """Change `keywords`, `cutoffs`, `referral_cutoff` or `colours`, which the model keeps."""
        values: dict[str, Any] = {
            name: tuple(value) if isinstance(value, Iterable) else value
            for name, value in changes.items()
        }
        maps = len(self.settings.keywords)
        if len(values.get("keywords", self.settings.keywords)) != maps:
            raise InputError(f"This model has {maps} foreground maps. Give a keyword for each.")
        self.settings = dataclasses.replace(self.settings, **values)

    def prepare(self, paths: Iterable[str | Path]) -> np.ndarray:
        """Files as the `images` that `fit` and `predict` take."""
        images = []
        for path in paths:
            try:
                images.append(self.preparation.read(path)[1])
            except Refused as refusal:
                refusal.add_note(f"The file is {path}.")
                raise
        return np.stack(images)

    def traced(self, method: str) -> Callable[[Any], Any]:
        """One of the methods above as a graph, which follows the weights as they change."""
        return self._graphs(method)

    @functools.cached_property
    def _graphs(self) -> Callable[[str], Any]:
        return functools.cache(
            lambda name: tf.function(getattr(self, name), autograph=False, reduce_retracing=True)
        )

    def __call__(self, images: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return super().__call__(as_rgb(images), *args, **kwargs)

    def compile(self, optimizer: Any = "adam", loss: Any = None, **kwargs: Any) -> None:
        """As in Keras, with binary cross-entropy as the default loss."""
        super().compile(optimizer, loss or "binary_crossentropy", **kwargs)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Keras leaves this to a model that has its own `compile`."""
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.optimizer is not None:
            self.optimizer.build(self.trainable_variables)

    def fit(self, *args: Any, class_weight: Any = None, **kwargs: Any) -> Any:
        if class_weight is not None and len(self.settings.labels) > 1:
            raise InputError(
                "Keras applies class_weight to the argmax of the labels, which is wrong when an "
                "image can have several or none. Pass sample_weight, one weight per image."
            )
        return super().fit(*args, class_weight=class_weight, **kwargs)

    def config_with(self, *networks: keras.Model) -> dict[str, Any]:
        """The graphs themselves are stored, so a file opens whatever becomes of their builders."""
        return {
            "name": self.name,
            "networks": [keras.saving.serialize_keras_object(part) for part in networks],
            "settings": self.settings.to_config(),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        settings = Settings.from_config(config.pop("settings"))
        model = cls(image_labels=settings.labels, **keras.saving.deserialize_keras_object(config))
        model.settings = settings
        return model


def as_rgb(images: Tensor) -> Tensor:
    """Repeat grey images, with or without a channel axis, over three channels."""
    if isinstance(images, list | tuple) and len(images) == 1:
        images = images[0]
    if len(images.shape) == 3 and images.shape[-1] != 3:
        images = ops.expand_dims(images, -1)
    return ops.tile(images, (1, 1, 1, 3)) if images.shape[-1] == 1 else images


def peak_positions(maps: Tensor) -> Tensor:
    """(column, row) of each channel's maximum, `[batch, channels, 2]`."""
    _, height, width, channels = maps.shape
    index = ops.argmax(ops.reshape(maps, (-1, height * width, channels)), axis=1)
    return ops.cast(ops.stack([index % width, index // width], axis=-1), "float32")
