"""Probabilities that mean what they say: fitting them, and checking them."""

import numpy as np

from fundus_tf.labels.labels import UNKNOWN

_BINS = 10
_PRIOR = 2.0  # eyes' worth of belief in the model as it is, which steadies a small validation set


def platt_scaling(truth: np.ndarray, logits: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For `[eyes, labels]`, one positive scale of the logits and a shift for each (Platt 1999).

    It returns the scales and the shifts, `[2, labels]`. A label of one class alone has no say.
    """
    from scipy.optimize import minimize

    telling = (truth != UNKNOWN) & (truth == 0).any(0) & (truth == 1).any(0)

    def cost(parameters: np.ndarray) -> float:
        z = np.exp(parameters[0]) * logits + parameters[1:]
        entropy = (telling * (np.logaddexp(0, z) - truth * z)).sum(1)
        return weights @ entropy + _PRIOR * parameters @ parameters / 2

    log_scale, *shifts = minimize(cost, np.zeros(1 + truth.shape[1])).x
    return np.array([np.full(len(shifts), np.exp(log_scale)), shifts])


def reliability(
    truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each tenth of the range that has eyes: their mean probability, rate and share."""
    bins = np.minimum(probabilities * _BINS, _BINS - 1).astype(int)
    eyes, said, seen = (np.bincount(bins, weights * v) for v in (1, probabilities, truth))
    used = eyes > 0
    return said[used] / eyes[used], seen[used] / eyes[used], eyes[used] / eyes.sum()


def calibration_error(truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> float:
    """The mean gap between probability and rate, over the bins of `reliability`."""
    said, seen, shares = reliability(truth, probabilities, weights)
    return float(shares @ np.abs(said - seen))
