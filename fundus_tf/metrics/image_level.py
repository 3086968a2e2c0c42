"""How well eyes are labelled and graded (ExplAIn §4.6.1 and §5), with bootstrap intervals."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import betaincinv
from sklearn.metrics import confusion_matrix

from fundus_tf.labels.labels import UNKNOWN
from fundus_tf.labels.thresholds import reached
from fundus_tf.metrics.calibration import calibration_error
from fundus_tf.metrics.curves import Counts
from fundus_tf.metrics.cutoffs import quadratic_kappa

SENSITIVITIES = (0.9, 0.95, 1.0)
_RESAMPLES = 1000


def mean_auc(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """Over the labels that some eyes have and others lack; NaN if there is none."""
    columns = zip(truth.T, probabilities.T, truth.T != UNKNOWN, strict=True)
    areas = [Counts.of(t[known], p[known]).auc() for t, p, known in columns]
    return np.nan if np.isnan(areas).all() else float(np.nanmean(areas))


def cross_entropy(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """The mean over the known targets."""
    likelihood = np.where(truth == 1, probabilities, 1 - probabilities)[truth != UNKNOWN]
    return float(-np.log(np.maximum(likelihood, 1e-7)).mean())


def label_metrics(
    truth: np.ndarray, probabilities: np.ndarray, cutoff: float, patients: np.ndarray
) -> dict[str, Any]:
    """For one label."""
    ranks = np.unique(probabilities, return_inverse=True)[1]
    right = reached(probabilities, [cutoff]) == truth

    def measure(weights: np.ndarray) -> dict[str, float]:
        counts = Counts.by_rank(truth, ranks, weights)
        return {
            "auc": counts.auc(),
            **_rates(right, truth, weights),
            "calibration_error": calibration_error(truth, probabilities, weights),
            **{
                f"specificity_at_{sensitivity:.0%}_sensitivity": counts.specificity_at(sensitivity)
                for sensitivity in SENSITIVITIES
            },
        }

    return {"positives": int(truth.sum()), "cutoff": cutoff, **with_intervals(measure, patients)}


def grade_metrics(
    true_grades: np.ndarray, grades: np.ndarray, highest: int, patients: np.ndarray
) -> dict[str, Any]:
    """For a scale from 0 to `highest`."""

    def measure(weights: np.ndarray) -> dict[str, float]:
        return {
            "accuracy": _share(true_grades == grades, weights),
            "kappa": float(quadratic_kappa(true_grades, grades, weights)),
        }

    confusion = confusion_matrix(true_grades, grades, labels=range(highest + 1))
    return {**with_intervals(measure, patients), "confusion": confusion.tolist()}


def referral_metrics(
    truth: np.ndarray, referred: np.ndarray, patients: np.ndarray
) -> dict[str, Any]:
    """Sensitivity and specificity."""
    return with_intervals(lambda weights: _rates(referred == truth, truth, weights), patients)


def referral_change(
    truth: np.ndarray, before: np.ndarray, after: np.ndarray, patients: np.ndarray
) -> dict[str, Any]:
    """Two sets of referrals of the same eyes, and the paired change from one to the other."""

    def change(weights: np.ndarray) -> dict[str, float]:
        old, new = (_rates(referred == truth, truth, weights) for referred in (before, after))
        return {name: new[name] - old[name] for name in new}

    caught, referable = int((after * truth).sum()), int(truth.sum())
    return {
        "before": referral_metrics(truth, before, patients),
        "after": referral_metrics(truth, after, patients),
        "change": with_intervals(change, patients),
        # Clopper and Pearson's bound, which also holds for a cut-off that these eyes chose.
        "least_sensitivity": float(betaincinv(caught, referable - caught + 1, 0.025)),
    }


def with_intervals(
    measure: Callable[[np.ndarray], dict[str, float]],
    groups: np.ndarray,
    resamples: int = _RESAMPLES,
) -> dict[str, Any]:
    """Each figure with its 95% percentile interval. `measure` takes a weight per row.

    Whole groups are resampled, since a patient's two eyes are not independent.
    """
    members = np.unique(groups, return_inverse=True)[1]
    count, random = members.max() + 1, np.random.default_rng(0)
    draws = [
        measure(np.bincount(random.integers(count, size=count), minlength=count)[members])
        for _ in range(resamples)
    ]
    results: dict[str, Any] = {}
    for name, value in measure(np.ones(len(members))).items():
        spread = [draw[name] for draw in draws if not np.isnan(draw[name])]
        if np.isnan(value) or not spread:
            results[name] = None
        else:
            low, high = np.percentile(spread, [2.5, 97.5])
            results[name] = {"value": float(value), "low": float(low), "high": float(high)}
    return results


def _rates(right: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    return {
        "sensitivity": _share(right, weights * truth),
        "specificity": _share(right, weights * (1 - truth)),
    }


def _share(flags: np.ndarray, weights: np.ndarray) -> float:
    return float(np.average(flags, weights=weights)) if weights.sum() else np.nan
