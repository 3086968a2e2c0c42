"""Which column of a label table plays which part."""

import re
from collections.abc import Iterable

from fundus_tf.datasets import vocabulary as words
from fundus_tf.datasets.reading import Reading
from fundus_tf.datasets.sheets import NotALabelTable, Sheet
from fundus_tf.datasets.vocabulary import parse_grade, plain
from fundus_tf.labels.labels import ICDR_LABELS
from fundus_tf.utils.errors import InputError

NO_GRADE = "none"  # in place of a column's name
_NEVER_FLAGS = re.compile(r"id|index|.*\b(quality|(un)?grade?ab(le|ility))\b.*")
_SCALE_WORDS = re.compile(r"\b(grade|grading|stage|staging|severity|level|icdr|etdrs)\b")
_DR_WORDS = re.compile(r"\b(dr|retinopathy)\b")


def find_columns(sheet: Sheet, reading: Reading) -> tuple[dict[str, str], list[str]]:
    """The column of each role (image, grade, patient and so on), and the yes/no columns."""
    wanted, chosen = set(map(plain, reading.labels)), plain(reading.grade_column or "")
    roles = _roles(sheet, chosen, wanted)
    others = {name: _filled(sheet, name) for name in sheet.titles if name not in roles.values()}
    candidates = {
        name: values
        for name, values in others.items()
        if not (_NEVER_FLAGS.fullmatch(name) and name not in wanted)
        and not ("grade" in roles and name in ICDR_LABELS)
    }
    flags = [
        name
        for name, values in candidates.items()
        if _is_flag(values, with_slips=not wanted or name in wanted)
    ]
    if "grade" not in roles:
        suspects = [name for name, values in candidates.items() if _may_be_grade(name, values)]
        if suspects and chosen != NO_GRADE and not (wanted and wanted <= set(flags)):
            title = sheet.titles[suspects[0]]
            raise (InputError if flags else NotALabelTable)(
                f'{sheet.path}: is {title!r} the DR grade? If so, pass --grade-column "{title}". '
                f"If the table has no grade, pass --grade-column {NO_GRADE}."
            )
        if not flags:
            raise NotALabelTable(
                f'{sheet.path} has no "grade" column, and no label column of 0 and 1. '
                "Name a column with --grade-column or --labels."
            )
    reading.columns |= sheet.titles.keys()
    reading.unread |= {sheet.titles[name]: None for name in others if name not in flags}
    return roles, flags


def _roles(sheet: Sheet, chosen: str, wanted: set[str]) -> dict[str, str]:
    roles = {"image": next(name for name in words.IMAGE_COLUMNS if name in sheet.titles)}
    decided = chosen == NO_GRADE or chosen in sheet.titles
    for name in sheet.titles:
        role = words.COLUMNS.get(name)
        if not role or (role == "grade" and decided) or (role != "grade" and name in wanted):
            continue
        if roles.setdefault(role, name) != name:
            fix = "Choose with --grade-column" if role == "grade" else "Rename one of them"
            raise InputError(
                f"{sheet.path}: both {roles[role]!r} and {name!r} could be the {role}. {fix}."
            )
    if chosen in sheet.titles:
        roles["grade"] = chosen
    for name in () if decided else words.VAGUE_GRADE_COLUMNS:
        if name in sheet.titles and _not_yes_or_no(_filled(sheet, name)):
            roles.setdefault("grade", name)
    return roles


def _is_flag(values: list[str], with_slips: bool) -> bool:
    odd = _not_yes_or_no(values)
    # A typing slip must get a message, not cost its column. Other numbers are counts or a scale.
    if odd and (not with_slips or any(value.replace(" ", "").isdigit() for value in odd)):
        return False
    return len(odd) < len(values) / 2


def _may_be_grade(name: str, values: list[str]) -> bool:
    odd = _not_yes_or_no(values)
    if _SCALE_WORDS.search(name) or (_DR_WORDS.search(name) and len(odd) > len(values) / 2):
        return bool(values)
    return sum(parse_grade(value) is not None for value in odd) > len(odd) / 2


def _filled(sheet: Sheet, name: str) -> list[str]:
    values = (plain(row[name]) for _, row in sheet.rows)
    return [value for value in values if value not in words.NO_LABEL]


def _not_yes_or_no(values: Iterable[str]) -> list[str]:
    return [value for value in values if value not in words.FLAGS]
