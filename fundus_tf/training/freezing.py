"""Holding parts of a network still, for short runs on small batches."""

import re

import keras


def freeze_batch_norm(network: keras.Model) -> None:
    for layer in layers_of(network):
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.trainable = False


def steady(network: keras.Model) -> None:
    """Keep ImageNet's statistics, which a few images would only blur, and turn drop-connect off."""
    freeze_batch_norm(network)
    for layer in layers_of(network):
        if isinstance(layer, keras.layers.Dropout):
            layer.rate = 0.0


def freeze_first_blocks(network: keras.Model) -> None:
    """An EfficientNet's first two stages take a third of a step, and serve as they are."""
    for layer in layers_of(network):
        if re.match(r"stem_|block[12][a-z]_", layer.name):
            layer.trainable = False


def layers_of(network: keras.Layer) -> list[keras.Layer]:
    """The layers of a model and of the models within it."""
    if not isinstance(network, keras.Model):
        return [network]
    return [layer for part in network.layers for layer in layers_of(part)]
