"""ImageNet weights from timm's repositories on huggingface.co, loaded without PyTorch."""

from collections.abc import Mapping

import keras
import numpy as np

from fundus_tf.errors import InputError

Tensors = Mapping[str, np.ndarray]

_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
# Maps 0 to 255 onto what torchvision-style weights expect: x * scale + offset.
TORCH_SCALING = {"scale": (1 / 255 / _DEVIATION).tolist(), "offset": (-_MEAN / _DEVIATION).tolist()}


def download(name: str) -> Tensors:
    from huggingface_hub import constants, errors, hf_hub_download
    from safetensors.numpy import load_file

    constants.HF_HUB_DISABLE_TELEMETRY = True  # or the request describes the user's software
    try:
        return load_file(hf_hub_download(f"timm/{name}", "model.safetensors"))
    except (OSError, errors.EntryNotFoundError) as error:
        raise InputError(
            f"Could not download timm/{name} from huggingface.co. Check the connection, or pass "
            'weights="original" for the library\'s own ImageNet weights, or weights=None.'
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
