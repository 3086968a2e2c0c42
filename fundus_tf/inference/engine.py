"""A model's network compiled by OpenVINO, which folds batch norm and uses bfloat16 if it can."""

import importlib.util
import os
import threading

import numpy as np
import tensorflow as tf

from fundus_tf.grader import Grader


def is_available() -> bool:
    """A GPU is faster than the engine, which is only installed on x86-64."""
    return not tf.config.list_logical_devices("GPU") and bool(importlib.util.find_spec("openvino"))


class Engine:
    """`model.scores` for one image, with the weights as they are now. Threads may share it."""

    def __init__(self, model: Grader, exact: bool = False) -> None:
        # OpenVINO reports its import and each conversion to its maker unless told not to.
        os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
        import openvino

        shape = (1, model.image_size, model.image_size, 3)
        graph = tf.function(
            lambda images: model.scores(tf.cast(images, tf.float32)), autograph=False
        )
        network = openvino.convert_model(
            graph.get_concrete_function(tf.TensorSpec(shape, tf.uint8))
        )
        options = {"PERFORMANCE_HINT": "THROUGHPUT", "ENABLE_CPU_PINNING": False}
        if exact:
            options["INFERENCE_PRECISION_HINT"] = "f32"
        self._compiled = openvino.Core().compile_model(network, "CPU", options)
        self.is_exact = self._compiled.get_property("INFERENCE_PRECISION_HINT") == openvino.Type.f32
        self._thread = threading.local()

    def __call__(self, images: np.ndarray) -> np.ndarray:
        if not hasattr(self._thread, "request"):
            self._thread.request = self._compiled.create_infer_request()
        return self._thread.request.infer([images])[0]
