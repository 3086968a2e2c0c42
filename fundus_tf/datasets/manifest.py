"""A table that says whose eye each photograph shows."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from fundus_tf.datasets import vocabulary as words
from fundus_tf.datasets.locate import Locator
from fundus_tf.datasets.sheets import NotALabelTable, Sheet, read_sheet
from fundus_tf.images.files import Inputs
from fundus_tf.utils.errors import InputError

# What a spreadsheet makes of a long number. Several patients may then share it.
_ROUNDED_ID = re.compile(r"\d([.,]\d+)?e\+\d+", re.IGNORECASE)


@dataclass
class Manifest:
    """A manifest's rows, matched to the photographs of one run."""

    listed: dict[str, tuple[str, str]] = field(default_factory=dict)  # patient and eye, by name
    lost: Inputs = field(default_factory=dict)  # files that a patient of this run should have
    unused: list[str] = field(default_factory=list)  # rows about other photographs


def read_manifest(table: Path, inputs: Inputs) -> Manifest:
    """The columns are `image`, `patient` and perhaps `eye`."""
    try:
        sheet = read_sheet(table)
    except NotALabelTable:
        raise InputError(f"{table} has no header row with image, patient and eye.") from None
    columns, names = _columns(sheet), _Names(inputs, table.parent)
    manifest, others = Manifest(), []
    first_rows, spellings = dict[str | None, int](), dict[str, str]()
    for number, row in sheet.rows:
        written, patient, eye = (row.get(column, "") for column in columns)
        try:
            patient, eye, name = _patient(patient), _eye(eye), names.find(written)
        except InputError as error:
            raise sheet.error(number, str(error)) from None
        owner = spellings.setdefault(patient.casefold(), patient), eye
        if name is None:
            others.append((written or f"row {number}", owner))
        elif manifest.listed.setdefault(name, owner) != owner:
            first = first_rows[name]
            raise sheet.error(number, f"{written} is also in row {first}, with other values.")
        first_rows.setdefault(name, number)
    if not manifest.listed:
        raise InputError(f"{table} lists none of the photographs, such as {next(iter(inputs))}.")

    present = {patient for patient, _ in manifest.listed.values() if patient}
    for written, owner in others:
        name, paths = _inner_name(written), names.paths(written)
        if owner[0] in present and name not in inputs and not any(map(os.path.exists, paths)):
            manifest.listed[name], manifest.lost[name] = owner, paths[0]
        else:
            manifest.unused.append(written)
    return manifest


class _Names:
    """A path starts at the table's folder or the photographs', or is as loose as a data set's."""

    def __init__(self, inputs: Inputs, beside: Path) -> None:
        name, path = next(iter(inputs.items()))
        self._folders = beside, path.parents[name.count("/")]
        self._by_path = {str(path): name for name, path in inputs.items()}
        self._locator = Locator(self._folders[1], inputs.values())

    def paths(self, written: str) -> list[Path]:
        return [folder / written.replace("\\", "/") for folder in self._folders]

    def find(self, written: str) -> str | None:
        exact = next(filter(None, map(self._name, self.paths(written))), None)
        return exact or self._name(self._locator.find(written, self._locator.root))

    def _name(self, path: Path | None) -> str | None:
        return self._by_path.get(os.path.abspath(path)) if path else None  # noqa: PTH100


def _columns(sheet: Sheet) -> list[str]:
    """Those of the image, the patient and the eye."""
    columns = [next(name for name in words.IMAGE_COLUMNS if name in sheet.titles)]
    for role in ("patient", "eye"):
        found = [name for name in sheet.titles if words.COLUMNS.get(name) == role]
        if len(found) > 1:
            both = f"both {found[0]!r} and {found[1]!r}"
            raise InputError(f"{sheet.path}: {both} could be the {role}. Rename one of them.")
        columns += found or [""]
    if not columns[1]:
        titles = ", ".join(sheet.titles.values())
        raise InputError(f'{sheet.path} has no "patient" column. It has: {titles}.')
    return columns


def _patient(cell: str) -> str:
    if _ROUNDED_ID.fullmatch(cell):
        raise InputError(f"the patient {cell} is a rounded number. Save that column as text.")
    return "" if words.plain(cell) in words.NO_PATIENT else " ".join(cell.split())


def _eye(cell: str) -> str:
    if (word := words.plain(cell)) not in (*words.EYES, *words.NO_VALUE, "unknown"):
        raise InputError(f"expected an eye (left or right), not {cell!r}.")
    return words.EYES.get(word, "")


def _inner_name(written: str) -> str:
    """Outputs are named after it, so it must not lead out of their folder."""
    path = PureWindowsPath(written)
    return "/".join(part for part in path.parts if part not in (path.anchor, ".."))
