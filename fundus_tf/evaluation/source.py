"""All the figures for one data set, from what was measured on each of its photographs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fundus_tf.datasets.examples import Example
from fundus_tf.evaluation.curves import Counts
from fundus_tf.evaluation.cutoffs import reached
from fundus_tf.evaluation.faithfulness import faithfulness
from fundus_tf.evaluation.image_level import (
    EyeScores,
    grade_metrics,
    label_metrics,
    referral_metrics,
)
from fundus_tf.evaluation.lesion_level import Matches, lesion_metrics
from fundus_tf.evaluation.pixel_level import Histograms, pixel_metrics
from fundus_tf.inference.predictor import Predictor
from fundus_tf.screening import is_referred
from fundus_tf.settings import Settings


class Measured(NamedTuple):
    example: Example
    probabilities: np.ndarray
    histograms: Histograms | None = None
    matches: Matches | None = None


@dataclass
class SourceResult:
    figures: dict[str, Any]
    labels: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)  # truth, found
    pixels: dict[str, Counts] = field(default_factory=dict)


def score_source(predictor: Predictor, outcomes: Sequence[Measured | None]) -> SourceResult:
    """An outcome is None for a refused photograph."""
    graded, settings = [found for found in outcomes if found], predictor.model.settings
    result = SourceResult({"photographs": len(outcomes), "refused": len(outcomes) - len(graded)})
    if labelled := [found for found in graded if found.example.labels]:
        _add_image_level(result, labelled, settings)
    if counts := [found.histograms for found in graded if found.histograms]:
        figures, result.pixels = pixel_metrics(counts, settings.keywords)
        lesions = lesion_metrics([f.matches for f in graded if f.matches], settings.keywords)
        result.figures |= {"masked_photographs": len(counts), "pixels": figures, "lesions": lesions}
    diseased = [f.example for f in graded if reached(f.probabilities, settings.cutoffs).any()]
    healthy = [f.example for f in labelled if not any(f.example.labels.values())]
    result.figures["faithfulness"] = faithfulness(predictor, diseased, healthy)
    return result


def _add_image_level(result: SourceResult, labelled: list[Measured], settings: Settings) -> None:
    """Per eye, for each of the model's labels that the data can speak to."""
    probabilities = np.array([found.probabilities for found in labelled])
    examples = [found.example for found in labelled]
    truth, found, patients = EyeScores.of(examples, probabilities, settings.labels)
    known = np.flatnonzero(~np.isnan(truth).any(0)).tolist()
    result.labels = {settings.label_titles[n]: (truth[:, n], found[:, n]) for n in known}
    result.figures["eyes"] = len(truth)
    result.figures["labels"] = {
        settings.labels[n]: label_metrics(truth[:, n], found[:, n], settings.cutoffs[n], patients)
        for n in known
    }
    if settings.has_grade and len(known) == len(settings.labels):
        result.figures["grades"] = grade_metrics(truth, found, settings.cutoffs, patients)
    if settings.referral_cutoff is not None and (label := settings.referable_label) in known:
        referred = is_referred(found, settings).numpy()
        result.figures["referral"] = referral_metrics(truth[:, label], referred, patients)
