"""Whether each form of a photograph gets the same grade from the shipped ExplAIn model.

    python -m experiments forms --data IDRID

Under a minute, on every tenth graded training photograph. docs/photographs.md has the results.
"""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import explain_tf
from fundus_tf.datasets.examples import TEST
from fundus_tf.datasets.layouts import read_data


def _on_white(photograph: np.ndarray) -> np.ndarray:
    outline = cv2.convexHull(cv2.findNonZero(cv2.compare(photograph.max(-1), 20, cv2.CMP_GT)))
    return np.where(cv2.fillConvexPoly(photograph * 0, outline, (1, 1, 1)), photograph, 255)


_FORMS: dict[str, tuple[str, Callable[[np.ndarray], np.ndarray]]] = {
    "text in a corner": (".bmp", lambda x: cv2.putText(x, "OD 45", (5, 35), 0, 1, (255,) * 3, 2)),
    "off-centre in a wider frame": (".bmp", lambda x: np.pad(x, ((0, 100), (300, 0), (0, 0)))),
    "white surround": (".bmp", _on_white),
    "saved again as JPEG": (".jpg", lambda x: x),
}


def run(data: list[Path], only: str) -> Iterator[dict[str, Any]]:
    model = explain_tf.load()
    paths = [example.path for example in read_data(data).examples if example.split != TEST][::10]
    originals = model.grade(paths)
    for form, (suffix, change) in _FORMS.items():
        if only not in form:
            continue
        with tempfile.TemporaryDirectory() as folder:
            copies = [Path(folder, f"{number}{suffix}") for number in range(len(paths))]
            for path, copy in zip(paths, copies, strict=True):
                cv2.imwrite(str(copy), change(cv2.imread(str(path))))
            changed = model.grade(copies)
        moved = (changed.filter(like="p_") - originals.filter(like="p_")).abs().max(axis=1)
        yield {
            "form": form,
            "photographs": len(paths),
            "same_grade": (changed["grade"].fillna(-1) == originals["grade"].fillna(-1)).sum(),
            "median_change": moved.median(),
            "largest_change": moved.max(),
        }
