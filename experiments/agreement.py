"""How far the fast paths move a model's answers from those of Keras in float32.

    python -m experiments agreement --data ODIR --data run/model.keras

It takes 1,000 photographs, and the shipped models unless --data names model files.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np

import explain_tf
import eyewes_tf
from experiments.study.gallery import spread
from fundus_tf.datasets.layouts import read_data
from fundus_tf.inference.engine import rounded_scores
from fundus_tf.inference.predictor import MOST_DRIFT, Predictor, each_photograph
from fundus_tf.models.base import LesionModel

_PHOTOGRAPHS = 1000
Way = Callable[[np.ndarray], np.ndarray]  # from a prepared image to its probabilities


def run(data: list[Path], only: str) -> Iterator[dict[str, Any]]:
    files = [path for path in data if path.suffix == ".keras"]
    examples = read_data([path for path in data if path not in files]).examples
    paths = [example.path for example in spread(examples, _PHOTOGRAPHS)]
    shipped = {"ExplAIn": explain_tf.load, "EyeWeS": eyewes_tf.load}
    models = {str(file): partial(keras.saving.load_model, file) for file in files} or shipped
    for name, load in models.items():
        if only in name:
            yield from ({"model": name, **row} for row in compared(load(), paths))


def compared(model: LesionModel, paths: list[Path]) -> Iterator[dict[str, Any]]:
    """A row for the path that `predict` takes, and for bfloat16 with no guard."""
    plain, default = Predictor(model), Predictor(model, paths)
    ways: dict[str, Way] = {
        "Keras": lambda image: plain.score(image)[1],
        "default": lambda image: default.score(image)[1],
    }
    if rounded := next(rounded_scores(model), None):
        ways["bfloat16 throughout"] = lambda image: plain.score_with(rounded, image)[1]

    def each_way(path: Path) -> list[np.ndarray]:
        image = replace(model.preparation, refuses=False).read(path).image
        return [way(image) for way in ways.values()]

    rows = [found for _, found in each_photograph(each_way, paths, "Grading") if found]
    exact, *others = np.swapaxes(rows, 0, 1)
    thresholds = (model.settings.thresholds, model.settings.thresholds.for_screening())
    for way, found in zip(list(ways)[1:], others, strict=True):
        drift = np.abs(found - exact).max(1)
        changed = [each.decisions(found) != each.decisions(exact) for each in thresholds]
        yield {
            "way": way,
            "photographs": len(exact),
            "changed_decisions": int(np.any(changed, (0, 2)).sum()),
            "moved_too_far": int((drift > MOST_DRIFT).sum()),
            "largest_move": float(drift.max()),
        }
