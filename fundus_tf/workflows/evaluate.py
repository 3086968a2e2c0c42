"""Evaluating a model on a data set, and the folder of results."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fundus_tf.datasets.examples import TEST, VALIDATION, Example
from fundus_tf.datasets.layouts import Data, read_data, report_left_out
from fundus_tf.datasets.masks import masks_on_grid
from fundus_tf.inference.predictor import Predictor, each_attempt
from fundus_tf.inference.table import Graded, predictions_table
from fundus_tf.metrics.curves import Counts
from fundus_tf.metrics.lesion_level import matches
from fundus_tf.metrics.pixel_level import histograms
from fundus_tf.models.base import LesionModel
from fundus_tf.models.settings import Settings
from fundus_tf.report import plots
from fundus_tf.report.pages import Page
from fundus_tf.utils.run_folder import claimed
from fundus_tf.utils.writing import digest, write_json, write_table
from fundus_tf.workflows import disagreements
from fundus_tf.workflows.choosing import choose
from fundus_tf.workflows.scoring import Measured, SourceResult, score_source

_PLOTS = (
    "roc.png",
    "reliability.png",
    "confusion.png",
    "pixel_roc.png",
    "pixel_precision_recall.png",
)
_OUTPUTS = ("metrics.json", "predictions.csv", "left_out.csv", disagreements.TABLE, *_PLOTS)


def evaluate(
    model: LesionModel,
    data: Data,
    out: str | Path,
    *,
    split: str | None = None,
    match: str = "",
    overwrite: bool = False,
    faithfulness: bool = True,
    **reading: Any,
) -> dict[str, Any]:
    """Score a model on each source of labelled photographs, and return the figures by source.

    Args:
        model: the model to score.
        data: label tables, public downloads, or folders named by grade.
        out: the folder for `metrics.json`, the tables and the plots.
        split: "train", "validation", "test" or "all". By default a source's test set, else its
            validation set, else all of it.
        match: a regular expression that file names must contain.
        overwrite: whether to replace the results of another evaluation in `out`.
        faithfulness: whether to test the maps, which is slow.
        **reading: `grade_column`, `folder_label`, `split_from_name` or `images`, as in `read_data`.
    """
    out, dataset = Path(out), read_data(data, labels=model.settings.labels, **reading)
    report_left_out(dataset.left_out)
    chosen = choose(dataset, model.settings.labels, split, (TEST, VALIDATION), match)
    examples = chosen.examples + chosen.ungradable
    identity = digest((e.path.name, e.path.stat().st_size, *e.labels.items()) for e in examples)
    run = {"command": "evaluate", "model": model.identity(), "photographs": identity}
    page = Page(out, disagreements.PAGE, digest([run]))
    with claimed(out, run, [*_OUTPUTS, *page.files(disagreements.MOST_PICTURED)], overwrite):
        predictor = Predictor(model, len(examples))

        outcomes = list(each_attempt(partial(_measured, predictor), examples, "Evaluating"))
        rows = list(map(Graded.of, outcomes))
        table = predictions_table([str(e.path) for e in examples], rows, model.settings)
        write_table(out / "predictions.csv", table)
        write_table(
            out / "left_out.csv", pd.DataFrame(chosen.left_out, columns=["image", "reason"])
        )

        scored, marked = defaultdict[str, list](list), defaultdict[str, list](list)
        for row, (example, outcome) in enumerate(zip(examples, outcomes, strict=True)):
            found = outcome if isinstance(outcome, Measured) else None
            (scored if row < len(chosen.examples) else marked)[example.source].append(found)
        results = {
            source: score_source(predictor, scored[source], faithfulness)
            for source in scored | marked
        }
        for source, measured in marked.items():
            counts = {"photographs": len(measured), "refused": sum(m is None for m in measured)}
            results[source].figures["ungradable"] = counts
        graded = [found for some in scored.values() for found in some if found]
        disagreements.write_disagreements(predictor, graded, page, out)
        _plot(results, model.settings, out)
        metrics = {source: result.figures for source, result in results.items()}
        write_json(out / "metrics.json", metrics)
    return metrics


def _measured(predictor: Predictor, example: Example) -> Measured:
    if example.masks is None:
        probabilities, quality, _ = predictor.grade(example.path)
        return Measured(example, np.asarray(probabilities), quality)
    result = predictor.explain(example.path)
    masks = masks_on_grid(example.masks, result.photograph, result.crop, len(result.maps))
    counts = histograms(result.maps, masks), matches(result.maps, masks)
    return Measured(example, result.probabilities, result.quality, *counts)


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
