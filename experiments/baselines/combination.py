"""Several models as one (ExplAIn §4.6.3). Probabilities are `[models, eyes, labels]`."""

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression


def by_logistic_regression(
    validation: np.ndarray, truth: np.ndarray, probabilities: np.ndarray
) -> np.ndarray:
    """A regression per label on the models' logits, fitted on the validation eyes."""
    known, unknown = (logit(p.clip(1e-6, 1 - 1e-6)).T for p in (validation, probabilities))
    combined = probabilities.mean(0)
    for n, has_label in enumerate(truth.T):
        if 0 < has_label.mean() < 1:  # otherwise there is nothing to fit, and the mean stays
            regression = LogisticRegression().fit(known[n], has_label)
            combined[:, n] = regression.predict_proba(unknown[n])[:, 1]
    return combined
