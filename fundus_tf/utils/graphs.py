"""Ways to make a TensorFlow graph quicker to start or to run."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


def frozen(function: Callable, *specs: tf.TensorSpec) -> Any:
    """`function` with its weights as constants. It returns its outputs as a flat list."""
    graph = tf.function(function, autograph=False).get_concrete_function(*specs)
    return convert_variables_to_constants_v2(graph)


def never_alone(function: Callable[[tf.Tensor], tf.Tensor]) -> Callable[[tf.Tensor], tf.Tensor]:
    """`function` of a batch of images, in which a lone image gets a copy of itself for company."""

    def padded(images: tf.Tensor) -> tf.Tensor:
        count = tf.shape(images)[0]
        return function(tf.concat([images, images], 0)[: tf.maximum(count, 2)])[:count]

    return padded


def subgraph(*specs: tf.TensorSpec) -> Callable[[Callable], Any]:
    """Decorates a function that is traced and optimised once, wherever it is called from."""
    return tf.function(
        input_signature=specs, autograph=False, experimental_attributes={"_noinline": True}
    )
