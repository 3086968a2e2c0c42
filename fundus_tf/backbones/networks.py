"""Looking into Keras networks, and running them at other sizes."""

import keras

from fundus_tf.utils.errors import InputError

_MOMENTUM = 0.9
_WIDE = 280  # multiplications per value read or written, from which the casts pay


def layers_of(network: keras.Layer) -> list[keras.Layer]:
    """A model, its layers, and those of the models within it, each before its own layers."""
    inner = network.layers if isinstance(network, keras.Model) else []
    return [network, *(layer for part in inner for layer in layers_of(part))]


def shorten_batch_norm_memory(network: keras.Model) -> None:
    """Let the stored statistics follow the last tens of batches.

    At Keras' momentum of 0.99 they trail the weights by hundreds of steps. A model then predicts
    with other statistics than it learnt with, and a maximum over pixels magnifies the difference.
    """
    for layer in layers_of(network):
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = min(layer.momentum, _MOMENTUM)


def at_size(network: keras.Model, size: int) -> keras.Model:
    """The same layers and weights on an input of another size."""

    def shared(layer: keras.Layer) -> keras.Layer:
        takes_images = isinstance(layer, keras.Model) and layer.input_shape == network.input_shape
        return at_size(layer, size) if takes_images else layer

    try:
        return keras.models.clone_model(network, keras.Input((size, size, 3)), shared)
    except ValueError as error:
        raise InputError(f"{network.name} can't take RGB images of {size} px: {error}") from error


def wide_layers(model: keras.Model) -> list[keras.Layer]:
    """The convolutions that bfloat16 makes faster."""
    return [layer for layer in layers_of(model) if _is_wide(layer)]


def _is_wide(layer: keras.Layer) -> bool:
    kernel = getattr(layer, "kernel", None)
    if kernel is None or kernel.ndim != 4 or layer.dtype_policy.name != "float32":
        return False
    rows, columns, inputs, outputs = kernel.shape
    return rows * columns > 1 and rows * columns * inputs * outputs / (inputs + outputs) >= _WIDE
