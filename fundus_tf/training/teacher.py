"""Self-training: a model's surest findings in real eyes become pixel labels for its successor."""

import functools

import cv2
import numpy as np
from numpy.random import Generator

from fundus_tf.datasets.sampling import Split
from fundus_tf.labels.labels import UNKNOWN
from fundus_tf.models.base import LesionModel
from fundus_tf.training.painting import TYPED_MAPS, Lesion
from fundus_tf.utils.errors import InputError

# A finding is a region above _EDGE whose peak passes _SURE. Below _CLEAR is background.
_CLEAR, _EDGE = 0.05, 0.25
_SURE = {
    Lesion.MICROANEURYSM: 0.6,
    Lesion.HAEMORRHAGE: 0.6,
    Lesion.SOFT_EXUDATE: 0.6,
    Lesion.HARD_EXUDATE: 0.35,
}
# In a diseased eye, the model takes faint shades for these two. A real one is darker, or
# brighter, than its surroundings by at least so much green, and its edge by a third of that.
_CONTRASTS = {Lesion.HAEMORRHAGE: -25, Lesion.SOFT_EXUDATE: 32}


class Teacher:
    """Labels a split's pixels with a model that no longer trains. Threads may share it."""

    def __init__(self, model: LesionModel, split: Split) -> None:
        if len(model.settings.keywords) < len(Lesion) - 1:
            raise InputError("Only a model with a map for each type of lesion can teach itself.")
        self.model, self.split = model, split
        self._stored = functools.cache(self._labelled)

    def lesions(self, photograph: int) -> np.ndarray:
        """Each pixel's `Lesion`, or UNKNOWN where the model is in doubt."""
        return cv2.imdecode(self._stored(photograph), cv2.IMREAD_UNCHANGED).view(np.int8)

    def _labelled(self, photograph: int) -> np.ndarray:
        """As a PNG file of a few kilobytes."""
        image = self.split.entries[photograph].image()
        views = np.stack([image, image[::-1, ::-1]]).astype(np.float32)
        upright, turned = self.model.traced("lesion_maps")(views).numpy()[..., TYPED_MAPS]
        lesions = sure_lesions((upright + turned[::-1, ::-1]) / 2, image)
        return cv2.imencode(".png", lesions.view(np.uint8))[1]


def sure_lesions(maps: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Pixel labels from a prepared image and its maps, which are in the order of `Lesion`."""
    foreground, kinds = maps[..., 1:].sum(-1), maps[..., 1:].argmax(-1) + 1
    green = np.ascontiguousarray(image[..., 1])
    contrast = green.astype(np.float32) - cv2.medianBlur(green, len(green) // 11 | 1)
    lesions = np.where(foreground < _CLEAR, Lesion.NONE, UNKNOWN).astype(np.int8)
    for kind, least in _SURE.items():
        area = (foreground > _EDGE) & (kinds == kind)
        finding = cv2.connectedComponents(area.astype(np.uint8))[1][area]  # of each pixel
        labels = np.where(np.bincount(finding, foreground[area] > least)[finding], kind, UNKNOWN)
        if kind in _CONTRASTS:
            depth = contrast[area] / _CONTRASTS[kind]
            is_faint = np.bincount(finding, depth - 1)[finding] < 0
            labels[is_faint | (depth < 1 / 3)] = Lesion.NONE
        lesions[area] = labels
    return lesions


def patchwork(
    healthy: np.ndarray, diseased: np.ndarray, lesions: np.ndarray, random: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A healthy eye with parts of a diseased one, and its pixel labels.

    From whole eyes, a model learns to mark freely in those that look ill, and little in others.
    Here, what one part shows says nothing about the next.
    """
    bumps = random.standard_normal((5, 5), np.float32)
    bumps = cv2.resize(bumps, lesions.shape, interpolation=cv2.INTER_CUBIC)
    taken = bumps > np.quantile(bumps[::4, ::4], random.uniform(0.25, 0.85))
    share = cv2.GaussianBlur(taken.astype(np.float32), (0, 0), len(lesions) / 150)
    faded = np.where((share > 0.1) & (lesions != Lesion.NONE), UNKNOWN, Lesion.NONE)
    image = cv2.blendLinear(diseased, healthy, share, 1 - share)
    return image, np.where(share > 0.8, lesions, faded).astype(np.int8)
