"""A label table's rows as examples."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fundus_tf.datasets import vocabulary as words
from fundus_tf.datasets.columns import find_columns
from fundus_tf.datasets.examples import UNGRADABLE, Dataset, Example
from fundus_tf.datasets.locate import Locator
from fundus_tf.datasets.reading import Reading
from fundus_tf.datasets.sheets import Row, Sheet
from fundus_tf.datasets.vocabulary import plain
from fundus_tf.labels.labels import ICDR_LABELS, MESSIDOR_LABELS, Cells, at_least
from fundus_tf.utils.errors import InputError

_MESSIDOR_FILE = re.compile(r"\d{8}_\d+_\d{4}_pp\.tiff?", re.IGNORECASE)
# Each source counts its patients from 1. Longer ids, or ids with letters, may well be shared.
_SERIAL_NUMBER = re.compile(r"\d{1,5}")


def read_examples(
    reading: Reading, sheet: Sheet, locator: Locator, source: str, split: str = ""
) -> Dataset:
    """`source` and `split` apply to the rows that don't give their own."""
    columns, flags = find_columns(sheet, reading)
    scale = _scale(sheet, columns)
    beside = sheet.path.parent
    if reading.images:
        locator, beside = reading.images, reading.images.root
    dataset, first_rows = Dataset(), dict[Path, tuple[int, Example]]()
    for number, row in sheet.rows:
        cells = {role: row[name] for role, name in columns.items()}
        place = f"{sheet.path.name}, row {number} ({cells['image']})"
        try:
            labels = _labels(cells.get("grade", ""), scale, {name: row[name] for name in flags})
            ungradable = _is_ungradable(cells)
            eye = _lookup(words.EYES, cells.get("eye", ""), "an eye (left or right)")
            part = _lookup(words.SPLITS, cells.get("split", ""), "train, validation or test")
            path = locator.find(cells["image"], beside) if cells["image"] else None
        except InputError as error:
            raise sheet.error(number, str(error)) from None
        if path:
            reading.listed.add(path)
        if path is None or not (labels or ungradable):
            dataset.left_out.append((place, "no label" if path else "image not found"))
            continue
        named_patient, named_eye = words.patient_and_eye(path)
        patient = cells.get("patient", "")
        patient = (named_patient if plain(patient) in words.NO_VALUE else patient).casefold()
        example = Example(
            path,
            {} if ungradable else labels,
            cells.get("source") or source,
            patient,
            eye or named_eye,
            part or split,
            local_patient=bool(cells.get("source") and _SERIAL_NUMBER.fullmatch(patient)),
        )
        first, earlier = first_rows.setdefault(path, (number, example))
        if earlier != example:
            raise sheet.error(
                number, f"{cells['image']} is also in row {first}, with other values."
            )
        if first == number and ungradable:
            dataset.left_out.append((place, UNGRADABLE))
            dataset.ungradable.append(example)
        elif first == number:
            dataset.examples.append(example)
    return dataset


def looks_like_messidor(names: Iterable[str], highest_grade: int) -> bool:
    """Messidor-2 has the same names with ICDR grades, but no TIFF files."""
    return highest_grade < 4 and any(_MESSIDOR_FILE.search(name) for name in names)


def _scale(sheet: Sheet, columns: dict[str, str]) -> tuple[str, ...]:
    column = columns.get("grade")
    if not column or "icdr" in column or "adjudicated" in column:
        return ICDR_LABELS
    if column == "messidor grade" or "ophthalmologic department" in sheet.titles:
        return MESSIDOR_LABELS
    names = (row[columns["image"]] for _, row in sheet.rows)
    highest = max((words.parse_grade(row[column]) or 0 for _, row in sheet.rows), default=0)
    return MESSIDOR_LABELS if looks_like_messidor(names, highest) else ICDR_LABELS


def _labels(cell: str, scale: tuple[str, ...], flags: Row) -> Cells:
    """What a row's grade `cell` and its yes/no cells tell."""
    known = {
        name.replace(" ", "_"): _lookup(words.FLAGS, value, f"0 or 1 in column {name!r}")
        for name, value in flags.items()
        if plain(value) not in words.NO_LABEL
    }
    steps = [known[name] for name in ICDR_LABELS if name in known]
    if steps != sorted(steps, reverse=True):
        raise InputError(
            f'{", ".join(ICDR_LABELS)} mean "at least this grade". Use a grade column.'
        )
    if plain(cell) in words.NO_LABEL:
        return known
    grade = words.parse_grade(cell)
    if grade is None or grade > len(scale):
        raise InputError(f"{cell!r} is not a grade from 0 to {len(scale)} or the name of one.")
    if known.pop("dr", grade > 0) != (grade > 0):
        raise InputError(f"dr is {flags['dr']}, which contradicts the grade {cell}.")
    return {**at_least(scale, grade), **known}


def _is_ungradable(cells: Row) -> bool:
    return (
        plain(cells.get("grade", "")) in words.UNGRADABLE
        or _lookup(words.GRADABLE, cells.get("gradable", ""), "0 or 1 for gradable") == 0
        or _lookup(words.FLAGS, cells.get("ungradable", ""), "0 or 1 for ungradable") == 1
    )


def _lookup(meanings: dict[str, Any], cell: str, expected: str) -> Any:
    if plain(cell) in words.NO_VALUE:
        return None
    if plain(cell) not in meanings or cell.startswith("-"):
        raise InputError(f"expected {expected}, not {cell!r}.")
    return meanings[plain(cell)]
