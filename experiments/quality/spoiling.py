"""What cameras do to a photograph: harmless changes, and damage of a known strength.

A photograph here is a square of floats from 0 to 255 that its field of view fills. Damage runs
from 0 to 1, where nothing is left. At 0.5, small lesions can no longer be told.
"""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

Spoiler = Callable[[np.ndarray, float, Generator], np.ndarray]


def blur(image: np.ndarray, damage: float, random: Generator) -> np.ndarray:
    """Out of focus, or shaken. At 0.5, σ is a 200th of the field."""
    sigma = max(len(image) / 373 * (8**damage - 1), 0.3)
    kind = random.integers(3)
    if kind == 0:
        return cv2.GaussianBlur(image, (0, 0), sigma)
    y, x = np.ogrid[(span := slice(-int(4 * sigma) - 1, int(4 * sigma) + 2)), span]
    turned, long = (x + 1j * y) * np.exp(1j * random.uniform(0, np.pi)), (1, 1.8)[kind - 1]
    disc = np.clip(2 * sigma + 0.5 - np.hypot(turned.real / long, turned.imag * long), 0, 1)
    return cv2.filter2D(image, -1, np.float32(disc / disc.sum()))


def haze(image: np.ndarray, damage: float, random: Generator) -> np.ndarray:
    """A cataract or a misted lens. At 0.5, a third of the contrast is left."""
    own = image[_MIDDLE].mean((0, 1))
    grey = own.max() * random.uniform(0.6, 1.3) * random.uniform(0.75, 1.05, 3)
    veil = own + random.random() * (grey - own)
    if random.random() < 0.5:  # scattered light keeps the eye's own shading
        veil = veil / np.maximum(own, 1) * _resized(_resized(image, 6), len(image))
    clear = 0.11 ** (damage * (1 + random.uniform(0, 0.2) * smooth_noise(random, 4, len(image))))
    return _blend(image, veil, 1 - clear)


def darkness(image: np.ndarray, damage: float, random: Generator) -> np.ndarray:
    """Too little light. At 0.5, the brightest channel has a mean of 20."""
    level = image[_MIDDLE].mean((0, 1)).max()
    return image * min(140 * 0.02**damage / max(level, 1), 1) + random.uniform(0, 4 * damage)


def overexposure(image: np.ndarray, damage: float, random: Generator) -> np.ndarray:
    """Too much light. At 0.5, more than half of the green is burnt out."""
    own = np.maximum(image[_MIDDLE].mean((0, 1)), 10)
    green = own[1] + (275 - own[1]) * 2 * damage
    gains = (green / own[1]) * (own[1] / own) ** (random.random() * np.array([0, 0, 1]))
    return np.minimum(image * np.float32(gains), 255)


def shadow(image: np.ndarray, damage: float, random: Generator) -> np.ndarray:
    """A small pupil or an eyelid hides that share of the field."""
    fog = random.uniform(0, 20) * random.uniform(0.6, 1, 3)
    return _blend(image, fog, _cover(random, len(image), damage) * random.uniform(0.88, 1))


def glare(image: np.ndarray, damage: float, random: Generator) -> np.ndarray:
    """A reflection hides that share of the field."""
    light = random.uniform(130, 280) * random.uniform(0.7, 1, 3)
    return _blend(image, light, _cover(random, len(image), damage) * random.uniform(0.88, 1))


def lashes(image: np.ndarray, damage: float, random: Generator) -> np.ndarray:
    """Streaks from above or below hide that share of the field."""
    side = len(image)
    streaks = random.standard_normal((3, random.integers(12, 60)), np.float32)
    streaks = cv2.resize(streaks, (side, side), interpolation=cv2.INTER_CUBIC)
    height = np.linspace(0, 1, side, dtype=np.float32)[:: random.choice([-1, 1]), None]
    cover = np.clip(0.5 + 4 * (damage - height) + 0.15 * streaks, 0, 0.95) * min(4 * damage, 1)
    colour = (image[_MIDDLE].mean((0, 1)) + random.uniform(0, 120)) * random.uniform(0.1, 0.8)
    return _blend(image, colour * (1 + random.uniform(0.02, 0.12) * streaks[..., None]), cover)


