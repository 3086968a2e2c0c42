"""A model's network compiled by OpenVINO, which folds batch norm and uses bfloat16 if it can."""

import functools
import importlib.util
import os
import threading
from types import ModuleType
from unittest import mock

import numpy as np
import tensorflow as tf

from fundus_tf.grader import Grader


def is_available() -> bool:
    """A GPU is faster than the engine, which is only installed on x86-64."""
    return not tf.config.list_logical_devices("GPU") and bool(importlib.util.find_spec("openvino"))


def _without_telemetry() -> mock._patch_dict:
    """OpenVINO reports its import and each conversion to its maker unless told not to."""
    return mock.patch.dict(os.environ, OPENVINO_TELEMETRY_OPTOUT="1")


@functools.cache
def _openvino() -> ModuleType:
    with _without_telemetry():
        import openvino
    return openvino


class Engine:
    """`model.scores` for one image, with the weights as they are now. Threads may share it."""

    def __init__(self, model: Grader, exact: bool = False) -> None:
        openvino = _openvino()
        shape = (1, model.image_size, model.image_size, 3)
        graph = tf.function(
            lambda images: model.scores(tf.cast(images, tf.float32)), autograph=False
        )
        with _without_telemetry():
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
