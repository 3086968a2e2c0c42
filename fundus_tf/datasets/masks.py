"""Experts' masks on a model's grid, for evaluation only."""

from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np

from fundus_tf.images.decode import Photograph
from fundus_tf.images.field import resample
from fundus_tf.utils.errors import InputError


def masks_on_grid(
    files: Mapping[str, Path | None],
    photograph: Photograph,
    crop: np.ndarray,
    size: int,
    least: float = 0.25,
) -> dict[str, np.ndarray]:
    """The pixels of the model's input that each mask file covers by more than the share `least`."""
    return {lesion: _on_grid(path, photograph, crop, size, least) for lesion, path in files.items()}


def _on_grid(
    path: Path | None, photograph: Photograph, crop: np.ndarray, size: int, least: float
) -> np.ndarray:
    grid = (size, size)
    if path is None:
        return np.zeros(grid, bool)
    mask = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE)
    if mask is None or mask.shape[::-1] != photograph.size:
        raise InputError(f"{path} is damaged, or its size is not that of its photograph.")
    marked = cv2.compare(mask, 0, cv2.CMP_GT)
    small = cv2.resize(marked, photograph.pixels.shape[1::-1], interpolation=cv2.INTER_AREA)
    return resample(small[..., None], crop, grid, "box").numpy()[..., 0] > 255 * least
