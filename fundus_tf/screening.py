"""What a screening service needs beyond the grade. Each takes arrays or tensors, `[..., N]`."""

import numpy as np
import tensorflow as tf
from scipy.special import expit, logit

from fundus_tf.evaluation.cutoffs import reached, to_grades
from fundus_tf.settings import Settings

REFERRAL_SENSITIVITY = 0.9
_MARGIN = 0.3  # of a logit: saving a photograph again seldom moves one further


def referral_cutoff(truth: np.ndarray, found: np.ndarray) -> float | None:
    """The highest cut-off that reaches the sensitivity on these eyes; None with no such eye."""
    if not truth.any():
        return None
    order = np.argsort(-found)
    caught = np.cumsum(truth[order], dtype=float) / truth.sum()
    last = found[order][np.searchsorted(caught, REFERRAL_SENSITIVITY - 1e-9)]
    return float(last + found[found < last].max(initial=0)) / 2  # so rounding can't lose that eye


def screening_cutoffs(settings: Settings) -> list[float]:
    """The grade's cut-offs, with the referable label's lowered to the screening one."""
    cutoffs, label = list(settings.cutoffs), settings.referable_label
    if label is not None and settings.referral_cutoff is not None:
        cutoffs[label] = min(cutoffs[label], settings.referral_cutoff)
    return cutoffs


def is_referred(probabilities: tf.Tensor, settings: Settings, shift: float = 0.0) -> tf.Tensor:
    """At the screening cut-off, and always when the grade itself is a referable one."""
    if (label := settings.referable_label) is None or settings.referral_cutoff is None:
        return tf.zeros_like(probabilities[..., 0], tf.bool)
    return to_grades(probabilities, _moved(screening_cutoffs(settings), shift)) > label


def is_borderline(probabilities: tf.Tensor, settings: Settings) -> tf.Tensor:
    """Whether a small change of the logits would change the grade, a label or the referral."""
    low, high = (_moved(list(settings.cutoffs), shift) for shift in (-_MARGIN, _MARGIN))
    if not settings.has_grade:
        return tf.reduce_any(reached(probabilities, low) != reached(probabilities, high), -1)
    sooner, later = (is_referred(probabilities, settings, shift) for shift in (-_MARGIN, _MARGIN))
    return (to_grades(probabilities, low) != to_grades(probabilities, high)) | (sooner != later)


def flags(probabilities: tf.Tensor, settings: Settings) -> dict[str, tf.Tensor]:
    """As 0 or 1, by the names of their columns. A model with no screening cut-off refers no one."""
    found = {"borderline": is_borderline(probabilities, settings)}
    if settings.referral_cutoff is not None:
        found = {"refer": is_referred(probabilities, settings), **found}
    return {name: tf.cast(flag, tf.int32) for name, flag in found.items()}


def _moved(cutoffs: list[float], shift: float) -> list[float]:
    return expit(logit(cutoffs) + shift).tolist() if shift else cutoffs