def off_centre(image: np.ndarray, damage: float, random: Generator) -> np.ndarray:
    """The eye looks away: at 0.5 and beyond, neither its macula nor its optic disc shows."""
    away = min(2 * damage, 1) * random.uniform(0.27, 0.32)
    direction = np.exp(1j * (random.choice([-1, 1]) * np.pi / 2 + random.uniform(-0.5, 0.5)))
    centre = len(image) * (0.5 + away * np.array([direction.real, direction.imag]))
    side = int(len(image) * (0.98 - 2 * away))
    return _resized(cv2.getRectSubPix(image, (side, side), centre.tolist()), len(image))


SPOILERS: tuple[Spoiler, ...] = (
    *(off_centre, blur, haze, lashes, shadow, glare, overexposure, darkness),  # as light meets them
)


def recoloured(image: np.ndarray, random: Generator) -> np.ndarray:
    """Another camera's colours and lighting, from yellow-green to grey-blue."""
    own = np.maximum(image[_MIDDLE].mean((0, 1)), 2)
    green, blue = random.uniform(0.35, 1.05), np.clip(random.uniform(-0.2, 1.1), 0.01, None)
    wanted = own[0] * np.array([1, green, green * blue])
    gains = np.minimum(own + min(random.uniform(0, 1.5), 1) * (wanted - own), 2.5 * own) / own
    gains *= np.clip(random.uniform(60, 200) / (own * gains).max(), 0.6, 1.5)
    saturation = random.uniform(0.6, 1.2)
    mixing = (saturation * np.eye(3) + (1 - saturation) / 3) if blue > 0.5 else np.eye(3)
    light = 1 + random.uniform(0, 0.12) * smooth_noise(random, random.integers(2, 16), len(image))
    if random.random() < 0.3:  # as a camera's own enhancement
        image = image + random.uniform(0, 1.2) * (image - _resized(_resized(image, 24), len(image)))
    return cv2.transform(image, mixing * gains) * light[..., None]


def recorded(image: np.ndarray, field: np.ndarray, random: Generator) -> np.ndarray:
    """As a file would hold it: framed, perhaps grainy, reduced or compressed. It gives bytes."""
    side = len(image)
    if random.random() < 0.6:
        grain = random.standard_normal((side, side, 1), np.float32)
        image = image + grain * np.float32(random.uniform(0, 1.5) ** 2)
    pixels = cv2.convertScaleAbs(np.maximum(image, 0)) * field[..., None]
    form, angle = random.random(), random.uniform(0.55, 0.8)
    if form < 0.15:  # no edge in view
        margins = 1 - random.uniform(0.75, 0.96) * np.array([np.sin(angle), np.cos(angle)])
    elif form < 0.5:  # a sensor that is smaller than the field
        margins = random.uniform(0, (0.3, 0.12))
    else:
        margins = np.zeros(2)
    top, left = (side * margins / 2).astype(int)
    pixels = pixels[top : side - top, left : side - left]
    if random.random() < 0.2:
        scale = random.uniform(190, side) / side
        pixels = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    if random.random() < 0.5:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(45, 95))]
        pixels = cv2.imdecode(cv2.imencode(".jpg", pixels, quality)[1], cv2.IMREAD_COLOR)
    return pixels


def smooth_noise(random: Generator, cells: int | np.integer, side: int) -> np.ndarray:
    """With a standard deviation of about 1, and so many bumps along a side."""
    coarse = random.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


_MIDDLE = np.s_[80:-80:8, 80:-80:8]


def _cover(random: Generator, side: int, share: float) -> np.ndarray:
    """A soft-edged region over that share of the field."""
    y, x = np.ogrid[-1:1:32j, -1:1:32j]  # type: ignore[misc]
    at = random.normal(0, 0.7, 2)
    depth = random.choice([-1, 1]) * np.hypot(x - at[0], y - at[1])
    depth += 0.1 * smooth_noise(random, 4, 32)
    edge = np.quantile(depth[np.hypot(x, y) < 1], min(share, 1))
    cover = np.clip(0.7 + (edge - depth) / random.uniform(0.25, 0.8), 0, 1) * min(5 * share, 1)
    return _resized(cover * cover * (3 - 2 * cover), side)


def _blend(image: np.ndarray, other: np.ndarray, share: np.ndarray) -> np.ndarray:
    return image + (other.astype(np.float32) - image) * share.astype(np.float32)[..., None]


def _resized(image: np.ndarray, side: int) -> np.ndarray:
    method = cv2.INTER_AREA if side < len(image) else cv2.INTER_CUBIC
    return cv2.resize(image, (side, side), interpolation=method)
