"""What a model of either method is, and what its file stores."""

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

from fundus_tf.backbones.networks import layers_of
from fundus_tf.images.prepare import Preparation
from fundus_tf.models.settings import Settings
from fundus_tf.models.trainable import Trainable
from fundus_tf.utils.errors import InputError
from fundus_tf.utils.graphs import never_alone
from fundus_tf.utils.hardware import stalls_on_one_image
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


class LesionModel(Trainable):
    """A method supplies networks, which give `scores`, and reads those in two ways."""

    method_name: str
    settings: Settings

    def chain(self) -> Sequence[keras.Model]:
        """The networks that lead from images to scores, one after the other."""
        raise NotImplementedError

    def scores(self, images: Tensor) -> Tensor:
        """Logits on a grid over each image, in inference mode."""
        return through(self.chain(), images)

    def decide(self, scores: Tensor) -> Tensor:
        """The probabilities alone."""
        raise NotImplementedError

    def evidence(self, scores: Tensor) -> Evidence:
        """The probabilities with their reasons."""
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

    @property
    def ordered_labels(self) -> int:
        """How many of the first labels have probabilities that never rise from one to the next."""
        return 0

    def rescale_logits(self, scales: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """Fold a calibration into the last layer, so that the clues still add up.

        Ordered labels share a scale. It returns the shifts as applied, which keep their order.
        """
        raise NotImplementedError

    def rules(self) -> Rules | None:
        """None for a method that has no rule layer."""
        return None

    @property
    def image_size(self) -> int:
        """The side of the input in pixels."""
        return self.input_shape[1]

    @property
    def preparation(self) -> Preparation:
        """What turns a photograph into the input."""
        return Preparation(self.settings.preparation, self.image_size)

    def identity(self) -> str:
        """A short name that changes with the weights and the settings."""
        return digest([self.settings, *(weight.tobytes() for weight in self.get_weights())])

    def check_weights(self) -> None:
        """A fused ReLU turns NaN into 0, so a broken network may well give a probability."""
        if not all(np.isfinite(weight).all() for weight in self.get_weights()):
            raise InputError("Some of the model's weights are not finite, so it is unusable.")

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

    def traced(self, method: str) -> Any:
        """One of the methods above as a graph, which follows the weights as they change."""
        return self._graphs(method)

    @functools.cached_property
    def _graphs(self) -> Callable[[str], Any]:
        @functools.cache
        def graph(name: str) -> Any:
            method = getattr(self, name)
            if name in ("scores", "lesion_maps", "grad_cam") and stalls_on_one_image():
                method = never_alone(method)
            return tf.function(method, autograph=False, reduce_retracing=True)

        return graph

    def copy(self) -> Self:
        """A model of its own, with the same weights and settings."""
        copy = type(self).from_config(self.get_config())
        copy.set_weights(self.get_weights())
        return copy

    def save(self, filepath: str | Path, *args: Any, **kwargs: Any) -> None:
        """As in Keras, to a file whose name ends in .keras."""
        if str(filepath).endswith((".h5", ".hdf5")):
            raise InputError("Keras' legacy HDF5 format can't hold this model. Save it as .keras.")
        super().save(filepath, *args, **kwargs)

    def config_with(self, *networks: keras.Model) -> dict[str, Any]:
        """The graphs themselves are stored, so a file opens whatever becomes of their builders."""
        return {
            "name": self.name,
            "networks": [keras.saving.serialize_keras_object(part) for part in networks],
            "settings": self.settings.to_config(),
            "frozen": [n for n, layer in enumerate(self._all_layers()) if not layer.trainable],
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """The model that `get_config` describes, with new weights."""
        config = dict(config)
        settings, frozen = Settings.from_config(config.pop("settings")), config.pop("frozen", None)
        model = cls(image_labels=settings.labels, **keras.saving.deserialize_keras_object(config))
        model.settings = settings
        for n, layer in enumerate(model._all_layers() if frozen else ()):
            layer.trainable = n not in frozen
        return model

    def _all_layers(self) -> list[keras.Layer]:
        return [self, *(layer for part in self.parts.values() for layer in layers_of(part))]


def through(networks: Sequence[keras.Model], images: Tensor) -> Tensor:
    """One network after the other, in inference mode."""
    return functools.reduce(lambda x, network: network(x, training=False), networks, images)


def peak_positions(maps: Tensor) -> Tensor:
    """(column, row) of each channel's maximum, `[batch, channels, 2]`."""
    _, height, width, channels = maps.shape
    planes = ops.reshape(ops.transpose(maps, (0, 3, 1, 2)), (-1, channels, height * width))
    index = tf.argmax(planes, axis=2)  # Keras' own spends several passes on the sign of zero
    return ops.cast(ops.stack([index % width, index // width], axis=-1), "float32")
