"""The verb `predict`: photographs in, tables out."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from fundus_tf.images.decode import Picture
from fundus_tf.images.files import Inputs
from fundus_tf.inference.predictor import Predictor, each_photograph
from fundus_tf.inference.table import eyes_table, predictions_table
from fundus_tf.models.base import LesionModel
from fundus_tf.utils.progress import say
from fundus_tf.utils.run_folder import claimed
from fundus_tf.utils.writing import digest, write_table

PREDICTIONS, EYES = "predictions.csv", "eyes.csv"


def grade_files(model: LesionModel, inputs: Mapping[str, Picture]) -> pd.DataFrame:
    """The rows of `predictions.csv`, with nothing written."""
    predictor = Predictor(model, list(inputs.values()))
    outcomes = each_photograph(predictor.probabilities, list(inputs.values()), "Grading")
    return predictions_table(list(inputs), list(outcomes), model.settings)


def predict(
    model: LesionModel, inputs: Inputs, out: Path, per_eye: bool = False, overwrite: bool = False
) -> pd.DataFrame:
    """Grade `inputs` into `predictions.csv` in the folder `out`, and return that table."""
    with claimed(out, describe(model, inputs), table_names(per_eye), overwrite):
        return write_tables(grade_files(model, inputs), model, out, per_eye)


def describe(model: LesionModel, inputs: Inputs, command: str = "predict") -> dict[str, str]:
    """What makes two runs the same one."""
    stats = ((name, path.stat()) for name, path in inputs.items() if path.exists())
    photographs = digest((name, stat.st_size, stat.st_mtime_ns) for name, stat in stats)
    return {"command": command, "model": model.identity(), "photographs": photographs}


def table_names(per_eye: bool) -> list[str]:
    """The files of `write_tables`."""
    return [PREDICTIONS, EYES] if per_eye else [PREDICTIONS]


def write_tables(table: pd.DataFrame, model: LesionModel, out: Path, per_eye: bool) -> pd.DataFrame:
    """Write the photographs' `table`, and perhaps the eyes', and return the former."""
    write_table(out / PREDICTIONS, table)
    if per_eye:
        write_table(out / EYES, eyes := eyes_table(table, model.settings))
        if unplaced := (eyes["eye"] == "").sum():
            say(
                f"{unplaced} of {len(table)} photographs have no patient and eye in their name "
                f"(as 16_left.jpg has). Each is a row of its own in {EYES}."
            )
    return table
