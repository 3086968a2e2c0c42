"""The verb `explain`: the tables of `predict`, the findings, the maps and the report."""

import os
from collections.abc import Iterator
from pathlib import Path

import cv2
import pandas as pd

from fundus_tf.images.files import Inputs
from fundus_tf.inference.findings import FINDING_COLUMNS
from fundus_tf.inference.patients import find_patients
from fundus_tf.inference.predictor import Predictor, each_attempt
from fundus_tf.inference.table import Graded, predictions_table
from fundus_tf.models.base import LesionModel
from fundus_tf.report.cards import card, refused_card
from fundus_tf.report.pages import Page
from fundus_tf.report.screening import write_report
from fundus_tf.utils.errors import Refused
from fundus_tf.utils.run_folder import claimed
from fundus_tf.utils.writing import atomic, digest, write_parts
from fundus_tf.workflows.predict import describe
from fundus_tf.workflows.screening import Screening

REPORT, FINDINGS = "report.html", "findings.csv"
_LONGEST_NAME = 255  # bytes, on common file systems


def explain(
    model: LesionModel,
    inputs: Inputs,
    out: Path,
    per_eye: bool = False,
    overwrite: bool = False,
    manifest: Path | None = None,
    command: str = "predict",
) -> pd.DataFrame:
    """As `predict`, with the maps and the report. A run can only overwrite the same `command`."""
    screening = Screening.of(inputs, per_eye, manifest)
    run = describe(model, inputs, command) | {"manifest": screening.manifest_id}
    names, files = list(screening.inputs), list(screening.inputs.values())
    page = Page(out, REPORT, digest([run, names]))
    outputs = [*screening.table_names, FINDINGS, *page.files(len(names)), *map(_map_name, inputs)]

    with claimed(out, run, outputs, overwrite), page.collecting():
        predictor, outcomes = Predictor(model, len(files)), []

        def work(row: int) -> tuple[Graded, pd.DataFrame]:
            try:
                result = predictor.explain(files[row], names[row])
                page.add(row, card(result, files[row]))
            except Refused as refusal:
                page.add(row, refused_card(files[row], names[row], refusal.status))
                raise
            with atomic(out / _map_name(names[row]), durable=False) as partial:
                partial.write_bytes(cv2.imencode(".png", result.lesion_map())[1])
            return Graded.of(result), result.findings

        def findings() -> Iterator[pd.DataFrame]:
            yield pd.DataFrame(columns=FINDING_COLUMNS)
            for found in each_attempt(work, range(len(names)), "Explaining"):
                outcome, rows = (Graded.of(found), ()) if isinstance(found, Refused) else found
                outcomes.append(outcome)
                if len(rows):
                    yield rows

        write_parts(out / FINDINGS, findings())
        table = predictions_table(names, outcomes, model.settings)
        screening.write_tables(table, model.settings, out)
        patients = find_patients(table, screening.owners, model.settings)
        write_report(page, model, patients, screening.notes, screening.has_patients)
        return table


def _map_name(image: str) -> str:
    folder, slash, name = image.rpartition("/")
    if len(os.fsencode(f"{name}.png")) > _LONGEST_NAME:
        name = f"{os.fsencode(name)[:200].decode(errors='ignore')}-{digest([name])}"
    return f"maps/{folder}{slash}{name}.png"
