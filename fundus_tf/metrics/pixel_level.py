"""How well the maps match experts' masks: the two protocols of ExplAIn §4.7.1."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fundus_tf.metrics.curves import Counts
from fundus_tf.metrics.image_level import with_intervals

COMBINED = "all lesions"
MARKED = 0.5  # the probability from which a pixel counts as marked
_BINS, _LOGIT_RANGE = 1024, 16.0  # scores are counted in bins, which replaces sorting them

# By lesion type: [negative or positive, map, bin]. Map 0 is the foreground, 1 − P₁.
Histograms = dict[str, np.ndarray]


def marked_pixels(maps: np.ndarray) -> np.ndarray:
    """Where maps, `[..., M]`, show a lesion of any kind."""
    return 1 - maps[..., 0] >= MARKED


def histograms(maps: np.ndarray, masks: Mapping[str, np.ndarray]) -> Histograms:
    """One photograph's scores, counted inside and outside each mask."""
    channels = maps.shape[-1]
    scores = np.clip(maps.reshape(-1, channels), 1e-7, 1 - 1e-7)
    logits = np.log(scores / (1 - scores))
    logits[:, 0] *= -1
    bins = np.clip((logits / _LOGIT_RANGE + 1) * _BINS / 2, 0, _BINS - 1).astype(np.int32)
    bins += _BINS * np.arange(channels, dtype=np.int32)

    def count(chosen: np.ndarray) -> np.ndarray:
        counts = np.bincount(chosen.ravel(), minlength=channels * _BINS)
        return counts.reshape(channels, _BINS).astype(np.int32)

    everything = count(bins)
    masks = {COMBINED: np.any(list(masks.values()), axis=0), **masks}
    positives = {lesion: count(bins[mask.ravel()]) for lesion, mask in masks.items()}
    return {lesion: np.stack([everything - found, found]) for lesion, found in positives.items()}


def pixel_metrics(
    photographs: Sequence[Histograms], keywords: Sequence[str]
) -> tuple[dict[str, Any], dict[str, Counts]]:
    """Figures and curves by lesion type. Each type is scored with the map whose AUC is highest."""
    metrics, curves = {}, {}
    for lesion in photographs[0]:
        stacked = np.stack([photograph[lesion] for photograph in photographs])
        pooled = [Counts(*counts) for counts in stacked.sum(0, np.int64).swapaxes(0, 1)]
        if not pooled[0].is_defined:
            continue
        best = 0 if lesion == COMBINED else 1 + int(np.argmax([c.auc() for c in pooled[1:]]))
        curves[lesion] = pooled[best]
        metrics[lesion] = {
            "map": ("all maps", *keywords)[best],
            **_scored(stacked[:, :, best].astype(float)),
            "chance_ap": float(pooled[0].positives.sum() / np.sum(pooled[0])),
            "ap_of_each_map": [counts.average_precision() for counts in pooled[1:]],
        }
    return metrics, curves


def _scored(counts: np.ndarray) -> dict[str, Any]:
    def measure(weights: np.ndarray) -> dict[str, float]:
        pooled = Counts(*np.tensordot(weights, counts, 1))
        return {"ap": pooled.average_precision(), "auc": pooled.auc()}

    return with_intervals(measure, np.arange(len(counts)))
