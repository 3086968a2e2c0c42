"""Keras applications by name, with their ImageNet weights and the input scaling they expect."""

import inspect
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from eyewes_tf import timm_weights
from fundus_tf.backbones.imagenet import library_download
from fundus_tf.utils.errors import InputError


def application(name: str, size: int, weights: str | None) -> tuple[keras.Model, dict[str, Any]]:
    """The network without its classifier, and the arguments of `scale_input` for it."""
    if weights not in ("imagenet", "original", None):
        raise InputError(f'weights is "imagenet", "original" or None, not {weights!r}.')
    build = _constructor(name)
    on_hub = timm_weights.SOURCES.get(build.__name__) if weights == "imagenet" else None
    try:
        with library_download():
            network = build(
                include_top=False,
                input_shape=(size, size, 3),
                weights="imagenet" if weights and not on_hub else None,
            )
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{name} can't be built for {size} px: {error}") from error
    _renumber(network)
    if on_hub:
        return on_hub.load(network), on_hub.scaling
    return network, _scaling_of(inspect.getmodule(build).preprocess_input)  # type: ignore[union-attr]


def scale_input(
    images: keras.KerasTensor, scale: Any = 1.0, offset: Any = 0.0, bgr: bool = False
) -> keras.KerasTensor:
    """From 0 to 255 in RGB to what a backbone expects."""
    return keras.layers.Rescaling(scale, offset)(keras.ops.flip(images, -1) if bgr else images)


def _constructor(name: str) -> Callable[..., keras.Model]:
    known = {n.lower(): f for n, f in vars(keras.applications).items() if inspect.isfunction(f)}
    key = re.sub(r"[\W_]", "", name).lower()
    if key not in known:
        raise InputError(f"Keras has no application {name!r}. It has: {', '.join(sorted(known))}.")
    return known[key]


def _scaling_of(preprocess: Callable[[np.ndarray], np.ndarray]) -> dict[str, Any]:
    """Every application's preprocessing is affine, so two colours reveal it."""
    offset, red, white = preprocess(np.array([[[[0, 0, 0], [255, 0, 0], [255] * 3]]], float))[0, 0]
    scale = (white - offset) / 255
    return {"scale": scale.tolist(), "offset": offset.tolist(), "bgr": bool(red[0] == offset[0])}


def _renumber(network: keras.Model) -> None:
    """Keras numbers unnamed layers per process. A cut's name must not depend on that."""
    unnamed = defaultdict(list)
    for layer in network.layers:
        stem, number = re.fullmatch(r"(.*?)(?:_(\d+))?", layer.name).groups()  # type: ignore[union-attr]
        if stem.replace("_", "") == type(layer).__name__.lower():
            unnamed[stem].append((int(number or 0), layer))
    for stem, numbered in unnamed.items():
        for index, (_, layer) in enumerate(sorted(numbered, key=lambda pair: pair[0])):
            layer.name = f"{stem}_{index}" if index else stem
