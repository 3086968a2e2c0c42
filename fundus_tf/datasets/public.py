"""The quirks of public data sets. Each table is rewritten as a plain one, then read like any."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from fundus_tf.datasets import idrid
from fundus_tf.datasets.examples import TEST, TRAIN, VALIDATION, Dataset, Example
from fundus_tf.datasets.locate import Locator
from fundus_tf.datasets.reading import Reading
from fundus_tf.datasets.sheets import Row, Sheet
from fundus_tf.datasets.vocabulary import parse_grade

# Data sets that number their own patients: their patient 7 is not anyone else's patient 7.
SOURCES = (idrid.SOURCE, "EyePACS", "DeepDRiD", "ODIR", "e-ophtha")
# Grades that Messidor's distributor corrected after publishing the tables.
_MESSIDOR_ERRATA = {
    "20051020_63045_0100_PP": "0",
    "20051020_63936_0100_PP": "1",
    "20051020_64007_0100_PP": "3",
    "20060523_48477_0100_PP": "3",
}


def recognise(sheet: Sheet, locator: Locator) -> tuple[Sheet, Locator, str, str] | None:
    """The sheet, where its pictures are, its source and its split; None if it is no public one."""
    name, columns = sheet.path.name, sheet.titles

    def within(folder: str) -> Locator:
        return (
            Locator(sheet.path.parent / folder)
            if (sheet.path.parent / folder).is_dir()
            else locator
        )

    if name == "trainLabels.csv":
        return sheet, within("train"), "EyePACS", TRAIN
    if name == "retinopathy_solution.csv":
        return sheet.without("usage"), within("test"), "EyePACS", TEST
    if "left eye dr level" in columns and "image id" in columns:
        split = VALIDATION if "validation" in name else TRAIN
        return _rewritten(sheet, _deepdrid_row), locator, "DeepDRiD", split
    if "left diagnostic keywords" in columns and "filename" in columns:
        return _rewritten(sheet, _odir_row), within("preprocessed_images"), "ODIR", ""
    if {"ophthalmologic department", "image name", "retinopathy grade"} <= set(columns):
        return _rewritten(sheet, _messidor_row), locator, "Messidor", ""
    if "adjudicated gradable" in columns:
        return _rewritten(sheet, _messidor2_row), locator, "Messidor-2", ""
    if name == "train.csv" and list(columns) == ["id code", "diagnosis"]:
        return sheet, within("train_images"), "APTOS", TRAIN
    return None


def read_e_ophtha(reading: Reading, files: Sequence[Path]) -> Dataset:
    """e-ophtha MA (Decencière et al. 2013): a folder per visit, with or without lesions."""
    masks = {path.stem: path for path in files if path.parent.parent.name == "Annotation_MA"}
    dataset = Dataset()
    for path in (path for path in files if masks and path.suffix.lower() == ".jpg"):
        kind, visit = path.parent.parent.name, path.parent.name
        if kind == "healthy" or (kind == "MA" and path.stem in masks):
            lesions = {idrid.LESIONS["MA"]: masks[path.stem] if kind == "MA" else None}
            labels = {"dr": int(kind == "MA")}
            dataset.examples.append(Example(path, labels, "e-ophtha", visit, masks=lesions))
        elif kind == "MA":
            reading.listed.add(path)
            dataset.left_out.append((str(path), "mask not found"))
    return dataset


def _rewritten(sheet: Sheet, rewrite: Callable[[Row], Row]) -> Sheet:
    rows = [(number, rewrite(row)) for number, row in sheet.rows]
    return Sheet(sheet.path, {name: name for name in rows[0][1]}, rows) if rows else sheet


def _deepdrid_row(row: Row) -> Row:
    # Some names give the wrong eye; the filled column is right.
    eye = "left" if row["left eye dr level"] else "right"
    grade = row[f"{eye} eye dr level"]
    return {"image": row["image id"], "grade": grade, "patient": row["patient id"], "eye": eye}


def _odir_row(row: Row) -> Row:
    eye = "left" if "left" in row["filename"] else "right"
    # The full-width comma turns into a question mark in some copies.
    keywords = re.split("[,\uff0c?]", row[f"{eye} diagnostic keywords"])
    grades = [grade for keyword in keywords if (grade := _odir_grade(keyword)) is not None]
    worst = str(max(grades, default=""))
    return {"image": row["filename"], "grade": worst, "patient": row["id"], "eye": eye}


def _odir_grade(keyword: str) -> int | None:
    """None for another disease, a suspicion, or retinopathy of no stated grade."""
    if keyword.strip() == "normal fundus":
        return 0
    if keyword.strip() == "severe proliferative diabetic retinopathy":
        return 4
    return parse_grade(keyword) if "retinopathy" in keyword else None


def _messidor_row(row: Row) -> Row:
    grade = _MESSIDOR_ERRATA.get(Path(row["image name"]).stem, row["retinopathy grade"])
    return {"image": row["image name"], "messidor grade": grade}


def _messidor2_row(row: Row) -> Row:
    grade = row.get("adjudicated dr grade", row.get("diagnosis", ""))
    image = row.get("image id", row.get("id code", ""))
    return {"image": image, "icdr grade": grade, "gradable": row["adjudicated gradable"]}
