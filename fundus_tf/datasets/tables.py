"""A label table's rows as examples."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from fundus_tf.datasets import vocabulary as words
from fundus_tf.datasets.examples import Dataset, Example
from fundus_tf.datasets.locate import Locator
from fundus_tf.datasets.sheets import NotALabelTable, Sheet
from fundus_tf.datasets.vocabulary import plain
from fundus_tf.labels.labels import ICDR_LABELS, MESSIDOR_LABELS, at_least
from fundus_tf.utils.errors import InputError

Cells = dict[str, str]
_MESSIDOR_FILE = re.compile(r"\d{8}_\d+_\d{4}_pp\.tiff?", re.IGNORECASE)


def read_examples(sheet: Sheet, locator: Locator, source: str, split: str = "") -> Dataset:
    """`source` and `split` apply to the rows that don't give their own."""
    columns = _columns(sheet)
    read_labels = _label_reader(sheet, columns)
    dataset, first_rows = Dataset(), dict[Path, tuple[int, Example]]()
    for number, row in sheet.rows:
        cells = {role: row[name] for role, name in columns.items()}
        place = f"{sheet.path.name}, row {number} ({cells['image']})"
        try:
            labels = read_labels(row)
            eye = _lookup(words.EYES, cells.get("eye", ""), "an eye (left or right)")
            part = _lookup(words.SPLITS, cells.get("split", ""), "train, validation or test")
            path = locator.find(cells["image"], sheet.path.parent) if cells["image"] else None
        except InputError as error:
            raise sheet.error(number, str(error)) from None
        if path is None or labels is None:
            dataset.left_out.append((place, "no label" if path else "image not found"))
            continue
        named_patient, named_eye = words.patient_and_eye(path)
        patient = cells.get("patient", "").casefold()
        example = Example(
            path,
            labels,
            cells.get("source") or source,
            named_patient if plain(patient) in words.NO_VALUE else patient,
            eye or named_eye,
            part or split,
        )
        first, earlier = first_rows.setdefault(path, (number, example))
        if earlier != example:
            raise sheet.error(
                number, f"{cells['image']} is also in row {first}, with other values."
            )
        if first == number:
            dataset.examples.append(example)
    return dataset


def looks_like_messidor(names: Iterable[str], highest_grade: int) -> bool:
    """Messidor-2 has the same names with ICDR grades, but no TIFF files."""
    return highest_grade < 4 and any(_MESSIDOR_FILE.search(name) for name in names)


def _columns(sheet: Sheet) -> dict[str, str]:
    """Which column plays which part."""
    columns = {"image": next(name for name in words.IMAGE_COLUMNS if name in sheet.titles)}
    for name in sheet.titles:
        if (role := words.COLUMNS.get(name)) and columns.setdefault(role, name) != name:
            raise InputError(
                f"{sheet.path}: both {columns[role]!r} and {name!r} could be the {role}. "
                "Rename one of them."
            )
    for name in words.VAGUE_GRADE_COLUMNS:
        if name in sheet.titles and not set(_filled(sheet, name)) <= set(words.FLAGS):
            columns.setdefault("grade", name)
    return columns


def _label_reader(
    sheet: Sheet, columns: dict[str, str]
) -> Callable[[Cells], Mapping[str, int] | None]:
    if "grade" in columns:
        scale = _scale(sheet, columns)
        return lambda row: _graded(row[columns["grade"]], scale)

    def is_label(name: str) -> bool:
        # Mostly, not only, 0 and 1: a typing slip must get a message, not cost its column.
        flags = [value in words.FLAGS for value in _filled(sheet, name)]
        return name not in (*columns.values(), "id", "index") and sum(flags) > len(flags) / 2

    names = list(filter(is_label, sheet.titles))
    if not names:
        raise NotALabelTable(f'{sheet.path} has no "grade" column, and no column of 0 and 1.')

    def flagged(row: Cells) -> Mapping[str, int] | None:
        labels = {
            name.replace(" ", "_"): _lookup(words.FLAGS, row[name], f"0 or 1 in column {name!r}")
            for name in names
        }
        if None in labels.values():
            return None
        steps = [labels[name] for name in ICDR_LABELS if name in labels]
        if steps != sorted(steps, reverse=True):
            raise InputError(
                f'{", ".join(ICDR_LABELS)} mean "at least this grade". Use a grade column.'
            )
        return labels

    return flagged


def _scale(sheet: Sheet, columns: dict[str, str]) -> tuple[str, ...]:
    column = columns["grade"]
    if column == "messidor grade" or "ophthalmologic department" in sheet.titles:
        return MESSIDOR_LABELS
    names = (row[columns["image"]] for _, row in sheet.rows)
    highest = max((words.parse_grade(row[column]) or 0 for _, row in sheet.rows), default=0)
    says_icdr = "icdr" in column or "adjudicated" in column
    return MESSIDOR_LABELS if not says_icdr and looks_like_messidor(names, highest) else ICDR_LABELS


def _graded(cell: str, scale: tuple[str, ...]) -> Mapping[str, int] | None:
    if plain(cell) in words.NO_VALUE:
        return None
    grade = words.parse_grade(cell)
    if grade is None or grade > len(scale):
        raise InputError(f"{cell!r} is not a grade from 0 to {len(scale)} or the name of one.")
    return at_least(scale, grade)


def _filled(sheet: Sheet, name: str) -> list[str]:
    values = (plain(row[name]) for _, row in sheet.rows)
    return [value for value in values if value not in words.NO_VALUE]


def _lookup(meanings: dict[str, Any], cell: str, expected: str) -> Any:
    if plain(cell) in words.NO_VALUE:
        return None
    if plain(cell) not in meanings or cell.startswith("-"):
        raise InputError(f"expected {expected}, not {cell!r}.")
    return meanings[plain(cell)]
