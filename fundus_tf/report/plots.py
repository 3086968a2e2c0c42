"""Figures, drawn without pyplot so that the user's own figures and backend stay as they are."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fundus_tf.metrics.calibration import reliability
from fundus_tf.metrics.curves import Counts
from fundus_tf.utils.writing import atomic

Curves = Mapping[str, Mapping[str, Counts]]  # by panel, then by line
_ACROSS = 4


def plot_history(history: pd.DataFrame, path: Path) -> None:
    """A run's losses and validation AUC by epoch."""
    figure, (losses, areas) = panels_of(2)
    history = history.set_axis(range(1, len(history) + 1))
    history.filter(like="loss").plot(ax=losses, logy=True, marker=".", title="Losses")
    history["val_auc"].plot(ax=areas, marker=".", title="Validation AUC")
    for axes in (losses, areas):
        axes.set_xlabel(f"epoch ({', then '.join(history['stage'].unique())})")
        for start in history.index[history["epoch"] == 1][1:]:
            axes.axvline(start - 0.5, color="grey", linestyle=":")
    save_figure(figure, path)


def plot_roc(curves: Curves, path: Path) -> None:
    """ROC curves with their areas."""
    _plot_curves(curves, path, Counts.roc, Counts.auc, "1 − specificity", "sensitivity", "AUC")


def plot_precision_recall(curves: Curves, path: Path) -> None:
    """Precision-recall curves with their areas."""
    _plot_curves(
        curves, path, Counts.precision_recall, Counts.average_precision, "recall", "precision", "AP"
    )


def plot_reliability(labels: Mapping[str, Mapping[str, tuple]], path: Path) -> None:
    """By panel and line, the truth and the probabilities. A dot's area is its share of the eyes."""
    figure, panels = panels_of(len(labels))
    for axes, (title, lines) in zip(panels, labels.items(), strict=True):
        axes.axline((0, 0), (1, 1), color="grey", linestyle=":")
        for name, (truth, found) in lines.items():
            said, seen, shares = reliability(truth, found, np.ones(len(truth)))
            axes.plot(said, seen, label=literal(name), linewidth=1)
            axes.scatter(said, seen, 400 * shares)
        axes.set(title=literal(title), xlabel="probability", ylabel="share of eyes with the label")
        axes.legend(fontsize="small")
    save_figure(figure, path)


def plot_confusion(matrices: Mapping[str, list], names: Sequence[str], path: Path) -> None:
    """A confusion matrix for each source."""
    figure, panels = panels_of(len(matrices))
    for axes, (title, matrix) in zip(panels, matrices.items(), strict=True):
        axes.imshow(matrix, cmap="Blues", vmax=1.6 * np.max(matrix))
        for (row, column), count in np.ndenumerate(matrix):
            axes.text(column, row, count, ha="center", va="center")
        axes.set_xticks(range(len(names)), map(literal, names), rotation=30, ha="right")
        axes.set_yticks(range(len(names)), map(literal, names))
        axes.set(title=literal(title), xlabel="predicted", ylabel="true")
    save_figure(figure, path)


def _plot_curves(
    curves: Curves, path: Path, points: Callable, area: Callable, x: str, y: str, area_name: str
) -> None:
    figure, panels = panels_of(len(curves))
    for axes, (title, lines) in zip(panels, curves.items(), strict=True):
        for name, counts in lines.items():
            if counts.is_defined:
                label = f"{literal(name)} ({area_name} {area(counts):.3f})"
                axes.plot(*points(counts), label=label)
        axes.set(title=literal(title), xlabel=x, ylabel=y, xlim=(0, 1), ylim=(0, 1.01))
        if axes.lines:
            axes.legend(fontsize="small")
    save_figure(figure, path)


def panels_of(count: int) -> tuple[Figure, list[Axes]]:
    """A new figure with so many panels."""
    rows, columns = -(-count // _ACROSS), min(count, _ACROSS)
    figure = Figure((5.2 * columns, 4.6 * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, n + 1) for n in range(count)]


def literal(text: str) -> str:
    """Matplotlib reads text between dollar signs as a formula."""
    return text.replace("$", r"\$")


def save_figure(figure: Figure, path: Path) -> None:
    """Write a picture that appears whole."""
    with atomic(path) as partial:
        figure.savefig(partial, dpi=120)
