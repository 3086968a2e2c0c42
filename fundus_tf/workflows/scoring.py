"""All the figures for one data set, from what was measured on each of its photographs."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fundus_tf.datasets.examples import Example
from fundus_tf.datasets.eyes import EyeScores
from fundus_tf.inference.faithfulness import faithfulness
from fundus_tf.inference.predictor import Predictor
from fundus_tf.labels.labels import ANY_DR, UNKNOWN, are_healthy
from fundus_tf.metrics.curves import Counts
from fundus_tf.metrics.image_level import grade_metrics, label_metrics, referral_metrics
from fundus_tf.metrics.lesion_level import Matches, lesion_metrics
from fundus_tf.metrics.pixel_level import Histograms, pixel_metrics
from fundus_tf.models.settings import Settings


class Measured(NamedTuple):
    """The model's answer for one photograph, and its counts against the masks, if it has any."""

    example: Example
    probabilities: np.ndarray
    quality: float = np.nan
    histograms: Histograms | None = None
    matches: Matches | None = None


@dataclass
class SourceResult:
    """One source's part of `metrics.json`, and what its plots are drawn from."""

    figures: dict[str, Any]
    labels: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)  # truth, found
    pixels: dict[str, Counts] = field(default_factory=dict)


def score_source(
    predictor: Predictor, outcomes: Sequence[Measured | None], test_maps: bool
) -> SourceResult:
    """An outcome is None for a refused photograph."""
    graded, settings = [found for found in outcomes if found], predictor.model.settings
    result = SourceResult({"photographs": len(outcomes), "refused": len(outcomes) - len(graded)})
    if labelled := [found for found in graded if found.example.labels]:
        _add_image_level(result, labelled, settings)
    stated = dict.fromkeys(name for found in labelled for name in found.example.labels)
    answered = {*settings.labels, *(ANY_DR if settings.labels[0] in ANY_DR else ())}
    if lacking := [name for name in stated if name not in answered]:
        result.figures["labels_not_in_model"] = lacking
    if counts := [found.histograms for found in graded if found.histograms]:
        figures, result.pixels = pixel_metrics(counts, settings.keywords)
        lesions = lesion_metrics([f.matches for f in graded if f.matches], settings.keywords)
        result.figures |= {"masked_photographs": len(counts), "pixels": figures, "lesions": lesions}
    if not test_maps:
        return result
    diseased = [f.example for f in graded if settings.thresholds.decisions(f.probabilities).any()]
    truth = settings.labels.targets(f.example.labels for f in labelled)
    healthy = [f.example for f in itertools.compress(labelled, are_healthy(truth))]
    result.figures["faithfulness"] = faithfulness(predictor, diseased, healthy)
    return result


def _add_image_level(result: SourceResult, labelled: list[Measured], settings: Settings) -> None:
    """Per eye. Each figure is over the eyes for which its label is known."""
    labels, thresholds = settings.labels, settings.thresholds
    probabilities = np.array([found.probabilities for found in labelled])
    examples = [found.example for found in labelled]
    truth, found, patients = EyeScores.of(examples, probabilities, labels)
    known = truth != UNKNOWN
    # Data that only tells DR from none gives the grades of its healthy eyes alone.
    stated = {name for example in examples for name in example.labels} | set(ANY_DR)
    scored = [n for n, name in enumerate(labels) if name in stated and known[:, n].any()]
    result.figures |= {"eyes": len(truth), "labels": {}}
    for n in scored:
        pair = result.labels[labels.titles[n]] = truth[known[:, n], n], found[known[:, n], n]
        figures = label_metrics(*pair, settings.cutoffs[n], patients[known[:, n]])
        result.figures["labels"][labels[n]] = {"eyes": len(pair[0]), **figures}
    graded = (grades := labels.grades(truth)) != UNKNOWN
    if labels.scale and stated >= set(labels.scale) and graded.any():
        given = thresholds.grade(found[graded]).numpy()
        figures = grade_metrics(grades[graded], given, len(labels.scale), patients[graded])
        result.figures["grades"] = {"eyes": int(graded.sum()), **figures}
    if settings.referral_cutoff is not None and labels.referable in scored:
        rows = known[:, labels.referable]
        result.figures["referral"] = referral_metrics(
            truth[rows, labels.referable], thresholds.refer(found[rows]).numpy(), patients[rows]
        )
