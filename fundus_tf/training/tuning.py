"""What is fitted on the validation eyes once the weights are learnt."""

import numpy as np
from scipy.special import expit, logit

from fundus_tf.labels.labels import UNKNOWN
from fundus_tf.labels.thresholds import MARGIN
from fundus_tf.metrics.calibration import platt_scaling
from fundus_tf.metrics.cutoffs import REFERRAL_SENSITIVITY, best_cutoffs, referral_cutoff
from fundus_tf.models.base import LesionModel


def calibrate(
    model: LesionModel, truth: np.ndarray, found: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Fit the model's probabilities, `found`, to these eyes, and return the new ones."""
    logits = logit(found.astype(float).clip(1e-7, 1 - 1e-7))
    scales, shifts = fit_logits(model, truth, logits, weights)
    return expit(scales * logit(found) + shifts).astype(np.float32)


def fit_logits(
    model: LesionModel, truth: np.ndarray, logits: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """As `calibrate`, from the model's logits. It returns each label's scale and shift."""
    tied, labels = model.ordered_labels, range(truth.shape[1])
    groups = [list(labels[:tied])] * bool(tied) + [[n] for n in labels[tied:]]
    scales, shifts = np.hstack([platt_scaling(truth[:, g], logits[:, g], weights) for g in groups])
    return scales, model.rescale_logits(scales, shifts)


def set_cutoffs(
    model: LesionModel,
    truth: np.ndarray,
    found: np.ndarray,
    weights: np.ndarray,
    sources: np.ndarray,
    sensitivity: float = REFERRAL_SENSITIVITY,
) -> None:
    """Those of the grade, of each flag and of referral, each on the eyes whose answer is known."""
    labels = model.settings.labels
    steps, cutoffs = len(labels.scale), []
    for group in [list(range(steps))] * bool(steps) + [[n] for n in range(steps, len(labels))]:
        known = (truth[:, group] != UNKNOWN).all(1)
        cutoffs += best_cutoffs(truth[known][:, group], found[known][:, group], weights[known])
    model.configure(cutoffs=cutoffs)
    if (n := labels.referable) is not None:
        known = truth[:, n] != UNKNOWN
        cutoff = referral_cutoff(truth[known, n], found[known, n], sources[known], sensitivity)
        model.configure(referral_cutoff=cutoff, referral_margin=referral_margin(model, cutoff))


def referral_margin(model: LesionModel, cutoff: float | None) -> float:
    """At most half the evidence that referral needs, so that an eye with none is not borderline."""
    if cutoff is None or (rules := model.rules()) is None:
        return MARGIN
    needed = logit(cutoff) - rules.biases[model.settings.labels.referable]
    return float(np.clip(needed / 2, 0, MARGIN))
