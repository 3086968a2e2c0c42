"""What this machine offers for speed."""

import contextlib
import importlib.util
import os
from types import ModuleType

import cv2
import tensorflow as tf
from tensorflow.python.util._pywrap_util_port import IsMklEnabled

from fundus_tf.utils.parallel import CORES, THREADS

_AVX, _AVX512 = 10, 256  # OpenCV's CV_CPU_AVX and CV_CPU_AVX512_SKX


def has_gpu() -> bool:
    """Whether TensorFlow can use one."""
    return bool(tf.config.get_visible_devices("GPU"))


def device_name() -> str:
    """Of the device that TensorFlow puts a network on."""
    if not has_gpu():
        return f"CPU, {CORES} core{'s' * (CORES > 1)}"
    details = tf.config.experimental.get_device_details(tf.config.get_visible_devices("GPU")[0])
    return f"GPU, {details.get('device_name', 'unnamed')}"


def share_cores(photographs: int) -> None:
    """For a command's own process. Threads that each have a photograph should not split an op."""
    with contextlib.suppress(RuntimeError):  # once TensorFlow has started, it is too late
        tf.config.threading.set_intra_op_parallelism_threads(CORES // min(photographs, THREADS))


def stalls_on_one_image() -> bool:
    """Whether a convolution is a hundred times slower on a batch of one than on a larger batch.

    For one image TensorFlow hands oneDNN the weights as they lie, a layout for which only its
    AVX-512 kernels are quick. It uses oneDNN on Windows and on many recent laptops that lack those.
    """
    lacks_avx512 = cv2.checkHardwareSupport(_AVX) and not cv2.checkHardwareSupport(_AVX512)
    return lacks_avx512 and IsMklEnabled() and not has_gpu()


def openvino() -> ModuleType | None:
    """None where there is a GPU, which is faster, and off x86-64, where it is not installed."""
    if has_gpu() or not importlib.util.find_spec("openvino"):
        return None
    # It reports its import and each conversion to its maker unless told not to.
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    return importlib.import_module("openvino")


def may_use_bfloat16() -> bool:
    """Whether the work runs on a CPU with bfloat16 instructions, and the user has not said no."""
    library = None if os.environ.get("FUNDUS_FLOAT32") else openvino()
    found = library.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES") if library else ()
    return "BF16" in found
