"""How well eyes are labelled and graded (ExplAIn §4.6.1 and §5), with bootstrap intervals."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.metrics import confusion_matrix

from fundus_tf.datasets.examples import Example, eyes, targets, worst_per_eye
from fundus_tf.evaluation.calibration import calibration_error
from fundus_tf.evaluation.curves import Counts
from fundus_tf.evaluation.cutoffs import quadratic_kappa, reached, to_grades

SENSITIVITIES = (0.9, 0.95, 1.0)
_RESAMPLES = 1000


class EyeScores(NamedTuple):
    """A row per eye, with each label's maximum over its photographs (ExplAIn §4.3)."""

    truth: np.ndarray
    probabilities: np.ndarray
    patients: np.ndarray

    @classmethod
    def of(cls, examples: Sequence[Example], found: np.ndarray, labels: Sequence[str]) -> Self:
        groups = eyes(examples)
        patients = np.array([examples[eye[0]].patient or f"#{eye[0]}" for eye in groups])
        truth = worst_per_eye(targets(examples, labels), groups)
        return cls(truth, worst_per_eye(found, groups), patients)


def mean_auc(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """Over the labels that some eyes have and others lack; NaN if there is none."""
    areas = [Counts.of(t, p).auc() for t, p in zip(truth.T, probabilities.T, strict=True)]
    return np.nan if np.isnan(areas).all() else float(np.nanmean(areas))


def cross_entropy(truth: np.ndarray, probabilities: np.ndarray) -> float:
    likelihood = np.where(truth == 1, probabilities, 1 - probabilities)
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
    truth: np.ndarray, probabilities: np.ndarray, cutoffs: Sequence[float], patients: np.ndarray
) -> dict[str, Any]:
    """For labels that form a scale."""
    true_grades, grades = truth.sum(1).astype(int), to_grades(probabilities, cutoffs).numpy()

    def measure(weights: np.ndarray) -> dict[str, float]:
        return {
            "accuracy": _share(true_grades == grades, weights),
            "kappa": float(quadratic_kappa(true_grades, grades, weights)),
        }

    confusion = confusion_matrix(true_grades, grades, labels=range(len(cutoffs) + 1))
    return {**with_intervals(measure, patients), "confusion": confusion.tolist()}


def referral_metrics(
    truth: np.ndarray, referred: np.ndarray, patients: np.ndarray
) -> dict[str, Any]:
    return with_intervals(lambda weights: _rates(referred == truth, truth, weights), patients)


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
