"""What is fitted on the validation eyes once the weights are learnt."""

import numpy as np

from fundus_tf.evaluation.calibration import platt_scaling, rescaled
from fundus_tf.evaluation.cutoffs import best_cutoffs
from fundus_tf.grader import Grader
from fundus_tf.screening import referral_cutoff


def tune(
    model: Grader, truth: np.ndarray, found: np.ndarray, weights: np.ndarray, calibrate: bool
) -> None:
    """Set the calibration and all cut-offs, from the model's probabilities for these eyes."""
    if calibrate:
        pairs = zip(truth.T, found.T, strict=True)
        scales, shifts = np.transpose([platt_scaling(t, p, weights) for t, p in pairs])
        model.rescale_logits(scales, shifts)
        found = rescaled(found, scales, shifts)
    model.configure(cutoffs=best_cutoffs(truth, found, model.settings.is_icdr, weights))
    if (label := model.settings.referable_label) is not None:
        # Unweighted, or a small and easy source would hide the misses in a large one.
        model.configure(referral_cutoff=referral_cutoff(truth[:, label], found[:, label]))
