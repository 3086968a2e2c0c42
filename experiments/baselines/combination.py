"""Several models as one (ExplAIn §4.6.3). Probabilities are `[models, eyes, labels]`."""

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from fundus_tf.labels.labels import UNKNOWN


def by_logistic_regression(
    validation: np.ndarray, truth: np.ndarray, probabilities: np.ndarray
) -> np.ndarray:
    """A regression per label on the models' logits, fitted on the validation eyes that state it."""
    fitting, scored = (logit(p.clip(1e-6, 1 - 1e-6)).T for p in (validation, probabilities))
    combined = probabilities.mean(0)
    for n, known in enumerate(truth.T != UNKNOWN):
        if len(set(truth[known, n])) == 2:  # otherwise there is nothing to fit, and the mean stays
            regression = LogisticRegression().fit(fitting[n, known], truth[known, n])
            combined[:, n] = regression.predict_proba(scored[n])[:, 1]
    return combined
