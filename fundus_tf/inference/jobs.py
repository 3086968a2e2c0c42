"""Grading and explaining many files."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from fundus_tf.errors import InputError
from fundus_tf.grader import Grader
from fundus_tf.images.files import files_under, outside_runs
from fundus_tf.inference.predictor import Predictor, each_photograph
from fundus_tf.inference.table import eyes_table, predictions_table
from fundus_tf.outputs import PARTIAL, atomic, claimed, digest, write_table

Inputs = dict[str, Path]  # by the name that the outputs use

PREDICTIONS, EYES, REPORT = "predictions.csv", "eyes.csv", "report.html"
GALLERY = "gallery.html"
_OUTPUTS = (PREDICTIONS, EYES, REPORT, GALLERY, "report", "maps")
# Any other file in a folder gets a row, so a picture in a format we can't read is not overlooked.
_PAPERWORK = (".csv", ".tsv", ".xls", ".xlsx", ".txt", ".md", ".json", ".xml", ".html", ".log")


def find_inputs(paths: str | Path | Sequence[str | Path]) -> Inputs:
    """Files, and those under folders, each named by its path from the folder they all share."""
    listed = [paths] if isinstance(paths, str | Path) else paths
    given = [Path(os.path.abspath(path)) for path in listed]  # noqa: PTH100, links keep their names
    files = []
    for path in given:
        found = outside_runs(list(files_under(path)), path) if path.is_dir() else []
        files += (
            [f for f in found if f.suffix.lower() not in _PAPERWORK] if path.is_dir() else [path]
        )
    if not any(map(os.path.lexists, files)):
        raise InputError(f"Found no photographs at {', '.join(map(str, listed))}.")
    root = os.path.commonpath([path if path.is_dir() else path.parent for path in given])
    return {file.relative_to(root).as_posix(): file for file in files}


def grade_files(model: Grader, inputs: Inputs) -> pd.DataFrame:
    predictor = Predictor(model, list(inputs.values()))
    outcomes = each_photograph(predictor.probabilities, list(inputs.values()), "Grading")
    return predictions_table(list(inputs), list(outcomes), model.settings)


def predict(
    model: Grader, inputs: Inputs, out: Path, per_eye: bool = False, overwrite: bool = False
) -> pd.DataFrame:
    with _holding(out, model, inputs, overwrite):
        return _write_tables(grade_files(model, inputs), model, out, per_eye)


def explain(
    model: Grader,
    inputs: Inputs,
    out: Path,
    per_eye: bool = False,
    overwrite: bool = False,
    command: str = "predict",
) -> pd.DataFrame:
    """As `predict`, with the maps and the report. A run can only overwrite the same `command`."""
    from fundus_tf.report.pages import card, write_report

    # Cards wait on disk until their order is known, so memory does not grow with their number.
    with (
        _holding(out, model, inputs, overwrite, command),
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
        table = _write_tables(
            predictions_table(names, outcomes, model.settings), model, out, per_eye
        )
        write_report(
            model, table, lambda row: Path(cards, str(row)).read_text("utf-8"), out / REPORT
        )
        return table


def gallery(model: Grader, inputs: Inputs, out: Path, overwrite: bool = False) -> pd.DataFrame:
    """Write the page of each map's strongest findings, and give each photograph's status."""
    from fundus_tf.report.gallery import Finding, findings, write_gallery

    with _holding(out, model, inputs, overwrite, "gallery"):
        predictor, names, statuses = Predictor(model, list(inputs.values())), list(inputs), []

        def found() -> Iterator[Finding]:
            for status, some in each_photograph(
                lambda name: findings(predictor.explain(inputs[name], name)), names, "Searching"
            ):
                statuses.append(status)
                yield from some or ()

        write_gallery(found(), model.settings, out / GALLERY)
    return pd.DataFrame({"image": names, "status": statuses})


@contextlib.contextmanager
def _holding(
    out: Path, model: Grader, inputs: Inputs, overwrite: bool, command: str = "predict"
) -> Iterator[None]:
    stats = ((name, path.stat()) for name, path in inputs.items() if path.exists())
    photographs = digest((name, stat.st_size, stat.st_mtime_ns) for name, stat in stats)
    run = {"command": command, "model": model.identity(), "photographs": photographs}
    with claimed(out, run, _OUTPUTS, overwrite):
        yield


def _write_tables(table: pd.DataFrame, model: Grader, out: Path, per_eye: bool) -> pd.DataFrame:
    write_table(out / PREDICTIONS, table)
    if per_eye:
        write_table(out / EYES, eyes_table(table, model.settings))
    return table
