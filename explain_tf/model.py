"""ExplAIn (Quellec et al. 2021, Fig. 1) as a Keras model."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import KerasTensor as Tensor
from keras import layers, ops

from explain_tf import lesion_types, losses
from explain_tf.activations import classifier_grad_cam
from explain_tf.layers import BACKGROUND, MaxSummary, SquaredDense
from explain_tf.network import encoder_and_decoder
from fundus_tf.labels.labels import Labels
from fundus_tf.models.base import Evidence, Rules, as_rgb, peak_positions
from fundus_tf.models.settings import Settings
from fundus_tf.training.painting import Lesion
from fundus_tf.workflows.grader import Grader

_LOSS_OPTIONS = (
    "alpha",
    "beta",
    "gamma",
    "local_occlusion",
    "contrast_sparsity",
    "distillation",
    "typed_maps",
)


@keras.saving.register_keras_serializable("explain_tf")
class ExplAIn(Grader):
    """Labels images from the peaks of pixel maps that it learns from image labels alone.

    Args:
        backbone: "efficientnetb0" to "efficientnetb7".
        pixel_labels: M, the number of maps, the background included.
        image_labels: N, or the labels' names. Four unnamed labels are the ICDR scale.
        image_size: the side of the input, a multiple of 32.
        weights: "imagenet" (from huggingface.co), "original" (the library's), or None.
        pyramid_filters: the decoder's width. The library's default is 256.
        alpha, beta, gamma: the weights of the auxiliary, occlusion and sparsity losses (Eq. 10).
        local_occlusion, contrast_sparsity: use these forms of Eq. 8 and 9; see `losses`.
        distillation: the auxiliary head's share in the primary loss's targets.
        typed_maps: keep four maps for types of lesion, which `train` teaches by painting them,
            and give the others to the last labels; see `lesion_types`.
        preparation: how files become images: "fundus", "graham", "field" or "plain".
        networks: an encoder and a decoder to use in place of the FPN.
    """

    method_name = "ExplAIn"
    loss_names: tuple[str, ...] = ("primary", "auxiliary", "occlusion", "sparsity")

    def __init__(
        self,
        backbone: str = "efficientnetb0",
        pixel_labels: int = 6,
        image_labels: int | tuple[str, ...] | list[str] = 4,
        image_size: int = 448,
        *,
        weights: str | None = "imagenet",
        pyramid_filters: int = 32,
        alpha: float = 0.1,
        beta: float = 0.1,
        gamma: float = 0.1,
        local_occlusion: bool = False,
        contrast_sparsity: bool = False,
        distillation: float = 0.0,
        typed_maps: bool = False,
        preparation: str = "fundus",
        networks: Sequence[keras.Model] | None = None,
        **kwargs: Any,
    ) -> None:
        labels = Labels(image_labels)

        # Layers
        encoder, decoder = networks or encoder_and_decoder(
            backbone, pixel_labels, image_size, pyramid_filters, weights
        )
        softmax = layers.Softmax(dtype="float32", name="maps")  # Eq. 1
        summary = MaxSummary(dtype="float32", name="peaks")
        rule = SquaredDense(len(labels), dtype="float32", name="rule")
        auxiliary_head = keras.Sequential(  # c', Eq. 6
            [
                keras.Input(encoder.output_shape[-1][1:]),
                layers.GlobalAveragePooling2D(dtype="float32"),
                layers.Dense(len(labels), activation="sigmoid", dtype="float32"),
            ],
            name="auxiliary_head",
        )

        # Graph
        images = keras.Input(encoder.input_shape[1:], name="images")
        maps = softmax(decoder(encoder(images)))
        super().__init__(inputs=images, outputs=rule(summary(maps)), **kwargs)
        self.encoder, self.decoder, self.auxiliary_head = encoder, decoder, auxiliary_head
        self.softmax, self.max_summary, self.rule = softmax, summary, rule
        self.loss_trackers = [keras.metrics.Mean(name=f"{name}_loss") for name in self.loss_names]

        # Config
        self.alpha, self.beta, self.gamma = alpha, beta, gamma
        self.local_occlusion, self.contrast_sparsity = local_occlusion, contrast_sparsity
        self.distillation, self.typed_maps = distillation, typed_maps
        keywords = tuple(f"pattern {m}" for m in range(2, maps.shape[-1] + 1))
        self.settings = Settings(preparation, labels, (0.5,) * len(labels), keywords)

    def chain(self) -> Sequence[keras.Model]:
        return self.encoder, self.decoder

    def decide(self, scores: Tensor) -> Tensor:
        return self.rule(self.max_summary(self.softmax(scores)))

    def evidence(self, scores: Tensor) -> Evidence:
        """§3.7."""
        maps = self.softmax(scores)
        peaks = self.max_summary(maps)
        positions = (peak_positions(maps)[:, BACKGROUND + 1 :] + 0.5) / self.image_size
        strengths, biases = self.rule.clue_strengths(peaks), ops.convert_to_tensor(self.rule.bias)
        return Evidence(self.rule(peaks), maps, peaks, positions, strengths, biases)

    def grad_cam(self, images: Tensor) -> Tensor:
        return classifier_grad_cam(self.encoder, self.auxiliary_head, images)

    def rescale_logits(self, scales: np.ndarray, shifts: np.ndarray) -> None:
        kernel, bias = self.rule.get_weights()
        self.rule.set_weights([kernel * np.sqrt(scales), bias * scales + shifts])

    def rules(self) -> Rules:
        return Rules(np.square(self.rule.kernel.numpy()), self.rule.bias.numpy())

    def train_step(self, data: Any) -> dict[str, Tensor]:
        images, labels, weights = keras.utils.unpack_x_y_sample_weight(data)
        with tf.GradientTape() as tape:
            loss, probabilities = self._total_loss(images, labels, weights, training=True)
            loss = self.optimizer.scale_loss(loss)
        self.optimizer.apply(tape.gradient(loss, self.trainable_weights), self.trainable_weights)
        return self.compute_metrics(images, labels, probabilities, weights)

    def test_step(self, data: Any) -> dict[str, Tensor]:
        images, labels, weights = keras.utils.unpack_x_y_sample_weight(data)
        _, probabilities = self._total_loss(images, labels, weights, training=False)
        return self.compute_metrics(images, labels, probabilities, weights)

    def _total_loss(
        self, images: Tensor, labels: Tensor, weights: Tensor | None, training: bool
    ) -> tuple[Tensor, Tensor]:
        """Eq. 10, as this replica's share of the batch's mean, and the probabilities."""
        images = ops.cast(as_rgb(images), "float32")
        labels = ops.reshape(ops.cast(labels, "float32"), (-1, self.rule.units))
        features = self.encoder(images, training=training)
        maps = self.softmax(self.decoder(features, training=training))
        probabilities = self.rule(self.max_summary(maps))
        judged = self.auxiliary_head(features[-1])

        replicas = tf.distribute.get_strategy().num_replicas_in_sync
        targets = labels + self.distillation * (ops.stop_gradient(judged) - labels)
        primary = replicas * self.compute_loss(images, targets, probabilities, weights, training)
        scale = 1.0 if weights is None else ops.reshape(ops.cast(weights, "float32"), (-1,))
        if self.typed_maps:
            primary += ops.mean(scale * lesion_types.guidance_loss(maps, targets))
        terms = [
            (self.alpha, keras.losses.binary_crossentropy(labels, judged)),
            *self.background_losses(images, labels, maps),
        ]
        means = [ops.mean(scale * per_image) for _, per_image in terms]
        total = primary + sum(factor * mean for (factor, _), mean in zip(terms, means, strict=True))

        trackers = (self._loss_tracker, *self.loss_trackers)
        for tracker, value in zip(trackers, (total, primary, *means), strict=True):
            tracker.update_state(value, sample_weight=ops.shape(images)[0])
        return total / replicas, probabilities

    def background_losses(
        self, images: Tensor, labels: Tensor, maps: Tensor
    ) -> list[tuple[float, Tensor]]:
        """What makes P₁ the background (§3.4): each loss's weight, and its value per image."""
        # The occluded pass must not move the batch-norm statistics.
        occluded = self.encoder(losses.occlude(images, maps), training=False)[-1]
        occlusion = losses.local_occlusion_loss if self.local_occlusion else losses.occlusion_loss
        sparsity = (
            losses.contrast_sparsity_loss(maps, images, labels)
            if self.contrast_sparsity
            else losses.sparsity_loss(maps)
        )
        return [(self.beta, occlusion(self.auxiliary_head, occluded)), (self.gamma, sparsity)]

    @property
    def painting_density(self) -> float:
        """Each type of lesion needs a map."""
        return float(self.typed_maps and self.decoder.output_shape[-1] >= len(Lesion))

    def painted_loss(self, images: Tensor, lesions: Tensor) -> Tensor:
        logits = self.decoder(self.encoder(images, training=True), training=True)
        return lesion_types.painted_loss(self.softmax(logits), lesions)

    def get_config(self) -> dict[str, Any]:
        return self.config_with(self.encoder, self.decoder) | {
            name: getattr(self, name) for name in _LOSS_OPTIONS
        }
