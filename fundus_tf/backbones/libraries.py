"""The libraries whose import needs care, kept from changing the user's process."""

import contextlib
import functools
import io
import os
import threading
from types import ModuleType
from unittest import mock

import keras
import numpy as np

_IMPORTING = threading.Lock()  # augmentation starts on several threads at once


@functools.cache
def segmentation_models() -> ModuleType:
    """The library picks its framework from the environment, and prints its choice."""
    with (
        mock.patch.dict(os.environ, SM_FRAMEWORK="tf.keras"),
        mock.patch.dict(keras.saving.get_custom_objects()),  # it registers its own "swish"
        contextlib.redirect_stdout(io.StringIO()),
    ):
        import segmentation_models
    return segmentation_models


@functools.cache
def augmenters() -> ModuleType:
    """`imgaug.augmenters`, whose import reads a table that NumPy 2 removed."""
    scalar_types = {
        "float": [np.float16, np.float32, np.float64],
        "int": [np.int8, np.int16, np.int32, np.int64],
        "uint": [np.uint8, np.uint16, np.uint32, np.uint64],
    }
    with _IMPORTING, mock.patch.object(np, "sctypes", scalar_types, create=True):
        import imgaug.augmenters
    return imgaug.augmenters


def with_stock_layers(model: keras.Model) -> keras.Model:
    """A copy of the library's network, with new weights, that any process can load once saved."""

    def stock(layer: keras.Layer) -> keras.Layer:
        if isinstance(layer, keras.layers.Dropout):
            return keras.layers.Dropout.from_config(layer.get_config())
        activation = getattr(layer, "activation", None)
        if activation is not None and activation.__name__ == "swish":
            return type(layer).from_config(layer.get_config() | {"activation": "silu"})
        return type(layer).from_config(layer.get_config())

    return keras.models.clone_model(model, clone_function=stock)
