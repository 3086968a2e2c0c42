"""The verb `explain`: the tables of `predict`, the maps and the report."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from fundus_tf.images.files import Inputs
from fundus_tf.inference.predictor import Predictor, each_photograph
from fundus_tf.inference.table import predictions_table
from fundus_tf.models.base import LesionModel
from fundus_tf.report.pages import card, write_report
from fundus_tf.utils.writing import PARTIAL, atomic
from fundus_tf.workflows.predict import REPORT, holding, write_tables


def explain(
    model: LesionModel,
    inputs: Inputs,
    out: Path,
    per_eye: bool = False,
    overwrite: bool = False,
    command: str = "predict",
) -> pd.DataFrame:
    """As `predict`, with the maps and the report. A run can only overwrite the same `command`."""

    # Cards wait on disk until their order is known, so memory does not grow with their number.
    with (
        holding(out, model, inputs, overwrite, command),
        tempfile.TemporaryDirectory(prefix=PARTIAL, dir=out) as cards,
    ):
        predictor, names = Predictor(model, list(inputs.values())), list(inputs)

        def work(row: int) -> np.ndarray:
            result = predictor.explain(inputs[names[row]], names[row])
            with atomic(out / "maps" / f"{result.name}.png", durable=False) as partial:
                partial.write_bytes(cv2.imencode(".png", result.lesion_map())[1])
            Path(cards, str(row)).write_bytes(card(result).encode(errors="replace"))
            return result.probabilities

        outcomes = list(each_photograph(work, range(len(names)), "Explaining"))
        table = write_tables(
            predictions_table(names, outcomes, model.settings), model, out, per_eye
        )
        write_report(
            model, table, lambda row: Path(cards, str(row)).read_text("utf-8"), out / REPORT
        )
        return table
