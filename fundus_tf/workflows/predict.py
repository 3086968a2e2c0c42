"""The verb `predict`: photographs in, tables out."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from fundus_tf.images.files import Inputs
from fundus_tf.inference.predictor import Predictor, each_photograph
from fundus_tf.inference.table import eyes_table, predictions_table
from fundus_tf.models.base import LesionModel
from fundus_tf.utils.run_folder import claimed
from fundus_tf.utils.writing import digest, write_table

PREDICTIONS, EYES, REPORT = "predictions.csv", "eyes.csv", "report.html"
GALLERY = "gallery.html"
_OUTPUTS = (PREDICTIONS, EYES, REPORT, GALLERY, "report", "maps")


def grade_files(model: LesionModel, inputs: Inputs) -> pd.DataFrame:
    predictor = Predictor(model, list(inputs.values()))
    outcomes = each_photograph(predictor.probabilities, list(inputs.values()), "Grading")
    return predictions_table(list(inputs), list(outcomes), model.settings)


def predict(
    model: LesionModel, inputs: Inputs, out: Path, per_eye: bool = False, overwrite: bool = False
) -> pd.DataFrame:
    with holding(out, model, inputs, overwrite):
        return write_tables(grade_files(model, inputs), model, out, per_eye)


@contextlib.contextmanager
def holding(
    out: Path, model: LesionModel, inputs: Inputs, overwrite: bool, command: str = "predict"
) -> Iterator[None]:
    stats = ((name, path.stat()) for name, path in inputs.items() if path.exists())
    photographs = digest((name, stat.st_size, stat.st_mtime_ns) for name, stat in stats)
    run = {"command": command, "model": model.identity(), "photographs": photographs}
    with claimed(out, run, _OUTPUTS, overwrite):
        yield


def write_tables(table: pd.DataFrame, model: LesionModel, out: Path, per_eye: bool) -> pd.DataFrame:
    write_table(out / PREDICTIONS, table)
    if per_eye:
        write_table(out / EYES, eyes_table(table, model.settings))
    return table
