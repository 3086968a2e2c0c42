"""ROC and precision-recall curves from counts, so that a resample needs no new sort."""

from typing import NamedTuple, Self

import numpy as np


class Counts(NamedTuple):
    """How many negatives and positives have each score, from the lowest score up."""

    negatives: np.ndarray
    positives: np.ndarray

    @classmethod
    def of(cls, truth: np.ndarray, scores: np.ndarray) -> Self:
        """From 0 or 1 and a score for each case."""
        return cls.by_rank(truth, np.unique(scores, return_inverse=True)[1], np.ones(len(truth)))

    @classmethod
    def by_rank(cls, truth: np.ndarray, ranks: np.ndarray, weights: np.ndarray) -> Self:
        """From each score's rank, with a weight for each case."""
        return cls(np.bincount(ranks, weights * (1 - truth)), np.bincount(ranks, weights * truth))

    @property
    def is_defined(self) -> bool:
        """Whether there are both negatives and positives."""
        return bool(self.negatives.any() and self.positives.any())

    def roc(self) -> tuple[np.ndarray, np.ndarray]:
        """1 − specificity and sensitivity, as the cut-off falls."""
        false, true = (np.append(0, np.cumsum(counts[::-1])) for counts in self)
        return false / false[-1], true / true[-1]

    def precision_recall(self) -> tuple[np.ndarray, np.ndarray]:
        """Recall and precision at each score that occurs, as the cut-off falls."""
        occurs = (self.negatives + self.positives)[::-1] > 0
        false, true = (np.cumsum(counts[::-1])[occurs] for counts in self)
        return true / true[-1], true / (true + false)

    def auc(self) -> float:
        """The area under the ROC curve."""
        return float(np.trapezoid(*self.roc()[::-1])) if self.is_defined else np.nan

    def average_precision(self) -> float:
        """The area under the precision-recall curve, as scikit-learn sums it."""
        if not self.is_defined:
            return np.nan
        recall, precision = self.precision_recall()
        return float(np.diff(recall, prepend=0) @ precision)

    def specificity_at(self, sensitivity: float) -> float:
        """At the highest cut-off that reaches `sensitivity`."""
        if not self.is_defined:
            return np.nan
        false_rate, true_rate = self.roc()
        return float(1 - false_rate[np.searchsorted(true_rate, sensitivity - 1e-9)])
