"""Looking into Keras networks, and running them at other sizes."""

import keras

from fundus_tf.errors import InputError


def layers_of(network: keras.Layer) -> list[keras.Layer]:
    """The layers of a model and of the models within it."""
    if not isinstance(network, keras.Model):
        return [network]
    return [layer for part in network.layers for layer in layers_of(part)]


def at_size(network: keras.Model, size: int) -> keras.Model:
    """The same layers and weights on an input of another size."""

    def shared(layer: keras.Layer) -> keras.Layer:
        takes_images = isinstance(layer, keras.Model) and layer.input_shape == network.input_shape
        return at_size(layer, size) if takes_images else layer

    try:
        return keras.models.clone_model(network, keras.Input((size, size, 3)), shared)
    except ValueError as error:
        raise InputError(f"{network.name} can't take RGB images of {size} px: {error}") from error
