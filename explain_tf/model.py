"""ExplAIn (Quellec et al. 2021, Fig. 1) as a Keras model."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import KerasTensor as Tensor
from keras import layers, ops

from explain_tf.activations import classifier_grad_cam
from explain_tf.layers import BACKGROUND, MaxSummary, PixelSoftmax, SquaredDense
from explain_tf.network import encoder_and_decoder
from explain_tf.objective import ExplAInLosses
from fundus_tf.labels.labels import Labels
from fundus_tf.models.base import Evidence, Rules, peak_positions
from fundus_tf.models.settings import Settings
from fundus_tf.training.painting import Lesion
from fundus_tf.workflows.grader import Grader

_STORED_OPTIONS = (
    "alpha",
    "beta",
    "gamma",
    "local_occlusion",
    "contrast_sparsity",
    "distillation",
    "typed_maps",
    "ordered_rules",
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
        typed_maps: keep five maps for the types of lesion that painting teaches; see
            `lesion_types`.
        ordered_rules: keep the probabilities of a scale from rising with the grade.
        preparation: how files become images: "fundus", "graham", "field" or "plain".
        networks: an encoder and a decoder to use in place of the FPN.

    It maps images, `[batch, size, size, 3]` from 0 to 255, to probabilities, `[batch, N]`:

        model = ExplAIn(image_size=256)
        model.compile("adam")
        model.fit(model.dataset("labels.csv", "train"))
    """

    method_name = "ExplAIn"
    part_names = ("encoder", "decoder", "rule", "auxiliary_head")
    losses_class = ExplAInLosses
    default_losses: tuple[str, ...] = ("primary", "auxiliary", "occlusion", "sparsity")  # Eq. 10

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
        ordered_rules: bool = False,
        preparation: str = "fundus",
        networks: Sequence[keras.Model] | None = None,
        **kwargs: Any,
    ) -> None:
        labels = Labels(image_labels)

        # Layers
        encoder, decoder = networks or encoder_and_decoder(
            backbone, pixel_labels, image_size, pyramid_filters, weights
        )
        softmax = PixelSoftmax(dtype="float32", name="maps")
        summary = MaxSummary(dtype="float32", name="peaks")
        rule = SquaredDense(
            len(labels), len(labels.scale) * ordered_rules, dtype="float32", name="rule"
        )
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

        # Config
        self.alpha, self.beta, self.gamma = alpha, beta, gamma
        self.local_occlusion, self.contrast_sparsity = local_occlusion, contrast_sparsity
        self.distillation, self.typed_maps = distillation, typed_maps
        self.ordered_rules = ordered_rules
        keywords = tuple(f"pattern {m}" for m in range(2, maps.shape[-1] + 1))
        self.settings = Settings(preparation, labels, (0.5,) * len(labels), keywords)

    def chain(self) -> Sequence[keras.Model]:
        """e, then d."""
        return self.encoder, self.decoder

    def decide(self, scores: Tensor) -> Tensor:
        """Eq. 1 to 4."""
        return self.rule(self.max_summary(self.softmax(scores)))

    def evidence(self, scores: Tensor) -> Evidence:
        """§3.7."""
        maps = self.softmax(scores)
        peaks = self.max_summary(maps)
        positions = (peak_positions(maps)[:, BACKGROUND + 1 :] + 0.5) / self.image_size
        strengths, biases = self.rule.clue_strengths(peaks), self.rule.rules()[1]
        return Evidence(self.rule(peaks), maps, peaks, positions, strengths, biases)

    def grad_cam(self, images: Tensor) -> Tensor:
        """That of the auxiliary head."""
        return classifier_grad_cam(self.encoder, self.auxiliary_head, images)

    @property
    def ordered_labels(self) -> int:
        """The scale, with `ordered_rules`."""
        return self.rule.ordered

    def rescale_logits(self, scales: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """Into the rules."""
        weights, biases = self.rules()
        self.rule.set_rules(weights * scales, biases * scales + shifts)
        return self.rules().biases - biases * scales

    def rules(self) -> Rules:
        """The rule table, as the paper's Table 3."""
        return Rules(*map(ops.convert_to_numpy, self.rule.rules()))

    @property
    def painting_density(self) -> float:
        """Each type of lesion needs a map."""
        return float(self.typed_maps and self.decoder.output_shape[-1] >= len(Lesion))

    def get_config(self) -> dict[str, Any]:
        """As a model file stores it."""
        return self.config_with(self.encoder, self.decoder) | {
            name: getattr(self, name) for name in _STORED_OPTIONS
        }
