"""A grid of captioned pictures."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from fundus_tf.report.plots import literal, save_figure

Panel = tuple[str, np.ndarray]  # RGB bytes, or values from 0 to 1


def gallery(rows: Sequence[Sequence[Panel]]) -> Callable[[Path], None]:
    def draw(path: Path) -> None:
        width = max(map(len, rows))
        figure = Figure((3 * width, 3.2 * len(rows)), layout="constrained")
        for number, row in enumerate(rows):
            for column, (title, picture) in enumerate(row, 1):
                axes = figure.add_subplot(len(rows), width, number * width + column)
                axes.imshow(picture, cmap="gray", vmin=0, vmax=1)
                axes.set_title(literal(title), fontsize="medium")
                axes.set_axis_off()
        save_figure(figure, path)

    return draw


def spread[Item](items: Sequence[Item], count: int) -> Sequence[Item]:
    """Evenly spaced, so that no picture is picked for how it looks."""
    return items[:: max(len(items) // count, 1)][:count]


def with_attention(view: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """Blue over the photograph. Where the map is faint everywhere, so is the blue."""
    attention = cv2.resize(1 - maps[..., 0], view.shape[1::-1])[..., None]
    return (view + attention * (np.array([0, 90, 255]) - view)).astype(np.uint8)
