"""ExplAIn beside the black box as they learn: κ, AUC and pixel AP after each epoch.

    python -m experiments explain_learning --scale short --out results --data DATA

The paper has no such figure. At the short scale, it shows what the paper's own loss does.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from experiments.study.comparisons import auc_gains, aucs
from experiments.study.data import Role, grade_of
from experiments.study.gallery import spread
from experiments.study.pixels import maps_of, masked
from experiments.study.report import Report, Row
from experiments.study.runs import Run
from experiments.study.scales import Kind
from experiments.study.snapshots import Snapshots
from experiments.study.study import Study
from fundus_tf.datasets.examples import TRAIN, VALIDATION
from fundus_tf.datasets.eyes import eyes
from fundus_tf.labels.labels import ICDR_LABELS, UNKNOWN
from fundus_tf.labels.thresholds import to_grades
from fundus_tf.metrics.cutoffs import best_cutoffs
from fundus_tf.metrics.image_level import grade_metrics
from fundus_tf.metrics.pixel_level import COMBINED, histograms, pixel_metrics
from fundus_tf.report.plots import panels_of, save_figure
from fundus_tf.workflows.grader import Grader

DATA = (Role.TRAINING, Role.OPHDIAT, Role.IDRID, Role.MASKS)
NEEDS = (Kind.EXPLAIN, Kind.BLACK_BOX)
_CURVES = ("kappa", "mean AUC", "pixel AP")
_LABELS = (*ICDR_LABELS, "mean")
_FOR_CUTOFFS = 250  # validation photographs

Curve = Mapping[int, Mapping[str, Any]]  # by the number of images trained on


def report(study: Study) -> Report:
    runs = [study.best(kind) for kind in NEEDS]
    curves = {
        run.title: {images: _measured(study, model) for images, model in _epochs(study, run)}
        for run in runs
    }
    data = f"{study.described(Role.IDRID)}; {study.described(Role.MASKS)}"
    rows = [
        Row(f"{title}, {images:,} images", figures, data)
        for title, curve in curves.items()
        for images, figures in curve.items()
    ]
    gains = [f"gain, {column}" for column in _LABELS]
    for role in (Role.IDRID, Role.OPHDIAT):
        ours, box = (study.scores(run, study.selected(role)) for run in runs)
        title = f"{runs[0].title} over {runs[1].title}, {role}"
        rows.append(Row(title, auc_gains(ours, box, gains), study.described(role)))
    notes = [
        f"Trained on: {study.described(Role.TRAINING)}. Each epoch's cut-offs are fitted to at "
        f"most {_FOR_CUTOFFS} validation photographs. The black box's maps are its Grad-CAM."
    ]
    return Report(rows, notes, partial(_draw, curves))


def _epochs(study: Study, run: Run) -> Iterator[tuple[int, Grader]]:
    """The images so far, and the model by then. If no epochs are kept, the finished model alone."""
    folder, model = study.folder / run.folder, study.model(run).copy()
    recipe, history = run.recipe(study.scale), pd.read_csv(folder / "history.csv")
    count = len(eyes(study.split(Role.TRAINING, TRAIN)))
    steps = {s.name: s.steps(count, recipe.batch_size) for s in recipe.stages}
    images = (recipe.batch_size * history["stage"].map(steps).cumsum()).tolist()
    if not study.scale.keeps_epochs:
        yield images[-1], model
        return
    for epoch, so_far in enumerate(images, 1):
        Snapshots(folder).put_back(model, epoch)
        yield so_far, model


def _measured(study: Study, model: Grader) -> dict[str, Any]:
    graded = [e for e in study.split(Role.TRAINING, VALIDATION) if grade_of(e) != UNKNOWN]
    known = study.scores(model, spread(graded, _FOR_CUTOFFS))
    test = study.scores(model, study.selected(Role.IDRID))
    grades = to_grades(test.probabilities, best_cutoffs(known.truth, known.probabilities)).numpy()
    counts = [histograms(maps_of(model, one.image), one.masks) for one in masked(study)]
    pixels = pixel_metrics([{COMBINED: found[COMBINED]} for found in counts], [])[0][COMBINED]
    return {
        "kappa": grade_metrics(test.truth.sum(1), grades, len(ICDR_LABELS), test.patients)["kappa"],
        "mean AUC": aucs(test, _LABELS)["mean"],
        "pixel AP": pixels["ap"],
    }


def _draw(curves: Mapping[str, Curve], path: Path) -> None:
    figure, panels = panels_of(len(_CURVES))
    for axes, column in zip(panels, _CURVES, strict=True):
        for title, curve in curves.items():
            value, low, high = (
                [(figures[column] or {}).get(part, np.nan) for figures in curve.values()]
                for part in ("value", "low", "high")
            )
            axes.plot(list(curve), value, marker=".", label=title)
            axes.fill_between(list(curve), low, high, alpha=0.2)
        axes.set(title=column, xlabel="images trained on")
    panels[0].legend()
    save_figure(figure, path)
