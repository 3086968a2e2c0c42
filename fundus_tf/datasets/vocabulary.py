"""The words that people and public data sets use for columns, grades, eyes and splits."""

import re
import unicodedata
from pathlib import PurePath

from fundus_tf.datasets.examples import TEST, TRAIN, VALIDATION


def plain(text: str) -> str:
    """Lower case, with one space for each run of anything but letters and digits."""
    return re.sub(r"[\W_]+", " ", unicodedata.normalize("NFKC", text).casefold()).strip()


def _meanings(words: dict) -> dict:
    return {word: meaning for meaning, listed in words.items() for word in listed.split(", ")}


# Where a table has several image columns, the earliest of these is read.
IMAGE_COLUMNS = (
    *("image", "filename", "file name", "image path", "image file", "path", "filepath"),
    *("file path", "file", "image name", "imagename", "image id", "imageid", "id code"),
    *("photograph", "photo", "img", "images"),
)
COLUMNS = _meanings(
    {
        "grade": "grade, level, diagnosis, retinopathy grade, adjudicated dr grade, dr grade, "
        "dr level, icdr, icdr grade, dr icdr, severity, messidor grade",
        "patient": "patient, patient id, patientid, patient no, patient number, subject id",
        "eye": "eye, side, laterality",
        "split": "split, set, subset, partition",
        "source": "source, data set, dataset",
        "gradable": "gradable, gradeable, is gradable",
        "ungradable": "ungradable, ungradeable",
    }
)
VAGUE_GRADE_COLUMNS = ("label", "class", "target", "dr")  # a grade, unless all are 0 or 1

_GRADES = _meanings(  # each list ends with the folder's name in RETFound's splits
    {
        0: "no, none, normal, healthy, no apparent, nodr, anodr",
        1: "mild, bmilddr",
        2: "moderate, cmoderatedr",
        3: "severe, very severe, dseveredr",
        4: "pdr, proliferative, proliferate, eproliferativedr",
    }
)
_GRADE_FILLER = re.compile(r"\b(non ?proliferative|npdr|dr|diabetic|retinopathy|grade|level)\b")
NO_VALUE = ("", "na", "n a", "nan", "null")
# Software that removes identities gives every patient the same one of these.
NO_PATIENT = (*NO_VALUE, "unknown", "none", "anon", "anonymous", "anonymized", "anonymised")
UNGRADABLE = ("u", "ungradable", "ungradeable", "not gradable")
NO_LABEL = (*NO_VALUE, *UNGRADABLE, "unknown")
FLAGS = _meanings({0: "0, no, n, false", 1: "1, yes, y, true"})
GRADABLE = FLAGS | {"gradable": 1, "gradeable": 1} | dict.fromkeys(UNGRADABLE, 0)
EYES = _meanings({"left": "left, l, os, oi, le, left eye", "right": "right, r, od, re, right eye"})
SPLITS = _meanings(
    {
        TRAIN: "train, training, training set",
        VALIDATION: "validation, val, valid, dev, validation set",
        TEST: "test, testing, test set, testing set, holdout",
    }
)
_ANY_CASE = re.IGNORECASE | re.ASCII
_ENDS_WITH_EYE = re.compile(r"(.+?)[_ -](left|right|os|od|l|r)(?:[_ -]?\d+)?", _ANY_CASE)
_EYE_WORDS = [  # a single letter may be an initial, so it counts only where no word does
    re.compile(f"[_ -]({words})(?![a-z])", _ANY_CASE)
    for words in ("left|right|os|oi|od|le|re", "l|r")
]


def whole(text: str) -> str:
    """Drop the decimals that a spreadsheet adds to a whole number."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", text)


def parse_grade(text: str) -> int | None:
    """An ICDR grade from "2", "2.0", "Moderate NPDR" or "2 - moderate"; None if it is no grade."""
    if re.match(r"[-−<>]\s*\d|[.,]\d|.*\d[.,]\d|.*[+?]", text := whole(text.strip())):
        return None
    words = " ".join(_GRADE_FILLER.sub("", plain(text)).split())
    match = re.fullmatch(
        r"([0-4])?(?: ?(\D+))?", words.removeprefix("0") if words[1:].isdigit() else words
    )
    if not match:
        return None
    number, name = match.groups()
    said = {*([int(number)] if number else []), *([_GRADES.get(name)] if name else [])}
    return said.pop() if len(said) == 1 else None


def patient_and_eye(path: PurePath, loosely: bool = False) -> tuple[str, str]:
    """From a name such as 16_left.jpeg, 16_OD_2.png or 16_l1.jpg; else two empty strings.

    `loosely` also reads names that go on after the eye, such as P900_OS_macula.jpg.
    """
    for pattern in _EYE_WORDS if loosely else ():
        if sides := {EYES[word.lower()] for word in pattern.findall(path.stem)}:
            match = re.match(f"(.+?){pattern.pattern}", path.stem, _ANY_CASE)
            return (match[1], sides.pop()) if match and len(sides) == 1 else ("", "")
    match = _ENDS_WITH_EYE.fullmatch(path.stem)
    return (match[1], EYES[match[2].lower()]) if match else ("", "")
