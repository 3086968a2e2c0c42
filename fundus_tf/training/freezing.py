"""Holding parts of a network still, for short runs on small batches."""

import re

import keras

from fundus_tf.backbones.networks import layers_of


def freeze_batch_norm(network: keras.Model) -> None:
    _freeze_each(network, keras.layers.BatchNormalization)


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


def freeze_depthwise(network: keras.Model) -> None:
    """These kernels hold few weights, but their gradients are slow on a CPU."""
    _freeze_each(network, keras.layers.DepthwiseConv2D)


def thaw(network: keras.Model) -> None:
    """TensorFlow skips setting an attribute to the value it has, so True alone reaches no layer."""
    network.trainable = False
    network.trainable = True


def _freeze_each(network: keras.Model, kind: type[keras.Layer]) -> None:
    for layer in layers_of(network):
        if isinstance(layer, kind):
            layer.trainable = False
