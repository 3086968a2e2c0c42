"""How much damage a photograph has of its own, judged by how well its vessels show.

Most photographs have no rating, and some of those are poor. If they all counted as perfect, the
network would learn to tell added damage from real damage, and pass the real.
"""

import cv2
import numpy as np

_SIZE, _TILES = 256, 8
_USUAL = 0.2  # the logarithm of a good photograph's contrast
_RANGE = 2.2  # how far haze of the greatest strength lowers it


def own_damage(image: np.ndarray, field: np.ndarray) -> float:
    """From the contrast of dark lines, in all parts of the field alike."""
    green = cv2.resize(image[..., 1].astype(np.float32), (_SIZE,) * 2, interpolation=cv2.INTER_AREA)
    green *= 100 / max(image[field].mean(), 25) if field.any() else 0
    inside = cv2.erode(cv2.resize(field.astype(np.uint8), green.shape), np.ones((15, 15))) > 0
    responses = np.stack([cv2.filter2D(green, -1, _line(n * np.pi / 8)) for n in range(8)])
    responses *= 100 / (cv2.blur(green, (15, 15)) + 15)
    # A spot answers in crossing directions alike. Grain has as many bright lines as dark.
    dark, bright = (
        np.quantile(_tiles((np.maximum(a, b) - np.abs(np.minimum(a, b))).max(0) * inside), 0.95, 1)
        for a, b in (np.split(responses, 2), np.split(-responses, 2))
    )
    contrasts = np.maximum(dark - 0.7 * bright, 0)[_tiles(inside).mean(1) > 0.6]
    if not len(contrasts):
        return 1.0
    return float(np.clip((_USUAL - np.log(contrasts + 0.1).mean()) / _RANGE, 0, 1))


def _line(angle: float) -> np.ndarray:
    """A matched filter for a thin, dark line."""
    y, x = np.mgrid[-9:10, -9:10]
    turned = (x + 1j * y) * np.exp(1j * angle)
    across, along = turned.real / 0.9, turned.imag / 3.5
    window = np.exp(-(across**2 + along**2) / 2)
    kernel = (across**2 - np.average(across**2, weights=window)) * window
    return kernel / np.abs(kernel).sum()


def _tiles(plane: np.ndarray) -> np.ndarray:
    side = _SIZE // _TILES
    return plane.reshape(_TILES, side, _TILES, side).swapaxes(1, 2).reshape(_TILES**2, -1)
