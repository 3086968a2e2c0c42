"""Random shapes that look like lesions, in pixels of a field 448 px wide (about 30 µm each)."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator


class Spot(NamedTuple):
    """One shape."""

    outline: np.ndarray  # the pixels that belong to it, in a square with an odd side
    contrast: np.ndarray  # how far it moves the green channel of a prepared image


def microaneurysm(random: Generator) -> Spot:
    """A dot."""
    distance = _ellipse(random, random.uniform(1.2, 2.1), stretch=1.3)
    return Spot(distance < 1, np.exp(-1.3 * distance**2) * _log_uniform(random, 22, 90))


def haemorrhage(random: Generator) -> Spot:
    """Mostly dots and blots, some flames, and now and then a pool."""
    radius = 2.5 * random.uniform(0.008, 1) ** -0.55
    distance = _ellipse(random, radius, stretch=1.5 if radius < 3.5 else 4)
    lobes = _noise(random, distance, max(radius * random.uniform(0.2, 0.5), 1))
    depth = 1 - distance + random.uniform(0.08, 0.3) * lobes
    depth += random.uniform(0, 0.12) * _noise(random, distance, 1.2)
    outline = (depth > 0) & (distance < _REACH)
    body = np.clip(random.uniform(0.2, 0.8) + random.uniform(1, 1.5) * depth, 0, 1) * outline
    body *= 1 + random.uniform(0.05, 0.3) * _noise(random, distance, random.uniform(1, 2.5))
    softness = random.uniform(0.6, 1) + min(radius, 12) * random.uniform(0, 0.12)
    return Spot(outline, _blur(body, softness) * _log_uniform(random, 24, 100) * (1 + radius / 30))


def soft_exudate(random: Generator) -> Spot:
    """A pale patch with a soft edge."""
    radius = _log_uniform(random, 4, 13)
    distance = _ellipse(random, radius, stretch=2)
    depth = 1 - distance + 0.18 * _noise(random, distance, radius / 3)
    body = (depth > 0) * np.clip(0.5 + depth, 0, 1) * (1 + 0.15 * _noise(random, distance, 1.5))
    softness = radius * random.uniform(0.12, 0.25)
    return Spot(depth > 0, _blur(body, softness) * _log_uniform(random, 45, 145))


def hard_exudate(random: Generator) -> Spot:
    """One fleck, or a cluster of them that may merge into a plaque."""
    if random.random() < 0.55:
        distance = _ellipse(random, _log_uniform(random, 1.1, 4), stretch=2)
        depth = 1 - distance + 0.2 * _noise(random, distance, 1)
        body = np.clip(0.4 + depth, 0, 1) * _log_uniform(random, 32, 200)
    else:
        distance = _ellipse(random, _log_uniform(random, 5, 42), stretch=3)
        grain = _log_uniform(random, 0.9, 2.2)
        depth = 0.8 * _noise(random, distance, grain) + 0.55 * _noise(random, distance, 3 * grain)
        solid = random.random() < 0.05
        depth += (3 if solid else random.uniform(-0.7, 1.4)) - 1.7 * distance**2
        body = np.clip(0.25 + random.uniform(0.3, 0.9) * depth, 0, 1.3)
        body *= _log_uniform(random, 48, 250)
    outline = (depth > 0) & (distance < _REACH)
    return Spot(outline, _blur(outline * body, random.uniform(0.5, 0.9)))


def laser_scars(random: Generator) -> Spot:
    """A loose grid of pale burns, of which old ones have dark pigment."""
    region = _ellipse(random, random.uniform(30, 54), stretch=2)
    radius = random.uniform(2.5, 6.5)
    spacing, burns = radius * random.uniform(2.4, 3.6), np.zeros_like(region)
    grid = np.mgrid[0 : len(region) : spacing, 0 : len(region) : spacing].reshape(2, -1).T
    for x, y in random.normal(grid, spacing / 5).clip(0, len(region) - 1).astype(int).tolist():
        if region[y, x] < 1 and random.random() < 0.85:
            cv2.circle(burns, (x, y), round(radius * random.uniform(0.7, 1.25)), 1.0, -1)
    depth = _blur(burns, radius / 3) + 0.08 * _noise(random, region, 1.5)
    outline = depth > 0.45
    pigment = (depth + 0.25 * _noise(random, region, 1.3) > random.uniform(0.7, 1.4)) & outline
    body = outline * random.uniform(0.3, 1) - pigment * random.uniform(1, 2.2)
    return Spot(outline, _blur(body, random.uniform(0.7, 1.6)) * _log_uniform(random, 25, 80))


def new_vessels(random: Generator) -> Spot:
    """A tangle of fine, winding vessels."""
    region = _ellipse(random, _log_uniform(random, 9, 26), stretch=2)
    inside = region + 0.15 * _noise(random, region, 4) < 1
    winding = np.abs(_noise(random, region, random.uniform(1.3, 2.4)))
    body = np.clip(1 - winding / random.uniform(0.4, 0.8), 0, 1) * inside
    return Spot(inside, _blur(body, random.uniform(0.5, 0.8)) * _log_uniform(random, 45, 110))


def preretinal_blood(random: Generator) -> Spot:
    """A dense pool, often with a level surface."""
    radius = _log_uniform(random, 16, 44)
    distance = _ellipse(random, radius, stretch=3)
    y, x = np.indices(distance.shape) - len(distance) // 2
    height = ((x + 1j * y) * np.exp(1j * random.uniform(0, 2 * np.pi))).real / radius
    outline = (distance + 0.1 * _noise(random, distance, radius / 3) < 1) & (
        height < random.uniform(-0.2, 0.6)
    )
    return Spot(outline, _blur(outline, random.uniform(1, 4)) * random.uniform(110, 240))


def fibrosis(random: Generator) -> Spot:
    """A white, streaky band."""
    distance = _ellipse(random, _log_uniform(random, 14, 26), stretch=8)
    depth = 1 - distance + 0.25 * _noise(random, distance, 7)
    outline = (depth > 0) & (distance < _REACH)
    body = outline * np.clip(0.5 + depth + 0.3 * _noise(random, distance, 2), 0, 1.3)
    return Spot(outline, _blur(body, random.uniform(1, 2.5)) * random.uniform(70, 180))


def speck(random: Generator) -> Spot:
    """No lesion: the round, even disc or ring that dust or a reflection in the lens leaves."""
    radius = _log_uniform(random, 2.5, 11)
    distance = _ellipse(random, radius, stretch=1.1)
    body = (distance < 1) - random.uniform(0, 1) * (random.random() < 0.4) * (distance < 0.55)
    softness = 0.5 + radius * random.uniform(0.03, 0.2)
    return Spot(distance < 1, _blur(body, softness) * _log_uniform(random, 12, 55))


_REACH = 1.6  # radii from its centre, beyond which no lesion has a pixel


def _ellipse(random: Generator, radius: float, stretch: float) -> np.ndarray:
    """Each pixel's distance from the centre, where 1 is the edge of a random ellipse."""
    half = int(_REACH * radius * stretch**0.5) + 4
    y, x = np.mgrid[-half : half + 1, -half : half + 1] + random.uniform(-0.5, 0.5, (2, 1, 1))
    turned = (x + 1j * y) * np.exp(1j * random.uniform(0, np.pi))
    long = random.uniform(1, stretch) ** 0.5
    return (np.hypot(turned.real / long, turned.imag * long) / radius).astype(np.float32)


def _noise(random: Generator, like: np.ndarray, scale: float) -> np.ndarray:
    """Smooth, with a standard deviation of 1."""
    smooth = _blur(random.standard_normal(like.shape, np.float32), scale)
    return smooth / smooth.std()


def _blur(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(values.astype(np.float32), (0, 0), sigma)


def _log_uniform(random: Generator, low: float, high: float) -> float:
    return low * (high / low) ** random.random()
