"""Generated lesions on a healthy eye: the one case where every pixel's label is known for free."""

import math
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from fundus_tf.images.prepare import PLAIN_RETINA
from fundus_tf.training import shapes

_SIDE = 448  # the side for which the shapes are drawn
_MARGIN = 136  # around it, so that every shape fits
_USUAL_VESSELS = -60  # the green contrast of the darkest pixels


class Lesion(IntEnum):
    """What lies at a pixel."""

    NONE = 0
    MICROANEURYSM = 1
    HAEMORRHAGE = 2
    PROLIFERATION = 3
    SOFT_EXUDATE = 4
    HARD_EXUDATE = 5


# Where each `Lesion` is among a model's maps. If it has more, those in the middle stay free.
TYPED_MAPS = [0, 1, 2, -3, -2, -1]


class _Kind(NamedTuple):
    lesion: Lesion
    shape: Callable[[Generator], shapes.Spot]
    colour: str
    most: int  # in one image, at a density of 1
    present: float  # the share of images that have it, so that no kind stands in for another
    gathered: float = 0  # the share that lie near others


_KINDS = (  # a later kind lies on top
    _Kind(Lesion.NONE, shapes.speck, "shadow", 8, 0.4),
    _Kind(Lesion.NONE, shapes.speck, "glare", 6, 0.3),
    _Kind(Lesion.PROLIFERATION, shapes.laser_scars, "scar", 5, 0.2),
    _Kind(Lesion.PROLIFERATION, shapes.fibrosis, "white", 2, 0.12),
    _Kind(Lesion.PROLIFERATION, shapes.new_vessels, "blood", 3, 0.15),
    _Kind(Lesion.PROLIFERATION, shapes.preretinal_blood, "blood", 2, 0.12),
    _Kind(Lesion.SOFT_EXUDATE, shapes.soft_exudate, "cream", 6, 0.8),
    _Kind(Lesion.HAEMORRHAGE, shapes.haemorrhage, "blood", 80, 0.8, 0.3),
    _Kind(Lesion.MICROANEURYSM, shapes.microaneurysm, "blood", 90, 0.8, 0.3),
    _Kind(Lesion.HARD_EXUDATE, shapes.hard_exudate, "yellow", 28, 0.8, 0.7),
)


def paint(
    image: np.ndarray, sigma: float, density: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """A prepared image with lesions added, and each pixel's `Lesion`.

    `sigma` is that of the preparation, which must have subtracted the background.
    """
    random, size = np.random.default_rng(seed), image.shape[:2]
    signed = cv2.resize(image, (_SIDE, _SIDE)).astype(np.float32) - PLAIN_RETINA
    field = _field(signed)
    if not field[::2, ::2].any():
        return image, np.zeros(size, np.uint8)
    change, truth = _scatter(np.argwhere(field), _colours(signed, field, random), density, random)
    change *= field[..., None]
    # The preparation would have taken the local mean from real lesions, which leaves a halo.
    coarse = cv2.resize(change, None, fx=1 / 4, fy=1 / 4, interpolation=cv2.INTER_AREA)
    coarse = cv2.GaussianBlur(coarse, (0, 0), sigma * len(coarse))
    change -= cv2.resize(coarse, (_SIDE, _SIDE)) * field[..., None]
    return (
        cv2.add(image, cv2.resize(change, size), dtype=cv2.CV_8U),
        cv2.resize(truth * field, size, interpolation=cv2.INTER_NEAREST_EXACT),
    )


def _field(signed: np.ndarray) -> np.ndarray:
    """The retina has texture, and the surround has none."""
    textured = (np.maximum.reduce(cv2.split(np.abs(signed))) > 2).astype(np.uint8)
    closed = cv2.morphologyEx(textured, cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
    return cv2.erode(closed, np.ones((5, 5), np.uint8)) > 0


def _colours(signed: np.ndarray, field: np.ndarray, random: Generator) -> dict[str, np.ndarray]:
    """Relative to green. Cameras differ, so they follow this eye's vessels and optic disc."""
    pixels = cv2.blur(signed, (3, 3))[::2, ::2][field[::2, ::2]]
    pixels = pixels[np.argsort(pixels[:, 1])]
    vessels, disc = pixels[: len(pixels) // 25 + 1].mean(0), pixels[-len(pixels) // 100 :].mean(0)
    # Where vessels and texture stand out, so would lesions.
    gain = np.clip(vessels[1] / _USUAL_VESSELS, 0.85, 1.4)
    blood = -_tinted(np.clip(vessels / min(vessels[1], -1), 0, 1.6), 0.15, random)
    pale = np.clip(disc / max(disc[1], 1), 0.1, 1.4)
    white, yellow = (
        random.uniform((0.3, 1, 0.6), (0.8, 1, 1.4)),
        random.uniform((0.25, 1, 0), (1, 1, 0.7)),
    )
    white = gain * _tinted((pale + 2 * white) / 3, 0.15, random)
    return {
        "blood": gain * blood,
        "white": white,
        "cream": white * (1, 1, random.uniform(0.35, 1)),
        "yellow": gain * _tinted((pale + 3 * yellow) / 4, 0.15, random),
        "scar": gain * random.uniform((0.2, 1, 0.2), (1.3, 1, 1)),
        "shadow": -random.uniform((1.4, 1, 0.3), (2.2, 1, 0.8)),  # it dims red, the brightest, most
        "glare": random.uniform((0.7, 1, 1), (1.2, 1, 1.8)),
    }


def _scatter(
    places: np.ndarray, colours: dict[str, np.ndarray], density: float, random: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """What the lesions add to each pixel, and which one lies there."""
    change = np.zeros((_SIDE + 2 * _MARGIN, _SIDE + 2 * _MARGIN, 3), np.float32)
    truth = np.zeros(change.shape[:2], np.uint8)
    for kind in _KINDS:
        hubs = random.choice(places, 3)
        count = math.ceil(random.uniform(0, density * kind.most)) * (random.random() < kind.present)
        for _ in range(count):
            outline, contrast = kind.shape(random)
            centre = places[random.integers(len(places))]
            if random.random() < kind.gathered:
                centre = random.normal(hubs[random.integers(3)], 35).clip(0, _SIDE - 1).astype(int)
            top, left = centre + _MARGIN - len(outline) // 2
            window = np.s_[top : top + len(outline), left : left + len(outline)]
            if kind.lesion == Lesion.MICROANEURYSM and truth[window][outline].any():
                continue  # it would not be seen there
            change[window] += contrast[..., None] * _tinted(colours[kind.colour], 0.08, random)
            truth[window][outline] = kind.lesion
    inside = np.s_[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    return change[inside], truth[inside]


def _tinted(colour: np.ndarray, spread: float, random: Generator) -> np.ndarray:
    return (colour * random.lognormal(0, (spread, 0, spread))).astype(np.float32)
