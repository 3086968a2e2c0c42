"""The pictures on a card, as data URIs."""

import base64

import cv2
import numpy as np

from fundus_tf.models.settings import Settings

_VIEW = (128, 1800)  # the least and most pixels across
_CLOSE_UP = 192
_CLOSE_UP_SHARE = 0.1  # of the field's diameter
_LIGHTNESS = 70  # L* of a certain lesion. At 100, sRGB has only white.
_CHROMA = 70
_FIRST_HUE = 1.4  # amber. Green would read as healthy.


def chromaticities(settings: Settings) -> np.ndarray:
    """(a*, b*) of each foreground map: the model's own, or else hues evenly spaced."""
    angles = _FIRST_HUE + 2 * np.pi * np.arange(len(settings.keywords)) / len(settings.keywords)
    directions = np.array(settings.colours or np.stack([np.cos(angles), np.sin(angles)], 1))
    # At full chroma, since a map near the middle of the embedding would be grey.
    lengths = np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-9)
    return (_CHROMA * directions / lengths).astype(np.float32)


def palette(settings: Settings) -> np.ndarray:
    """Each foreground map's colour in RGB."""
    return colour_code(np.eye(len(settings.keywords) + 1, dtype=np.float32)[None, 1:], settings)[0]


def colour_code(maps: np.ndarray, settings: Settings) -> np.ndarray:
    """All maps in one RGB picture (ExplAIn §4.7.2): L* is 1 − P₁, and the hue tells which map.

    Mixing by Pₘ is mixing by Eq. 11's vector, with the chroma fading along with the lightness.
    """
    lab = np.dstack([_LIGHTNESS * (1 - maps[..., 0]), maps[..., 1:] @ chromaticities(settings)])
    return cv2.convertScaleAbs(cv2.cvtColor(lab, cv2.COLOR_Lab2RGB), alpha=255)


def mixed(maps: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """As `colour_code`, with an RGB colour given for each foreground map."""
    return cv2.convertScaleAbs(np.ascontiguousarray(maps[..., 1:]) @ colours.astype(np.float32))


def field_view(pixels: np.ndarray, crop: np.ndarray) -> np.ndarray:
    """The photograph in the frame of the maps."""
    side = int(np.clip((crop[2] - crop[0]) * pixels.shape[1], *_VIEW))
    start, end = crop.reshape(2, 2).astype(float) * pixels.shape[1::-1]
    zoom = side / (end - start)
    shift = np.column_stack([np.diag(zoom), zoom * (0.5 - start) - 0.5])
    return cv2.warpAffine(pixels, shift, (side, side))


def close_up(view: np.ndarray, position: np.ndarray) -> np.ndarray:
    """The part of `view` around (x, y), given in fractions of it, enlarged."""
    zoom = _CLOSE_UP / (_CLOSE_UP_SHARE * len(view))
    x, y = (_CLOSE_UP - 1) / 2 - zoom * (position * len(view) - 0.5)
    shift = np.array([[zoom, 0, x], [0, zoom, y]])
    return cv2.warpAffine(view, shift, (_CLOSE_UP, _CLOSE_UP), flags=cv2.INTER_CUBIC)


def jpeg_uri(rgb: np.ndarray) -> str:
    """A picture that a page can hold."""
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    encoded = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 88])[1]
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.tobytes()).decode()}"
