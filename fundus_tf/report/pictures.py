"""The pictures on a card, as data URIs."""

import base64

import cv2
import numpy as np

from fundus_tf.images.field import resample
from fundus_tf.models.settings import Settings

_VIEW = (128, 800)  # the least and most pixels across
_CLOSE_UP = 192
_CLOSE_UP_SHARE = 0.14  # of the field's diameter
_LIGHTNESS = 70  # L* of a certain lesion. At 100, sRGB has only white.
_CHROMA = 70


def chromaticities(settings: Settings) -> np.ndarray:
    """(a*, b*) of each foreground map: the model's own, or else hues evenly spaced."""
    angles = 2.4 + 2 * np.pi * np.arange(len(settings.keywords)) / len(settings.keywords)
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


def field_view(pixels: np.ndarray, crop: np.ndarray) -> np.ndarray:
    """The photograph in the frame of the maps."""
    side = int(np.clip((crop[2] - crop[0]) * pixels.shape[1], *_VIEW))
    return cv2.convertScaleAbs(resample(pixels, crop, (side, side)).numpy())


def close_up(view: np.ndarray, position: np.ndarray) -> np.ndarray:
    """The part of `view` around (x, y), given in fractions of it, enlarged."""
    zoom = _CLOSE_UP / (_CLOSE_UP_SHARE * len(view))
    x, y = (_CLOSE_UP - 1) / 2 - zoom * (position * len(view) - 0.5)
    shift = np.array([[zoom, 0, x], [0, zoom, y]])
    return cv2.warpAffine(view, shift, (_CLOSE_UP, _CLOSE_UP), flags=cv2.INTER_CUBIC)


def jpeg_uri(rgb: np.ndarray) -> str:
    """A picture that a page can hold."""
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return _uri("jpeg", cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 88])[1])


def mask_uri(probability: np.ndarray) -> str:
    """A grey picture that the page uses as a mask over the map's colour."""
    return _uri("png", cv2.imencode(".png", cv2.convertScaleAbs(probability, alpha=255) & 0xF8)[1])


def _uri(kind: str, encoded: np.ndarray) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(encoded.tobytes()).decode()}"
