"""A model's network compiled by OpenVINO, which folds batch norm and uses bfloat16 if it can."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from fundus_tf import libraries
from fundus_tf.grader import Grader

Scorer = Callable[[np.ndarray], tf.Tensor]


def compile_scores(model: Grader) -> tuple[Scorer, Scorer | None]:
    """`model.scores` for one image in float32, and in bfloat16 if the CPU has it.

    Both hold the weights as they are now, and threads may share them.
    """
    openvino: Any = libraries.openvino()
    image = tf.TensorSpec((1, model.image_size, model.image_size, 3), tf.uint8)
    graph = tf.function(lambda images: model.scores(tf.cast(images, tf.float32)), autograph=False)
    # Unfrozen, every swish becomes an extra output, with a transposition that doubles the time.
    frozen = convert_variables_to_constants_v2(graph.get_concrete_function(image))
    network, core = openvino.convert_model(frozen.graph.as_graph_def()), openvino.Core()

    def scorer(precision: str) -> Scorer:
        options = {"PERFORMANCE_HINT": "THROUGHPUT", "ENABLE_CPU_PINNING": False}
        compiled = core.compile_model(
            network, "CPU", options | {"INFERENCE_PRECISION_HINT": precision}
        )
        thread = threading.local()

        def scores(images: np.ndarray) -> tf.Tensor:
            if not hasattr(thread, "request"):
                thread.request = compiled.create_infer_request()
            return tf.constant(thread.request.infer([images], share_outputs=True)[0])

        return scores

    return scorer("f32"), scorer("bf16") if libraries.may_use_bfloat16() else None
