"""Evaluating a model on a data set, and the folder of results."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fundus_tf.datasets.examples import TEST, VALIDATION, Example, targets
from fundus_tf.datasets.layouts import Data, read_data, report_left_out
from fundus_tf.errors import InputError
from fundus_tf.evaluation import plots
from fundus_tf.evaluation.curves import Counts
from fundus_tf.evaluation.image_level import EyeScores, grade_metrics, label_metrics
from fundus_tf.evaluation.pixel_level import Histograms, histograms, mask_on_grid, pixel_metrics
from fundus_tf.grader import Grader
from fundus_tf.inference.predictor import Predictor, each_photograph
from fundus_tf.inference.table import predictions_table
from fundus_tf.outputs import claimed, digest, write_json, write_table
from fundus_tf.progress import say
from fundus_tf.settings import Settings

_PLOTS = ("roc.png", "confusion.png", "pixel_roc.png", "pixel_precision_recall.png")
_OUTPUTS = ("metrics.json", "predictions.csv", *_PLOTS)


def evaluate(
    model: Grader,
    data: Data,
    out: str | Path,
    *,
    split: str | None = None,
    match: str = "",
    overwrite: bool = False,
) -> dict[str, Any]:
    """Score `model` on each source in `data`, write the results to `out`, and return the figures.

    `split` is "train", "validation", "test" or "all"; by default, each source's most guarded one.
    `match` is a regular expression that file names must contain.
    """
    out, dataset = Path(out), read_data(data)
    report_left_out(dataset.left_out)
    examples = _chosen(dataset.examples, split, match, model.settings)
    identity = digest((e.path.name, e.path.stat().st_size, *e.labels.items()) for e in examples)
    run = {"command": "evaluate", "model": model.identity(), "photographs": identity}
    with claimed(out, run, _OUTPUTS, overwrite):
        predictor = Predictor(model, [example.path for example in examples])

        def work(example: Example) -> tuple[np.ndarray, Histograms | None]:
            if example.masks is None:
                return predictor.probabilities(example.path), None
            result = predictor.explain(example.path)
            frame = (result.photograph, result.crop, model.image_size)
            masks = {lesion: mask_on_grid(path, *frame) for lesion, path in example.masks.items()}
            return result.probabilities, histograms(result.maps, masks)

        outcomes = list(each_photograph(work, examples, "Evaluating"))
        rows = [(status, found and found[0]) for status, found in outcomes]
        table = predictions_table([str(e.path) for e in examples], rows, model.settings)
        write_table(out / "predictions.csv", table)

        by_source = defaultdict(list)
        for example, (_, found) in zip(examples, outcomes, strict=True):
            by_source[example.source].append((example, found))
        metrics: dict[str, dict[str, Any]] = {}
        label_curves, pixel_curves = {}, {}
        for source, members in by_source.items():
            graded = [(example, *found) for example, found in members if found]
            metrics[source] = {"photographs": len(members), "refused": len(members) - len(graded)}
            if labelled := [(example, found) for example, found, _ in graded if example.labels]:
                figures, label_curves[source] = _image_level(labelled, model.settings)
                metrics[source] |= figures
            if masked := [counts for _, _, counts in graded if counts]:
                figures, pixel_curves[source] = pixel_metrics(masked, model.settings.keywords)
                metrics[source] |= {"masked_photographs": len(masked), "pixels": figures}
        _plot(metrics, label_curves, pixel_curves, model.settings, out)
        write_json(out / "metrics.json", metrics)
    return metrics


def _chosen(
    examples: list[Example], split: str | None, match: str, settings: Settings
) -> list[Example]:
    try:
        pattern = re.compile(match)
    except re.error as error:
        raise InputError(f"{match!r} is not a regular expression: {error}") from None
    given = {(example.source, example.split) for example in examples if example.labels}
    wanted = {
        source: split or next((s for s in (TEST, VALIDATION) if (source, s) in given), "all")
        for source in dict.fromkeys(example.source for example in examples)
    }
    chosen = [
        example
        for example in examples
        if (wanted[example.source] in ("all", example.split) or (not split and not example.labels))
        and pattern.search(example.path.name)
    ]
    if not chosen:
        raise InputError("No photograph is in that split and matches that name.")
    if np.isnan(targets(chosen, settings.labels)).all() and not any(e.masks for e in chosen):
        raise InputError(f"The data has none of the model's labels: {', '.join(settings.labels)}.")
    say("Evaluating " + ", ".join(f"{source} ({part})" for source, part in wanted.items()) + ".")
    return chosen


def _image_level(
    labelled: Sequence[tuple[Example, np.ndarray]], settings: Settings
) -> tuple[dict[str, Any], dict[str, Counts]]:
    """Per eye (ExplAIn §4.3), for each of the model's labels that the data can speak to."""
    examples, probabilities = zip(*labelled, strict=True)
    truth, found, patients = EyeScores.of(examples, np.array(probabilities), settings.labels)
    known = np.flatnonzero(~np.isnan(truth).any(0))
    figures: dict[str, Any] = {"eyes": len(truth)}
    figures["labels"] = {
        settings.labels[n]: label_metrics(truth[:, n], found[:, n], settings.cutoffs[n], patients)
        for n in known
    }
    if settings.has_grade and len(known) == len(settings.labels):
        figures["grades"] = grade_metrics(truth, found, settings.cutoffs, patients)
    return figures, {settings.label_titles[n]: Counts.of(truth[:, n], found[:, n]) for n in known}


def _plot(
    metrics: dict[str, Any],
    labels: plots.Curves,
    pixels: plots.Curves,
    settings: Settings,
    out: Path,
) -> None:
    roc, confusion, pixel_roc, pixel_precision = (out / name for name in _PLOTS)
    if labels:
        plots.plot_roc(labels, roc)
    if matrices := {s: m["grades"]["confusion"] for s, m in metrics.items() if "grades" in m}:
        plots.plot_confusion(matrices, settings.grade_names, confusion)
    if pixels:
        plots.plot_roc(pixels, pixel_roc)
        plots.plot_precision_recall(pixels, pixel_precision)
