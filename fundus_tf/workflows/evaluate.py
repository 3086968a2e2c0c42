"""Evaluating a model on a data set, and the folder of results."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from fundus_tf.datasets.examples import TEST, VALIDATION, Example
from fundus_tf.datasets.layouts import Data, read_data, report_left_out
from fundus_tf.datasets.masks import masks_on_grid
from fundus_tf.inference.predictor import Predictor, each_photograph
from fundus_tf.inference.table import predictions_table
from fundus_tf.labels.labels import UNKNOWN
from fundus_tf.metrics.curves import Counts
from fundus_tf.metrics.lesion_level import matches
from fundus_tf.metrics.pixel_level import histograms
from fundus_tf.models.base import LesionModel
from fundus_tf.models.settings import Settings
from fundus_tf.report import plots
from fundus_tf.utils.errors import InputError
from fundus_tf.utils.progress import say
from fundus_tf.utils.run_folder import claimed
from fundus_tf.utils.writing import digest, write_json, write_table
from fundus_tf.workflows.scoring import Measured, SourceResult, score_source

_PLOTS = (
    "roc.png",
    "reliability.png",
    "confusion.png",
    "pixel_roc.png",
    "pixel_precision_recall.png",
)
_OUTPUTS = ("metrics.json", "predictions.csv", *_PLOTS)


def evaluate(
    model: LesionModel,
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

        outcomes = list(each_photograph(partial(_measured, predictor), examples, "Evaluating"))
        rows = [(status, found and found.probabilities) for status, found in outcomes]
        table = predictions_table([str(e.path) for e in examples], rows, model.settings)
        write_table(out / "predictions.csv", table)

        by_source = defaultdict(list)
        for example, (_, found) in zip(examples, outcomes, strict=True):
            by_source[example.source].append(found)
        results = {source: score_source(predictor, found) for source, found in by_source.items()}
        _plot(results, model.settings, out)
        metrics = {source: result.figures for source, result in results.items()}
        write_json(out / "metrics.json", metrics)
    return metrics


def _measured(predictor: Predictor, example: Example) -> Measured:
    if example.masks is None:
        return Measured(example, predictor.probabilities(example.path))
    result = predictor.explain(example.path)
    masks = masks_on_grid(example.masks, result.photograph, result.crop, len(result.maps))
    counts = histograms(result.maps, masks), matches(result.maps, masks)
    return Measured(example, result.probabilities, *counts)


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
    targets = settings.labels.targets(example.labels for example in chosen)
    if (targets == UNKNOWN).all() and not any(e.masks for e in chosen):
        raise InputError(f"The data has none of the model's labels: {', '.join(settings.labels)}.")
    say("Evaluating " + ", ".join(f"{source} ({part})" for source, part in wanted.items()) + ".")
    return chosen


def _plot(results: dict[str, SourceResult], settings: Settings, out: Path) -> None:
    roc, reliability, confusion, pixel_roc, pixel_precision = (out / name for name in _PLOTS)
    if labels := {source: result.labels for source, result in results.items() if result.labels}:
        curves = {s: {k: Counts.of(*v) for k, v in lines.items()} for s, lines in labels.items()}
        plots.plot_roc(curves, roc)
        plots.plot_reliability(labels, reliability)
    if grades := {s: r.figures["grades"] for s, r in results.items() if "grades" in r.figures}:
        matrices = {source: found["confusion"] for source, found in grades.items()}
        plots.plot_confusion(matrices, settings.labels.grade_names, confusion)
    if pixels := {source: result.pixels for source, result in results.items() if result.pixels}:
        plots.plot_roc(pixels, pixel_roc)
        plots.plot_precision_recall(pixels, pixel_precision)
