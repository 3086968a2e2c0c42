"""ImageNet weights: timm's from huggingface.co, loaded without PyTorch, or a library's own."""

import contextlib
from collections.abc import Iterator, Mapping

import keras
import numpy as np

from fundus_tf.utils.errors import InputError

Tensors = Mapping[str, np.ndarray]

_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
# Maps 0 to 255 onto what torchvision-style weights expect: x * scale + offset.
TORCH_SCALING = {"scale": (1 / 255 / _DEVIATION).tolist(), "offset": (-_MEAN / _DEVIATION).tolist()}
_LONGEST_WAIT = 24 * 60 * 60  # seconds; the hub's HTTP client crashes on a timeout of over 24 days


def download(name: str) -> Tensors:
    """The tensors of one of timm's repositories, by their PyTorch names."""
    from huggingface_hub import constants, errors, hf_hub_download
    from safetensors.numpy import load_file

    constants.HF_HUB_DISABLE_TELEMETRY = True  # or the request describes the user's software
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    try:
        return load_file(hf_hub_download(f"timm/{name}", "model.safetensors"))
    except (OSError, errors.EntryNotFoundError) as error:
        raise InputError(
            f"Could not download timm/{name} from huggingface.co. Check the connection, or pass "
            'weights="original" for the library\'s own ImageNet weights, or weights=None.'
        ) from error


@contextlib.contextmanager
def library_download() -> Iterator[None]:
    """Around the building of a network with its library's own weights."""
    try:
        yield
    except Exception as error:  # Keras raises the bare class
        if not str(error).startswith("URL fetch failure"):
            raise
        raise InputError(
            f"{error}. Check the connection, or pass --set weights=imagenet for newer weights "
            "from huggingface.co."
        ) from error


def load_layer(layer: keras.Layer, tensors: Tensors, name: str) -> None:
    """Set one convolution or batch normalisation from the PyTorch module called `name`."""
    weight, bias = tensors[f"{name}.weight"], tensors.get(f"{name}.bias")
    if isinstance(layer, keras.layers.BatchNormalization):
        statistics = [tensors[f"{name}.running_mean"], tensors[f"{name}.running_var"]]
        layer.set_weights([weight, bias, *statistics])
    elif isinstance(layer, keras.layers.DepthwiseConv2D):
        layer.set_weights([weight.transpose(2, 3, 0, 1)])
    else:
        biases = [np.zeros(len(weight)) if bias is None else bias] if layer.use_bias else []
        layer.set_weights([weight.transpose(2, 3, 1, 0), *biases])


def efficientnet_repository(name: str) -> str:
    """The name under which timm has this EfficientNet."""
    return f"tf_efficientnet_{name[-2:].lower()}.ns_jft_in1k"


def load_efficientnet(network: keras.Model, tensors: Tensors) -> keras.Model:
    """For the efficientnet package's networks and Keras' own, whose layers have the same names."""
    for layer in network.layers:
        if layer.weights and not isinstance(layer, keras.layers.Normalization):
            load_layer(layer, tensors, _efficientnet_module(layer.name))
    return network


def _efficientnet_module(name: str) -> str:
    ends = {"stem_conv": "conv_stem", "stem_bn": "bn1", "top_conv": "conv_head", "top_bn": "bn2"}
    if name in ends:
        return ends[name]
    block, part = name.removeprefix("block").split("_", 1)
    parts = {"dwconv": "conv_dw", "se_reduce": "se.conv_reduce", "se_expand": "se.conv_expand"}
    if block[0] == "1":  # the first stage has no expansion
        parts |= {"bn": "bn1", "project_conv": "conv_pw", "project_bn": "bn2"}
    else:
        parts |= {"expand_conv": "conv_pw", "expand_bn": "bn1", "bn": "bn2"}
        parts |= {"project_conv": "conv_pwl", "project_bn": "bn3"}
    return f"blocks.{int(block[0]) - 1}.{ord(block[1]) - ord('a')}.{parts[part]}"
