"""RRM's two uses of the dense CRF library (Krähenbühl and Koltun 2011), an optional extra."""

import importlib.util
from collections.abc import Sequence

import numpy as np

MISSING = "it needs the crf extra; see docs/experiments.md"


def is_installed() -> bool:
    return bool(importlib.util.find_spec("pydensecrf"))


def refined(image: np.ndarray, guesses: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The CRF's probabilities for each guess at the labels, `[rows, columns, labels]`."""
    from pydensecrf.densecrf import DenseCRF2D

    rows, columns, labels = guesses[0].shape
    field = DenseCRF2D(columns, rows, labels)
    field.addPairwiseGaussian(sxy=3, compat=3)
    field.addPairwiseBilateral(sxy=80, srgb=13, rgbim=_bytes(image), compat=10)
    results = []
    for guess in guesses:
        field.setUnaryEnergy(_energies(guess))
        results.append(np.array(field.inference(10)).T.reshape(guess.shape))
    return results


def bilateral_sums(image: np.ndarray, maps: np.ndarray, sxy: float, srgb: float) -> np.ndarray:
    """At each pixel, the sum of `maps` over all pixels, weighted by nearness and likeness."""
    from pydensecrf.densecrf import DenseCRF2D, NormalizationType

    rows, columns, labels = maps.shape
    field = DenseCRF2D(columns, rows, labels)
    unnormalised = NormalizationType.NO_NORMALIZATION
    field.addPairwiseBilateral(sxy, srgb, _bytes(image), 1, normalization=unnormalised)
    field.setUnaryEnergy(_energies(maps))
    # The library offers no filter, but a step leaves minus the filtered maps in its last buffer.
    (state, scratch, _), message = field.startInference(), field.startInference()[0]
    field.stepInference(state, scratch, message)  # only a matrix that it has filled can be read
    return -np.array(message).T.reshape(maps.shape)


def _energies(maps: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(-np.log(maps.clip(1e-5)).reshape(-1, maps.shape[-1]).T, np.float32)


def _bytes(image: np.ndarray) -> np.ndarray:
    return np.array(image, np.uint8, order="C")
