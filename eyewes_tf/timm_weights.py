"""timm's ImageNet weights in the paper's three Keras applications, and in the EfficientNets."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
from keras import layers

from fundus_tf.backbones import imagenet
from fundus_tf.backbones.imagenet import Tensors


@dataclass(frozen=True)
class Source:
    """Where a backbone's weights are, and how they fit Keras' network."""

    repository: str
    scaling: dict[str, Any]
    convert: Callable[[keras.Model, Tensors], keras.Model]

    def load(self, network: keras.Model) -> keras.Model:
        """The network with those weights."""
        return self.convert(network, imagenet.download(self.repository))


def _vgg16(network: keras.Model, tensors: Tensors) -> keras.Model:
    numbers = sorted({int(key.split(".")[1]) for key in tensors if key.startswith("features.")})
    convolutions = [layer for layer in network.layers if isinstance(layer, layers.Conv2D)]
    for layer, number in zip(convolutions, numbers, strict=True):
        imagenet.load_layer(layer, tensors, f"features.{number}")
    return network


def _resnet50(network: keras.Model, tensors: Tensors) -> keras.Model:
    network = _stride_on_3x3(network)
    for layer in (layer for layer in network.layers if layer.weights):
        if block := re.fullmatch(r"conv(\d)_block(\d)_(\d)_(conv|bn)", layer.name):
            stage, index, step, kind = block.groups()
            part = f"downsample.{int(kind == 'bn')}" if step == "0" else f"{kind}{step}"
            name = f"layer{int(stage) - 1}.{int(index) - 1}.{part}"
        else:
            name = {"conv1_conv": "conv1", "conv1_bn": "bn1"}[layer.name]
        imagenet.load_layer(layer, tensors, name)
    return network


def _stride_on_3x3(network: keras.Model) -> keras.Model:
    """From conv3 on, these weights expect the stride one convolution later than Keras has it."""
    early, late = (re.compile(rf"conv[345]_block1_{step}_conv") for step in (1, 2))

    def copy(layer: keras.Layer) -> keras.Layer:
        config = layer.get_config()
        if early.fullmatch(layer.name):
            config["strides"] = 1
        elif late.fullmatch(layer.name):
            config |= {"strides": 2, "padding": "valid"}
        return type(layer).from_config(config)

    def call(layer: keras.Layer, x: Any, **kwargs: Any) -> Any:
        return layer(layers.ZeroPadding2D(1)(x) if late.fullmatch(layer.name) else x, **kwargs)

    return keras.models.clone_model(network, clone_function=copy, call_function=call)


def _inception_v3(network: keras.Model, tensors: Tensors) -> keras.Model:
    def creation_order(name: str) -> tuple[str, int, str]:
        block, _, branch = name.partition(".")
        kinds = ("1x1", "3x3", "5x5", "7x7", "7x7x3", "3x3dbl", "7x7dbl", "")
        return block, kinds.index(branch.removeprefix("branch").split("_")[0]), branch

    units = [key.removesuffix(".conv.weight") for key in tensors if key.endswith(".conv.weight")]
    units = sorted((unit for unit in units if not unit.startswith("Aux")), key=creation_order)
    for index, unit in enumerate(units):
        suffix = f"_{index}" if index else ""
        # Keras' batch norm has no scale here, so the scale goes into the kernel and the mean.
        scale, shift, mean, variance = (
            tensors[f"{unit}.bn.{part}"]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        kernel = tensors[f"{unit}.conv.weight"].transpose(2, 3, 1, 0)
        network.get_layer(f"conv2d{suffix}").set_weights([kernel * scale])
        network.get_layer(f"batch_normalization{suffix}").set_weights(
            [shift, mean * scale, variance]
        )
    return network


# Keras' EfficientNets divide by 255 themselves.
_EFFICIENTNET_SCALING = {
    key: [255 * v for v in values] for key, values in imagenet.TORCH_SCALING.items()
}

SOURCES = {
    **{
        name: Source(
            imagenet.efficientnet_repository(name),
            _EFFICIENTNET_SCALING,
            imagenet.load_efficientnet,
        )
        for name in (f"EfficientNetB{n}" for n in range(8))
    },
    "VGG16": Source("vgg16.tv_in1k", imagenet.TORCH_SCALING, _vgg16),
    "ResNet50": Source("resnet50.tv_in1k", imagenet.TORCH_SCALING, _resnet50),
    "InceptionV3": Source(
        "inception_v3.tv_in1k", {"scale": 1 / 127.5, "offset": -1}, _inception_v3
    ),
}
