"""EyeWeS, Table 3: time per image and parameters.

    python -m experiments eyewes_table3 --out results

The machine must be otherwise idle.
"""

import time

import numpy as np
import tensorflow as tf

from experiments.study.report import Report, Row
from experiments.study.runs import EYEWES_BACKBONES
from experiments.study.study import Study
from eyewes_tf import EyeWeS
from eyewes_tf.cuts import FULL
from fundus_tf.metrics.image_level import with_intervals
from fundus_tf.utils.hardware import device_name

DATA = NEEDS = ()
PAPER = {
    "vgg16": (57.08, 75.39, 1.32, 3_446_081, 15_245_121),
    "resnet50": (33.74, 81.93, 2.43, 498_049, 25_691_009),
    "inception_v3": (38.92, 65.50, 1.68, 1_240_673, 23_715_265),
}


def report(study: Study) -> Report:
    size, rows = study.scale.changes.get("image_size", 512), []
    for backbone, name in EYEWES_BACKBONES.items():
        models = [EyeWeS(backbone, cut, size, weights=None) for cut in (None, FULL)]
        ours = _timed(models, study.scale.timings)
        ours |= {"EyeWeS parameters": models[0].count_params()}
        ours |= {"full parameters": models[1].count_params()}
        rows.append(Row(name, ours, f"{size} px; {device_name()}", PAPER[backbone], "a GTX 1060"))
    return Report(rows, [f"One image in a `tf.function`, {study.scale.timings} times in turns."])


def _timed(models: list[EyeWeS], turns: int) -> dict:
    image = tf.random.uniform((1, *models[0].input_shape[1:]), 0, 255)

    def milliseconds(model: EyeWeS) -> float:
        started = time.perf_counter()
        model.traced("decide")(model.traced("scores")(image)).numpy()
        return 1000 * (time.perf_counter() - started)

    times = np.array([list(map(milliseconds, models)) for _ in range(2 + turns)])[2:]  # once traced

    def measure(weights: np.ndarray) -> dict[str, float]:
        cut, full = np.average(times, axis=0, weights=weights)
        return {"EyeWeS, ms": cut, "full, ms": full, "times as fast": full / cut}

    return with_intervals(measure, np.arange(turns))
