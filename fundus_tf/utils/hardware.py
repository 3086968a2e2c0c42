"""What this machine offers for speed."""

import importlib.util
import os
from types import ModuleType

import tensorflow as tf


def openvino() -> ModuleType | None:
    """None where there is a GPU, which is faster, and off x86-64, where it is not installed."""
    if tf.config.list_logical_devices("GPU") or not importlib.util.find_spec("openvino"):
        return None
    # It reports its import and each conversion to its maker unless told not to.
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    return importlib.import_module("openvino")


def may_use_bfloat16() -> bool:
    """Whether the work runs on a CPU with bfloat16 instructions, and the user has not said no."""
    library = None if os.environ.get("FUNDUS_FLOAT32") else openvino()
    found = library.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES") if library else ()
    return "BF16" in found
