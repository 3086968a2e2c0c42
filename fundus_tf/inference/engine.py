"""A model's network compiled by OpenVINO, which folds batch norm and fuses layers.

It computes in float32. With bfloat16 or 8 bits, decisions change.
"""

import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fundus_tf.models.base import LesionModel
from fundus_tf.utils import hardware
from fundus_tf.utils.graphs import frozen
from fundus_tf.utils.writing import digest

type Scorer = Callable[[np.ndarray], tf.Tensor]

_OPTIONS = {
    "PERFORMANCE_HINT": "THROUGHPUT",
    "ENABLE_CPU_PINNING": False,
    "INFERENCE_PRECISION_HINT": "f32",  # the default is bfloat16 on a CPU that has it
}
_latest = weakref.WeakKeyDictionary[LesionModel, tuple[str, Scorer | None]]()


def compiled_scores(model: LesionModel) -> Scorer | None:
    """`model.scores` for one image, with the weights as they are now. Threads may share it.

    None where there is no engine, or the network has an operation that the engine lacks.
    """
    if not (openvino := hardware.openvino()):
        return None
    weights = model.get_weights()
    version = digest(weight.tobytes() for weight in weights)
    if model not in _latest or _latest[model][0] != version:
        _latest[model] = version, _compiled(openvino, _graph(model, weights))
    return _latest[model][1]


def _graph(model: LesionModel, weights: Sequence[np.ndarray]) -> Any:
    """Traced with constants for weights, which takes a third of the time of freezing it."""

    def scores(images: tf.Tensor) -> tf.Tensor:
        with keras.StatelessScope(list(zip(model.weights, weights, strict=True))):
            return model.scores(images)

    spec = tf.TensorSpec((1, *model.input_shape[1:]))
    graph = tf.function(scores, autograph=False).get_concrete_function(spec)
    return frozen(scores, spec) if graph.captured_inputs else graph  # a layer's own tensors


def _compiled(openvino: Any, graph: Any) -> Scorer | None:
    try:
        # With no output named, every swish becomes one, with a transposition that doubles the time.
        network = openvino.convert_model(graph.graph.as_graph_def(), output=graph.outputs[0].name)
        compiled = openvino.Core().compile_model(network, "CPU", _OPTIONS)
    except Exception:  # its errors for what it does not support share no narrower class
        return None
    thread = threading.local()

    def scores(images: np.ndarray) -> tf.Tensor:
        if not hasattr(thread, "request"):
            thread.request = compiled.create_infer_request()
        results = thread.request.infer([images], share_inputs=True, share_outputs=True)
        return tf.constant(results[0])

    return scores
