"""The classification head, c (§3.3): all that stands between the maps and a decision."""

from typing import Any

import keras
from keras import KerasTensor as Tensor
from keras import ops

BACKGROUND = 0  # the paper's P₁


@keras.saving.register_keras_serializable("explain_tf")
class MaxSummary(keras.layers.Layer):
    """Π: the strongest clue in each foreground map (Eq. 2)."""

    def call(self, maps: Tensor) -> Tensor:
        return ops.max(maps, axis=(1, 2))[:, BACKGROUND + 1 :]


@keras.saving.register_keras_serializable("explain_tf")
class SquaredDense(keras.layers.Layer):
    """Δ: a dense layer whose weights are squares, so a clue can only count for a label (Eq. 3)."""

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units

    def build(self, input_shape: tuple[int, int]) -> None:
        # Near the paper's Table 3: no clue means no label, and a few strong clues outweigh that.
        shape = (input_shape[-1], self.units)
        start = keras.initializers.RandomUniform(0.9, 1.3)
        self.kernel = self.add_weight(name="kernel", shape=shape, initializer=start)
        no_label = keras.initializers.Constant(-3.0)
        self.bias = self.add_weight(name="bias", shape=(self.units,), initializer=no_label)

    def clue_strengths(self, peaks: Tensor) -> Tensor:
        """iₘ w²ₘₙ, `[batch, M − 1, N]` (§3.7)."""
        return peaks[:, :, None] * ops.square(self.kernel)

    def call(self, peaks: Tensor) -> Tensor:
        return keras.activations.sigmoid(ops.sum(self.clue_strengths(peaks), axis=1) + self.bias)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"units": self.units}
