"""The verb `explain`: the tables of `predict`, the maps and the report."""

import os
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from fundus_tf.images.files import Inputs
from fundus_tf.inference.predictor import Predictor, each_photograph
from fundus_tf.inference.table import predictions_table
from fundus_tf.models.base import LesionModel
from fundus_tf.report.pages import card, page_files, write_report
from fundus_tf.utils.run_folder import claimed
from fundus_tf.utils.writing import PARTIAL, atomic, digest
from fundus_tf.workflows.predict import describe, table_names, write_tables

REPORT = "report.html"
_LONGEST_NAME = 255  # bytes, on common file systems


def explain(
    model: LesionModel,
    inputs: Inputs,
    out: Path,
    per_eye: bool = False,
    overwrite: bool = False,
    command: str = "predict",
) -> pd.DataFrame:
    """As `predict`, with the maps and the report. A run can only overwrite the same `command`."""
    pages = (page.as_posix() for page in page_files(Path(REPORT), len(inputs)))
    outputs = [*table_names(per_eye), *pages, *map(_map_name, inputs)]

    # Cards wait on disk until their order is known, so memory does not grow with their number.
    with (
        claimed(out, describe(model, inputs, command), outputs, overwrite),
        tempfile.TemporaryDirectory(prefix=PARTIAL, dir=out) as cards,
    ):
        predictor, names = Predictor(model, list(inputs.values())), list(inputs)

        def work(row: int) -> np.ndarray:
            result = predictor.explain(inputs[names[row]], names[row])
            with atomic(out / _map_name(names[row]), durable=False) as partial:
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


def _map_name(image: str) -> str:
    folder, slash, name = image.rpartition("/")
    if len(os.fsencode(f"{name}.png")) > _LONGEST_NAME:
        name = f"{os.fsencode(name)[:200].decode(errors='ignore')}-{digest([name])}"
    return f"maps/{folder}{slash}{name}.png"
