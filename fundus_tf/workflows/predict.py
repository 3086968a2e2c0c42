"""The verb `predict`: photographs in, tables out."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from fundus_tf.images.decode import Picture
from fundus_tf.images.files import Inputs
from fundus_tf.inference.predictor import Predictor, each_attempt
from fundus_tf.inference.table import Graded, predictions_table
from fundus_tf.models.base import LesionModel
from fundus_tf.utils.run_folder import claimed
from fundus_tf.utils.writing import digest
from fundus_tf.workflows.screening import Screening


def grade_files(model: LesionModel, inputs: Mapping[str, Picture]) -> pd.DataFrame:
    """The rows of `predictions.csv`, with nothing written."""
    predictor = Predictor(model, len(inputs))
    outcomes = each_attempt(predictor.grade, list(inputs.values()), "Grading")
    return predictions_table(list(inputs), list(map(Graded.of, outcomes)), model.settings)


def predict(
    model: LesionModel,
    inputs: Inputs,
    out: Path,
    per_eye: bool = False,
    overwrite: bool = False,
    manifest: Path | None = None,
) -> pd.DataFrame:
    """Grade `inputs` into `predictions.csv` in the folder `out`, and return that table."""
    screening = Screening.of(inputs, per_eye, manifest)
    run = describe(model, inputs) | {"manifest": screening.manifest_id}
    with claimed(out, run, screening.table_names, overwrite):
        table = grade_files(model, screening.inputs)
        screening.write_tables(table, model.settings, out)
        return table


def describe(model: LesionModel, inputs: Inputs, command: str = "predict") -> dict[str, Any]:
    """What makes two runs the same one."""
    stats = ((name, path.stat()) for name, path in inputs.items() if path.exists())
    photographs = digest((name, stat.st_size, stat.st_mtime_ns) for name, stat in stats)
    return {"command": command, "model": model.identity(), "photographs": photographs}
