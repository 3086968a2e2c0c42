"""The verb `calibrate`: refit probabilities and cut-offs to a clinic's own graded eyes."""

from typing import Any

import numpy as np
from scipy.special import expit, logit

from fundus_tf.datasets.examples import TRAIN, VALIDATION, Example
from fundus_tf.datasets.eyes import EyeScores, eyes
from fundus_tf.datasets.layouts import Data, read_data, report_left_out
from fundus_tf.inference.predictor import Predictor, each_photograph
from fundus_tf.labels.labels import UNKNOWN, Labels
from fundus_tf.metrics.cutoffs import REFERRAL_SENSITIVITY
from fundus_tf.metrics.image_level import referral_change
from fundus_tf.models.base import LesionModel
from fundus_tf.training.tuning import fit_logits, set_cutoffs
from fundus_tf.utils.errors import InputError
from fundus_tf.workflows.choosing import choose

_LEAST_EYES = 20  # that are referable, and as many that are not
_LEAST_FOR_A_CUTOFF = 10  # eyes with another label, and as many without


def calibrate[Model: LesionModel](
    model: Model,
    data: Data,
    *,
    sensitivity: float = REFERRAL_SENSITIVITY,
    split: str | None = None,
    **reading: Any,
) -> tuple[Model, dict[str, Any]]:
    """A copy of `model` that is fitted to these eyes, and the figures before and after.

    Args:
        model: a model of DR. It is not changed, and nothing is trained.
        data: label tables, public downloads, or folders named by grade.
        sensitivity: the share of the referable eyes that must be referred.
        split: "train", "validation", "test" or "all". By default a source's validation set, else
            its training set, else its rows without a split, else all of it.
        **reading: `grade_column`, `folder_label`, `split_from_name` or `images`, as in `read_data`.
    """
    labels = model.settings.labels
    if not 0 < sensitivity <= 1:
        raise InputError(
            f"The sensitivity is above 0 and at most 1, such as 0.9, not {sensitivity}."
        )
    if (n := labels.referable) is None:
        raise InputError(f"Only a model of DR refers. This one has the labels {', '.join(labels)}.")
    chosen = choose(
        read_data(data, labels=labels, **reading), labels, split, (VALIDATION, TRAIN, "")
    )
    examples = [example for example in chosen.examples if example.labels]
    report_left_out(chosen.left_out)
    _check_enough(examples, labels)
    examples, logits = _logits(model, examples)
    _check_enough(examples, labels)

    truth, logits, patients = EyeScores.of(examples, logits, labels)
    sources = np.array([examples[eye[0]].source for eye in eyes(examples)])
    fitted = model.copy()
    after, kept = _refit(fitted, truth, logits, sources, sensitivity)
    known = truth[:, n] != UNKNOWN
    before = expit(logits).astype(np.float32)
    runs = [
        (m.settings.thresholds.for_screening(), p[known])
        for m, p in ((model, before), (fitted, after))
    ]
    referred = [thresholds.refer(found).numpy() for thresholds, found in runs]
    return fitted, {
        "label": labels.titles[n],
        "eyes": int(known.sum()),
        "referable": int((truth[:, n] == 1).sum()),
        "referral_cutoffs": [thresholds.cutoffs[n] for thresholds, _ in runs],
        "labels_with_few_eyes": kept,
        **referral_change(truth[known, n], referred[0], referred[1], patients[known]),
    }


def _logits(model: LesionModel, examples: list[Example]) -> tuple[list[Example], np.ndarray]:
    """Of the photographs that are graded. Probabilities would not do, as sure ones round to 1."""
    paths, predictor = [example.path for example in examples], Predictor(model, len(examples))
    found = list(each_photograph(lambda path: predictor.explain(path).logits, paths, "Grading"))
    rows = list(zip(examples, found, strict=True))
    report_left_out([(e.path.name, status) for e, (status, logits) in rows if logits is None])
    graded = [(example, logits) for example, (_, logits) in rows if logits is not None]
    return [example for example, _ in graded], np.array([logits for _, logits in graded], float)


def _check_enough(examples: list[Example], labels: Labels) -> None:
    truth = labels.targets(examples[eye[0]].labels for eye in eyes(examples))[:, labels.referable]
    if min(counts := ((truth == 1).sum(), (truth == 0).sum())) < _LEAST_EYES:
        raise InputError(
            f"Too few eyes to calibrate: {counts[0]} with {labels.titles[labels.referable or 0]} "
            f"and {counts[1]} without. It takes at least {_LEAST_EYES} of each that can be graded."
        )


def _refit(
    model: LesionModel,
    truth: np.ndarray,
    logits: np.ndarray,
    sources: np.ndarray,
    sensitivity: float,
) -> tuple[np.ndarray, list[str]]:
    """The new probabilities, and the labels that too few eyes have for their decisions to move."""
    labels, weights = model.settings.labels, np.ones(len(truth))
    scales, shifts = fit_logits(model, truth, logits, weights)
    carried = expit(scales * logit(model.settings.cutoffs) + shifts)
    found = expit(scales * logits + shifts).astype(np.float32)
    set_cutoffs(model, truth, found, weights, sources, sensitivity)

    usable = truth.copy()  # the grade's cut-offs are fitted on the eyes whose grade is known
    usable[labels.grades(truth) == UNKNOWN, : len(labels.scale)] = UNKNOWN
    is_scarce = np.minimum((usable == 1).sum(0), (usable == 0).sum(0)) < _LEAST_FOR_A_CUTOFF
    cutoffs = np.where(is_scarce, carried, model.settings.cutoffs)

    # A referable grade always refers, so its cut-off must not undo what the sensitivity saves.
    n, referral = labels.referable, model.settings.referral_cutoff
    if ((truth[:, n] == 0) & (found[:, n] >= cutoffs[n]) & (found[:, n] < referral)).any():
        cutoffs[n], is_scarce[n] = referral, False
    model.configure(cutoffs=cutoffs.tolist())
    return found, [labels.titles[n] for n in np.flatnonzero(is_scarce)]
