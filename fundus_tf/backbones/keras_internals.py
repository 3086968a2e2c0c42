"""The two things that we need of Keras and that it has no public name for."""

from typing import Any

import keras


def nodes_of(model: keras.Model) -> list[Any]:
    """Each call of a layer in a model's graph, inputs first."""
    by_depth = getattr(model, "_functional", model)._nodes_by_depth
    return [node for depth in sorted(by_depth, reverse=True) for node in by_depth[depth]]


def variable_index(optimizer: keras.Optimizer, variable: Any) -> int:
    """The place of the variable that `update_step` was given among those of `build`."""
    return optimizer._get_variable_index(variable)
