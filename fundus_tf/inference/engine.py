"""A model's network compiled by OpenVINO, which folds batch norm and uses bfloat16 if it can."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from fundus_tf.backbones.networks import wide_layers
from fundus_tf.models.base import LesionModel
from fundus_tf.utils import hardware
from fundus_tf.utils.graphs import frozen

Scorer = Callable[[np.ndarray], tf.Tensor]
Step = Callable[[list[np.ndarray]], list[np.ndarray]]


def exact_scores(model: LesionModel) -> Scorer:
    """`model.scores` for one image. It holds the weights as they are now; threads may share it."""
    return _scorer(_compiled(model.scores, model.input_shape, "f32"))


def rounded_scores(model: LesionModel) -> Iterator[Scorer]:
    """The same with bfloat16, from the fastest form to the closest. A narrow network has none."""
    if not (wide_layers(model) and hardware.may_use_bfloat16()):
        return
    yield _scorer(_compiled(model.scores, model.input_shape, "bf16"))
    first, *rest = model.chain()
    if not wide_layers(first):  # an encoder's many layers cause nearly all of the error
        wide = (_compiled(network, network.input_shape, "bf16") for network in rest)
        yield _scorer(_compiled(first, first.input_shape, "f32"), *wide)


def _compiled(function: Callable, shapes: Any, precision: str) -> Step:
    openvino: Any = hardware.openvino()
    several = isinstance(shapes, list)
    specs = [tf.TensorSpec((1, *shape[1:])) for shape in (shapes if several else [shapes])]
    # Unfrozen, every swish becomes an extra output, with a transposition that doubles the time.
    fixed = frozen(lambda *x: function(list(x) if several else x[0]), *specs)
    inputs, outputs = ([t.name for t in tensors] for tensors in (fixed.inputs, fixed.outputs))
    network = openvino.convert_model(fixed.graph.as_graph_def(), output=outputs)
    options = {"PERFORMANCE_HINT": "THROUGHPUT", "ENABLE_CPU_PINNING": False}
    options["INFERENCE_PRECISION_HINT"] = precision
    compiled, thread = openvino.Core().compile_model(network, "CPU", options), threading.local()

    def step(values: list[np.ndarray]) -> list[np.ndarray]:
        if not hasattr(thread, "request"):
            thread.request = compiled.create_infer_request()
        feed = dict(zip(inputs, values, strict=True))
        results = thread.request.infer(feed, share_inputs=True, share_outputs=True)
        return [results[name] for name in outputs]

    return step


def _scorer(*steps: Step) -> Scorer:
    def scores(images: np.ndarray) -> tf.Tensor:
        values = [images.astype(np.float32)]
        for step in steps:
            values = step(values)
        return tf.constant(values[0])

    return scores
