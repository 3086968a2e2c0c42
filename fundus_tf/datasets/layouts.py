"""Reading a data set: a table, a public download, or folders named by grade."""

import dataclasses
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from fundus_tf.datasets import idrid, public
from fundus_tf.datasets.examples import Dataset, Example
from fundus_tf.datasets.locate import Locator
from fundus_tf.datasets.sheets import TABLE_SUFFIXES, NotALabelTable, read_sheet
from fundus_tf.datasets.tables import looks_like_messidor, read_examples
from fundus_tf.datasets.vocabulary import SPLITS, parse_grade, patient_and_eye, plain
from fundus_tf.images.files import files_under, is_picture, outside_runs
from fundus_tf.labels.labels import ICDR_LABELS, MESSIDOR_LABELS, at_least
from fundus_tf.utils.errors import InputError
from fundus_tf.utils.progress import say

Data = str | Path | Sequence[str | Path] | Dataset
# They come with public downloads and look like label tables.
_OTHER_TABLES = re.compile("sample.?submission|ultra-widefield|Challenge[123]_", re.IGNORECASE)


def read_data(data: Data) -> Dataset:
    """One data set or several, mixed."""
    if isinstance(data, Dataset):
        return Dataset() + data
    paths = [data] if isinstance(data, str | Path) else data
    return sum((_read(Path(path).absolute()) for path in dict.fromkeys(paths)), Dataset())


def report_left_out(left_out: Sequence[tuple[str, str]]) -> None:
    for reason, count in Counter(reason for _, reason in left_out).items():
        some = [which for which, why in left_out if why == reason][:3]
        say(f"Left out {count} ({reason}): {'; '.join(some)}{'; ...' if count > 3 else ''}")


def _read(path: Path) -> Dataset:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    dataset = _read_folder(path) if path.is_dir() else _read_table(path, Locator(path.parent))
    if not dataset.examples:
        report_left_out(dataset.left_out)
        raise InputError(
            f"Found no labelled photographs in {path}. Give a table with image and grade columns, "
            "a public data set as downloaded, or folders named by grade."
        )
    return dataset


def _read_folder(folder: Path) -> Dataset:
    files = outside_runs(list(files_under(folder)), folder)
    dataset = idrid.read_segmentation(files) + public.read_e_ophtha(files)
    locator = Locator(folder)
    tables = [path for path in files if path.suffix.lower() in TABLE_SUFFIXES]
    for table in tables:
        if not _OTHER_TABLES.search(str(table.relative_to(folder))):
            try:
                dataset += _read_table(table, locator)
            except NotALabelTable as error:
                say(f"Not read: {error}")
    if not dataset.examples and not dataset.left_out:
        return _read_grade_folders(folder, files)
    if not tables or any(example.masks for example in dataset.examples):
        return dataset
    return _without_repeats(dataset, files)


def _read_table(table: Path, locator: Locator) -> Dataset:
    if idrid.is_grading_table(table):
        return idrid.read_grading(table)
    sheet = read_sheet(table)
    if known := public.recognise(sheet, locator):
        return read_examples(*known)
    split = next((SPLITS[word] for word in plain(table.stem).split() if word in SPLITS), "")
    return read_examples(sheet, locator, locator.root.name, split)


def _without_repeats(dataset: Dataset, files: Sequence[Path]) -> Dataset:
    """Several tables may list one photograph, and none may list another."""
    unique: dict[Path, Example] = {}
    for example in dataset.examples:
        earlier = unique.setdefault(example.path, example)
        if earlier.labels != example.labels:
            raise InputError(f"Two tables label {example.path} differently. Name the one to use.")
        unique[example.path] = dataclasses.replace(earlier, split=earlier.split or example.split)
    folders = {path.parent for path in unique}
    unlisted = sum(is_picture(p) and p.parent in folders and p not in unique for p in files)
    if unlisted:
        say(f"{unlisted} photographs lie beside the labelled ones but have no label.")
    return Dataset(list(unique.values()), dataset.left_out)


def _read_grade_folders(folder: Path, files: Sequence[Path]) -> Dataset:
    dataset, graded = Dataset(), []
    for path in filter(is_picture, files):
        parts = path.parent.relative_to(folder).parts
        grades = [grade for part in parts if (grade := parse_grade(part)) is not None]
        if grades:  # the outermost, since patients' folders may be numbered too
            graded.append((path, grades[0], parts))
        elif parts and parts[0].isdigit():
            raise InputError(f"{folder / parts[0]} is not named after a grade from 0 to 4.")
        else:
            dataset.left_out.append((str(path), "no label"))
    highest = max((grade for _, grade, _ in graded), default=0)
    is_messidor = looks_like_messidor((path.name for path, _, _ in graded), highest)
    for path, grade, parts in graded:
        labels = at_least(MESSIDOR_LABELS if is_messidor else ICDR_LABELS, grade)
        split = next((SPLITS[plain(part)] for part in parts if plain(part) in SPLITS), "")
        dataset.examples.append(Example(path, labels, folder.name, *patient_and_eye(path), split))
    return dataset
