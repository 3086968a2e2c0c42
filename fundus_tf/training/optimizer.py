"""Adam as the stages use it."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from fundus_tf.backbones.keras_internals import variable_index


@keras.saving.register_keras_serializable("fundus_tf")
class StageAdam(keras.optimizers.Adam):
    """With a rate factor for some weights, by path, and clipping that ignores the replicas."""

    def __init__(
        self, clip_norm: float | None, rate_factors: Mapping[str, float], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.clip_norm, self.rate_factors = clip_norm, dict(rate_factors)

    def build(self, variables: list[keras.Variable]) -> None:
        """Adam's state, and each variable's factor."""
        super().build(variables)
        self._factors = [self.rate_factors.get(variable.path, 1.0) for variable in variables]

    def apply(self, grads: Any, trainable_variables: Any = None) -> None:
        """Clip the whole gradient, and take a step."""
        if self.clip_norm:  # Keras would clip each replica's share, not the whole gradient
            replica = tf.distribute.get_replica_context()
            whole, _ = tf.clip_by_global_norm(
                replica.all_reduce("SUM", list(grads)), self.clip_norm
            )
            grads = [gradient / replica.num_replicas_in_sync for gradient in whole]
        super().apply(grads, trainable_variables)

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        """Adam's step for one variable, at its own rate."""
        factor = self._factors[variable_index(self, variable)]
        super().update_step(gradient, variable, factor * learning_rate)

    def get_config(self) -> dict[str, Any]:
        """As Keras stores it."""
        own = {"clip_norm": self.clip_norm, "rate_factors": dict(self.rate_factors)}
        return super().get_config() | own
