"""Probabilities that mean what they say: fitting them, and checking them."""

import numpy as np
from scipy.special import expit, logit

_BINS = 10
_PRIOR = 2.0  # eyes' worth of belief in the model as it is, which steadies a small validation set


def platt_scaling(truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For one label, the positive scale and the shift of the logit that fit best (Platt 1999)."""
    from scipy.optimize import minimize

    if not 0 < truth.mean() < 1:
        return np.array([1.0, 0.0])
    logits = logit(probabilities.astype(float).clip(1e-7, 1 - 1e-7))

    def cost(parameters: np.ndarray) -> float:
        z = np.exp(parameters[0]) * logits + parameters[1]
        return weights @ (np.logaddexp(0, z) - truth * z) + _PRIOR * parameters @ parameters / 2

    log_scale, shift = minimize(cost, np.zeros(2)).x
    return np.array([np.exp(log_scale), shift])


def rescaled(probabilities: np.ndarray, scales: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    return expit(scales * logit(probabilities) + shifts).astype(np.float32)


def reliability(
    truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each tenth of the range that has eyes: their mean probability, rate and share."""
    bins = np.minimum(probabilities * _BINS, _BINS - 1).astype(int)
    eyes, said, seen = (np.bincount(bins, weights * v) for v in (1, probabilities, truth))
    used = eyes > 0
    return said[used] / eyes[used], seen[used] / eyes[used], eyes[used] / eyes.sum()


def calibration_error(truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> float:
    said, seen, shares = reliability(truth, probabilities, weights)
    return float(shares @ np.abs(said - seen))
