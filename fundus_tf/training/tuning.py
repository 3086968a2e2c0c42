"""What is fitted on the validation eyes once the weights are learnt."""

import numpy as np

from fundus_tf.metrics.calibration import platt_scaling, rescaled
from fundus_tf.metrics.cutoffs import best_cutoffs, referral_cutoff
from fundus_tf.models.base import LesionModel


def tune(
    model: LesionModel, truth: np.ndarray, found: np.ndarray, weights: np.ndarray, calibrate: bool
) -> None:
    """Set the calibration and all cut-offs, from the model's probabilities for these eyes."""
    if calibrate:
        pairs = zip(truth.T, found.T, strict=True)
        scales, shifts = np.transpose([platt_scaling(t, p, weights) for t, p in pairs])
        model.rescale_logits(scales, shifts)
        found = rescaled(found, scales, shifts)
    model.configure(cutoffs=best_cutoffs(truth, found, model.settings.labels.is_icdr, weights))
    if (label := model.settings.labels.referable) is not None:
        # Unweighted, or a small and easy source would hide the misses in a large one.
        model.configure(referral_cutoff=referral_cutoff(truth[:, label], found[:, label]))
