"""Areas under the ROC curve with their intervals, alone and as paired differences."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fundus_tf.datasets.eyes import EyeScores
from fundus_tf.metrics.curves import Counts
from fundus_tf.metrics.image_level import with_intervals


def aucs(scores: EyeScores, columns: Sequence[str]) -> dict[str, Any]:
    """A column per label; one more column holds their mean."""
    measure = _measure(scores)
    return with_intervals(lambda w: dict(zip(columns, measure(w), strict=False)), scores.patients)


def auc_gains(first: EyeScores, second: EyeScores, columns: Sequence[str]) -> dict[str, Any]:
    """As `aucs`, for the first minus the second on the same resampled patients."""
    a, b = _measure(first), _measure(second)
    return with_intervals(lambda w: dict(zip(columns, a(w) - b(w), strict=False)), first.patients)


def roc_counts(scores: EyeScores, titles: Sequence[str]) -> dict[str, Counts]:
    pairs = zip(titles, scores.truth.T, scores.probabilities.T, strict=True)
    return {title: Counts.of(truth, found) for title, truth, found in pairs}


def _measure(scores: EyeScores) -> Callable[[np.ndarray], np.ndarray]:
    ranks = [np.unique(found, return_inverse=True)[1] for found in scores.probabilities.T]

    def areas(weights: np.ndarray) -> np.ndarray:
        pairs = zip(scores.truth.T, ranks, strict=True)
        found = [Counts.by_rank(truth, rank, weights).auc() for truth, rank in pairs]
        return np.append(found, np.mean(found))

    return areas
