"""The map that needs no training: how far the green channel differs from its surroundings."""

import numpy as np

from fundus_tf.images.prepare import PLAIN_RETINA


def contrast_maps(image: np.ndarray) -> np.ndarray:
    """For a prepared image, whose background is already subtracted."""
    contrast = np.abs(image[..., 1] - np.float32(PLAIN_RETINA)) / PLAIN_RETINA
    return np.dstack([1 - contrast, contrast])
