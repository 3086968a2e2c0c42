"""Photographs sorted into folders named by grade."""

from collections.abc import Sequence
from pathlib import Path

from fundus_tf.datasets import vocabulary as words
from fundus_tf.datasets.examples import UNGRADABLE, Dataset, Example
from fundus_tf.datasets.reading import Reading
from fundus_tf.datasets.tables import looks_like_messidor
from fundus_tf.datasets.vocabulary import SPLITS, parse_grade, plain
from fundus_tf.images.files import is_paperwork, is_picture
from fundus_tf.labels.labels import GRADE, ICDR_LABELS, MESSIDOR_LABELS, at_least
from fundus_tf.utils.errors import InputError


def read_grade_folders(reading: Reading, folder: Path, files: Sequence[Path]) -> Dataset:
    """Each of `files`, which lie under `folder`, gets an example or a reason."""
    dataset, classes = Dataset(), dict[Path, str]()
    reading.listed.update(files)
    for path in (path for path in files if not is_paperwork(path)):
        parts = path.parent.relative_to(folder).parts
        # The outermost, since patients' folders may be numbered too.
        name = next((part for part in parts if _is_class(part)), None)
        if not is_picture(path):
            dataset.left_out.append((str(path), "not a supported kind of picture"))
        elif name:
            classes[path] = name
        elif parts and parts[0].isdigit():
            raise InputError(f"{folder / parts[0]} is not named after a grade from 0 to 4.")
        else:
            dataset.left_out.append((str(path), "no label"))
    grades = {
        name: grade for name in {*classes.values()} if (grade := parse_grade(name)) is not None
    }
    scale = _scale(folder, grades, list(classes), reading.folder_label)
    for path, name in classes.items():
        parts = path.parent.relative_to(folder).parts
        split = next((SPLITS[plain(part)] for part in parts if plain(part) in SPLITS), "")
        patient, eye = words.patient_and_eye(path)
        labels = at_least(scale, grades[name]) if name in grades else {}
        example = Example(path, labels, folder.name, patient.casefold(), eye, split)
        (dataset.examples if labels else dataset.ungradable).append(example)
    dataset.left_out += [(str(example.path), UNGRADABLE) for example in dataset.ungradable]
    return dataset


def _is_class(name: str) -> bool:
    return parse_grade(name) is not None or plain(name) in words.UNGRADABLE


def _scale(
    folder: Path, grades: dict[str, int], paths: list[Path], label: str | None
) -> tuple[str, ...]:
    highest = max(grades.values(), default=0)
    if highest <= 1 and label and plain(label) != GRADE:
        return (plain(label).replace(" ", "_"),)
    if highest == 1 and not label and any(name.isdigit() for name in grades if grades[name]):
        raise InputError(
            f"{folder} has only the folders 0 and 1. Say what 1 means: --folder-label dr for any "
            f"DR, --folder-label {GRADE} for mild NPDR, or --folder-label NAME for another finding."
        )
    is_messidor = looks_like_messidor((path.name for path in paths), highest)
    return MESSIDOR_LABELS if is_messidor else ICDR_LABELS
