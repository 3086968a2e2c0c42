"""The maps, and the classification head, c (§3.3): all that leads from them to a decision."""

from typing import Any

import keras
import numpy as np
from keras import KerasTensor as Tensor
from keras import ops

BACKGROUND = 0  # the paper's P₁


@keras.saving.register_keras_serializable("explain_tf")
class PixelSoftmax(keras.layers.Layer):
    """P: each pixel's probabilities (Eq. 1)."""

    def call(self, scores: Tensor) -> Tensor:
        """Map by map, which is twice as fast as Keras' softmax over so few channels."""
        planes = ops.transpose(scores, (0, 3, 1, 2))
        odds = ops.exp(planes - ops.stop_gradient(ops.max(planes, 1, keepdims=True)))
        return ops.transpose(odds / ops.sum(odds, 1, keepdims=True), (0, 2, 3, 1))


@keras.saving.register_keras_serializable("explain_tf")
class MaxSummary(keras.layers.Layer):
    """Π: the strongest clue in each foreground map (Eq. 2)."""

    def call(self, maps: Tensor) -> Tensor:
        """`[batch, size, size, M]` to `[batch, M − 1]`."""
        planes = ops.transpose(maps, (0, 3, 1, 2))  # in a graph, this cancels the softmax's own
        return ops.max(planes, axis=(2, 3))[:, BACKGROUND + 1 :]


@keras.saving.register_keras_serializable("explain_tf")
class SquaredDense(keras.layers.Layer):
    """Δ: a dense layer whose weights are squares, so a clue can only count for a label (Eq. 3).

    Args:
        units: N, the number of labels.
        ordered: beyond the paper, how many of the first labels form a scale. Each of them has the
            next one's weights and bias plus a square, so its probability is never the lower.
    """

    def __init__(self, units: int, ordered: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units, self.ordered = units, ordered
        # [k, n]: whether the square in column k counts for label n.
        self._counts = np.eye(units, dtype=np.float32)
        self._counts[:ordered, :ordered] = np.tri(ordered)
        self._is_step = np.arange(units) < ordered - 1

    def build(self, input_shape: tuple[int, int]) -> None:
        """Near the paper's Table 3: no clue means no label, and a few strong ones outweigh that."""
        shape = (input_shape[-1], self.units)
        start = keras.initializers.RandomUniform(0.9, 1.3)
        self.kernel = self.add_weight(name="kernel", shape=shape, initializer=start)
        self.bias = self.add_weight(name="bias", shape=(self.units,), initializer="zeros")
        self.bias.assign(np.where(self._is_step, 2**0.5, -1 - 2 * self._counts.sum(1)))

    def rules(self) -> tuple[Tensor, Tensor]:
        """The weights, `[M − 1, N]`, and the biases, `[N]`."""
        bias = ops.convert_to_tensor(self.bias)
        steps = ops.where(self._is_step, ops.square(bias), bias)
        return ops.square(self.kernel) @ self._counts, ops.sum(steps[:, None] * self._counts, 0)

    def set_rules(self, weights: np.ndarray, biases: np.ndarray) -> None:
        """The inverse of `rules`. Where two labels are out of order, they become equal."""
        squares, steps = (values @ np.linalg.inv(self._counts) for values in (weights, biases))
        self.kernel.assign(np.sqrt(squares.clip(0)))
        self.bias.assign(np.where(self._is_step, np.sqrt(steps.clip(0)), steps))

    def clue_strengths(self, peaks: Tensor) -> Tensor:
        """iₘ w²ₘₙ, `[batch, M − 1, N]` (§3.7)."""
        return peaks[:, :, None] * self.rules()[0]

    def logits(self, peaks: Tensor) -> Tensor:
        """The clues' sum and the bias, `[batch, N]`."""
        return ops.sum(self.clue_strengths(peaks), axis=1) + self.rules()[1]

    def call(self, peaks: Tensor) -> Tensor:
        """The probabilities, `[batch, N]` (Eq. 4)."""
        return keras.activations.sigmoid(self.logits(peaks))

    def get_config(self) -> dict[str, Any]:
        """As Keras stores it."""
        return super().get_config() | {"units": self.units, "ordered": self.ordered}
