"""EyeWeS (Costa et al. 2019, Fig. 2) as a Keras model."""

from collections.abc import Sequence
from typing import Any, Literal

import keras
import numpy as np
from keras import KerasTensor as Tensor
from keras import layers, ops

from eyewes_tf.applications import application, scale_input
from eyewes_tf.attention import attention_map
from eyewes_tf.cuts import FULL, cut_network
from eyewes_tf.losses import EyeWeSLosses
from eyewes_tf.receptive_field import output_field
from fundus_tf.backbones.networks import at_size, shorten_batch_norm_memory
from fundus_tf.labels.labels import Labels
from fundus_tf.models.base import Evidence, peak_positions
from fundus_tf.models.grad_cam import grad_cam
from fundus_tf.models.settings import Settings
from fundus_tf.workflows.grader import Grader


@keras.saving.register_keras_serializable("eyewes_tf")
class EyeWeS(Grader):
    """Classifies every patch with the first layers of a network; the worst patch decides.

    Args:
        backbone: the name of a Keras application, or a functional model that takes 0 to 255.
        cut: the last layer to keep; by default the paper's. "full" is the uncut network of §4.2.
        image_size: the side of the input.
        patch_size: in place of `cut`, take the layer whose receptive field is nearest (§3.4).
        weights: "imagenet", "original" (always Keras' own download), or None.
        image_labels: the number of labels, or their names. One unnamed label is DR.
        attention_sigma: the map's Gaussian in pixels. None is the paper's, the receptive field.
        initial_logit: the bias that the patch classifier starts with. "grid" gives one patch in
            all, so that soft pooling starts near a half.
        preparation: how files become images: "fundus", "graham", "field" or "plain".
        networks: a feature extractor and a head to use as they are.

    It maps images, `[batch, size, size, 3]` from 0 to 255, to probabilities, `[batch, N]`:

        model = EyeWeS("resnet50", cut="add 3")
        model.compile("adam")
        model.fit(model.dataset("labels.csv", "train"))
    """

    method_name = "EyeWeS"
    part_names = ("features", "head")
    losses_class = EyeWeSLosses

    def __init__(
        self,
        backbone: str | keras.Model = "inception_v3",
        cut: str | None = None,
        image_size: int | None = None,
        *,
        patch_size: int | None = None,
        weights: str | None = "imagenet",
        image_labels: int | tuple[str, ...] | list[str] = 1,
        attention_sigma: float | None = None,
        initial_logit: float | Literal["grid"] | None = None,
        preparation: str = "field",
        networks: Sequence[keras.Model] | None = None,
        **kwargs: Any,
    ) -> None:
        labels = Labels(image_labels)

        # Layers
        if networks:
            features, head = networks
        else:
            features = _features(backbone, cut, patch_size, image_size, weights)
            head = patch_head(features.output_shape[1:], len(labels), pooled=cut == FULL)
            if initial_logit == "grid":
                initial_logit = -np.log(np.prod(head.output_shape[1:3]))
            if initial_logit is not None:
                head.layers[-1].bias.assign([initial_logit] * len(labels))
            shorten_batch_norm_memory(features)
            shorten_batch_norm_memory(head)

        # Graph. The sigmoid is monotonic, so pooling the logits gives the paper's max of §3.3.
        images = keras.Input(features.input_shape[1:], name="images")
        strongest = layers.GlobalMaxPooling2D(dtype="float32")(head(features(images)))
        probabilities = layers.Activation("sigmoid", dtype="float32")(strongest)
        super().__init__(inputs=images, outputs=probabilities, **kwargs)
        self.features, self.head = features, head

        # Config
        self.attention_sigma = attention_sigma
        self.field = output_field(head, output_field(features))
        keywords = ("most suspicious patch",) if len(labels) == 1 else labels
        self.settings = Settings(preparation, labels, (0.5,) * len(labels), keywords)

    def chain(self) -> Sequence[keras.Model]:
        """The cut network, then the patch classifier."""
        return self.features, self.head

    def decide(self, scores: Tensor) -> Tensor:
        """The strongest patch (§3.3)."""
        return ops.sigmoid(ops.max(scores, axis=(1, 2)))

    def evidence(self, scores: Tensor) -> Evidence:
        """Each label has one map, and one clue: its strongest patch."""
        size, labels = self.image_size, len(self.settings.labels)
        attention = attention_map(ops.sigmoid(scores), self.field, size, self.attention_sigma)
        maps = ops.concatenate([1 - ops.max(attention, -1, keepdims=True), attention], -1)
        first = np.array([self.field.centres(axis, 1)[0] for axis in (1, 0)], np.float32)
        centres = first + peak_positions(scores) * np.float32(self.field.stride[::-1])
        biases = ops.convert_to_tensor(self.head.layers[-1].bias)
        strengths = (ops.max(scores, axis=(1, 2)) - biases)[:, None] * ops.eye(labels)
        probabilities = self.decide(scores)
        return Evidence(
            probabilities, maps, probabilities, (centres + 0.5) / size, strengths, biases
        )

    def grad_cam(self, images: Tensor) -> Tensor:
        """On the last features."""

        def logits(features: Tensor) -> Tensor:
            return ops.max(self.head(features, training=False), axis=(1, 2))

        return grad_cam(self.features(images, training=False), logits, self.image_size)

    @property
    def painting_density(self) -> float:
        """Few, since it is the lone lesion that decides. The full network has no patches."""
        return 0.25 if self.head.output_shape[1] > 1 else 0.0

    def rescale_logits(self, scales: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """Into the patch classifier."""
        kernel, bias = self.head.layers[-1].get_weights()
        self.head.layers[-1].set_weights([kernel * scales, bias * scales + shifts])
        return shifts

    def get_config(self) -> dict[str, Any]:
        """As a model file stores it."""
        return self.config_with(self.features, self.head) | {
            "attention_sigma": self.attention_sigma
        }


def patch_head(shape: tuple[int, ...], labels: int, pooled: bool = False) -> keras.Model:
    """The two 1×1 convolutions of §4.1. The text omits the batch norm that Table 3 counts."""
    return keras.Sequential(
        [
            keras.Input(shape),
            *([layers.GlobalAveragePooling2D(keepdims=True)] if pooled else []),
            layers.Conv2D(1024, 1),
            layers.BatchNormalization(),
            layers.LeakyReLU(0.02),
            layers.Conv2D(labels, 1, dtype="float32", name="patch_logits"),
        ],
        name="head",
    )


def _features(
    backbone: str | keras.Model,
    cut: str | None,
    patch_size: int | None,
    size: int | None,
    weights: str | None,
) -> keras.Model:
    scaling: dict[str, Any] = {}
    if isinstance(backbone, str):
        backbone, scaling = application(backbone, size or 512, weights)
    own_size = backbone.inputs[0].shape[1]
    size = size or own_size or 512
    if backbone.inputs[0].shape[1:] != (size, size, 3):
        backbone = at_size(backbone, size)
    images = keras.Input((size, size, 3))
    kept = cut_network(backbone, cut, patch_size)
    return keras.Model(images, kept(scale_input(images, **scaling)), name="features")
