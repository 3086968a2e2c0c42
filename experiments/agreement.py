"""How far the engine moves a model's answers from those of Keras.

    python -m experiments agreement --data ODIR --data run/model.keras

It takes 1,000 photographs, and the shipped models unless --data names model files.
"""

from collections.abc import Iterator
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
from fundus_tf.inference.predictor import Predictor, each_photograph
from fundus_tf.models.base import LesionModel

_PHOTOGRAPHS = 1000
_MOST_DRIFT = 0.02  # that a faster path may move a probability


def run(data: list[Path], only: str) -> Iterator[dict[str, Any]]:
    files = [path for path in data if path.suffix == ".keras"]
    examples = read_data([path for path in data if path not in files]).examples
    paths = [example.path for example in spread(examples, _PHOTOGRAPHS)]
    shipped = {"ExplAIn": explain_tf.load, "EyeWeS": eyewes_tf.load}
    models = {str(file): partial(keras.saving.load_model, file) for file in files} or shipped
    for name, load in models.items():
        if only in name:
            yield {"model": name, **compared(load(), paths)}


def compared(model: LesionModel, paths: list[Path]) -> dict[str, Any]:
    """The path that `predict` takes for these photographs, against the one for a single one."""
    predictors = Predictor(model), Predictor(model, len(paths))

    def both_ways(path: Path) -> list[np.ndarray]:
        image = replace(model.preparation, refuses=False).read(path).image
        return [predictor.score(image)[1] for predictor in predictors]

    rows = [found for _, found in each_photograph(both_ways, paths, "Grading") if found]
    exact, fast = np.swapaxes(rows, 0, 1)
    thresholds = (model.settings.thresholds, model.settings.thresholds.for_screening())
    drift = np.abs(fast - exact).max(1)
    changed = [each.decisions(fast) != each.decisions(exact) for each in thresholds]
    return {
        "photographs": len(exact),
        "changed_decisions": int(np.any(changed, (0, 2)).sum()),
        "moved_too_far": int((drift > _MOST_DRIFT).sum()),
        "largest_move": float(drift.max()),
    }
