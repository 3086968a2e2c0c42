"""Choosing cut-offs: for the best grades (ExplAIn §4.6.1), and for screening."""

import numpy as np
from scipy.special import expit, logit

from fundus_tf.labels.thresholds import reached, to_grades

REFERRAL_SENSITIVITY = 0.9
_ENOUGH_EYES = 30  # referable ones, for a source to have a say of its own
_ROUNDING = 1e-4  # of a logit: more than another processor or engine moves it
_CANDIDATES = 200  # per label


def quadratic_kappa(
    truth: np.ndarray, grades: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Cohen's κ with quadratic weights, over the last axis; NaN if both give one same grade."""

    def mean(values: np.ndarray) -> np.ndarray:
        return np.average(values, axis=-1, weights=weights)

    by_chance = mean(truth**2) + mean(grades**2) - 2 * mean(truth) * mean(grades)
    return 1 - mean((truth - grades) ** 2) / np.where(by_chance > 1e-12, by_chance, np.nan)


def best_cutoffs(
    truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None = None
) -> list[float]:
    """For the labels of one scale: maximise κ one cut-off at a time, until none moves."""
    labels = truth.shape[1]
    cutoffs, true_grades = [0.5] * labels, truth.sum(1)
    # Where no eye has a label, or all do, any cut-off that ignores the label would seem best.
    tunable = [n for n in range(labels) if 0 < truth[:, n].sum() < len(truth)]
    best, improved = -np.inf, True
    while improved:
        improved = False
        for n in tunable:
            without = to_grades(probabilities, [*cutoffs[:n], np.inf, *cutoffs[n + 1 :]]).numpy()
            candidates = _candidates(probabilities[:, n])
            grades = np.maximum(
                without, (n + 1) * reached(probabilities[:, n], candidates[:, None])
            )
            kappas = quadratic_kappa(true_grades, grades, weights)
            if kappas.max() > best + 1e-9:
                cutoffs[n], best, improved = float(candidates[kappas.argmax()]), kappas.max(), True
    return cutoffs


def referral_cutoff(
    truth: np.ndarray, found: np.ndarray, sources: np.ndarray, sensitivity: float
) -> float | None:
    """The highest cut-off that reaches the sensitivity; None if no eye is referable.

    It must do so in each larger source too, or an easy one would hide the misses in another.
    """
    if not (referable := truth == 1).any():
        return None
    groups = [found[referable & (sources == source)] for source in np.unique(sources)]
    last = min(
        np.sort(group)[min(int((1 - sensitivity) * len(group) + 1e-9), len(group) - 1)]
        for group in (found[referable], *(group for group in groups if len(group) >= _ENOUGH_EYES))
    )
    # Well below that eye, so that rounding can't lose it, even where many eyes all but tie with it.
    halfway = float(last + found[found < last].max(initial=0)) / 2
    return min(halfway, float(expit(logit(min(float(last), 1 - 1e-6)) - _ROUNDING)))


def _candidates(probabilities: np.ndarray) -> np.ndarray:
    """One value in each gap between probabilities, nearest to 0.5 first so that ties go there."""
    values = np.unique([0, *probabilities, 1])
    gaps = (values[1:] + values[:-1]) / 2
    if len(gaps) > 2 * _CANDIDATES:  # by rank and by value, since rare labels crowd near 0
        by_value = np.linspace(0, 1, _CANDIDATES + 1)[1:-1]
        gaps = np.concatenate([gaps[:: len(gaps) // _CANDIDATES], by_value])
    gaps = np.append(gaps, 0.5).astype(np.float32)
    return gaps[np.argsort(np.abs(gaps - 0.5), kind="stable")]
