"""Reading a data set: a table, a public download, or folders named by grade."""

import dataclasses
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from fundus_tf.datasets import idrid, public
from fundus_tf.datasets.columns import NO_GRADE
from fundus_tf.datasets.examples import TRAIN, Dataset, Example
from fundus_tf.datasets.folders import read_grade_folders
from fundus_tf.datasets.locate import Locator
from fundus_tf.datasets.reading import Reading
from fundus_tf.datasets.sheets import TABLE_SUFFIXES, NotALabelTable, Sheet, read_sheet
from fundus_tf.datasets.tables import read_examples
from fundus_tf.datasets.vocabulary import COLUMNS, SPLITS, plain
from fundus_tf.images.files import files_under, is_picture
from fundus_tf.labels.labels import UNKNOWN, target
from fundus_tf.utils.errors import InputError
from fundus_tf.utils.progress import say

Data = str | Path | Sequence[str | Path] | Dataset
# They come with public downloads and look like label tables, or like photographs.
_OTHER_TABLES = re.compile("sample.?submission|ultra-widefield|Challenge[123]_", re.IGNORECASE)
_MASK_FOLDERS = re.compile("Segmentation Groundtruths|Annotation_MA")
_NAME_FILLER = re.compile(r"(label|grade|image|annotation|set|split)s?|data(set)?|gt|dr|v?\d+")


def read_data(
    data: Data,
    *,
    labels: Sequence[str] | None = None,
    grade_column: str | None = None,
    folder_label: str | None = None,
    split_from_name: bool | None = None,
    images: str | Path | None = None,
) -> Dataset:
    """Read one data set or several. The options decide what the data leaves open.

    Args:
        data: label tables, folders that hold them, public downloads, or folders named by grade.
        labels: the labels to be learnt. These columns are read even if, like `gradable`, they
            are no labels by default.
        grade_column: the column that holds the DR grade, or "none".
        folder_label: what folders named 0 and 1 stand for: "dr", "grade" or a finding's name.
        split_from_name: whether a table named like `clinic_test.csv` holds that split.
        images: the folder in which the tables' photographs lie, if it is not the tables' own.
    """
    if isinstance(data, Dataset):
        return Dataset() + data
    if images and not Path(images).is_dir():
        raise InputError(f"There is no folder of photographs at {images}.")
    elsewhere = Locator(Path(images).absolute()) if images else None
    reading = Reading(labels or (), grade_column, folder_label, split_from_name, elsewhere)
    given = [data] if isinstance(data, str | Path) else data
    parts = {
        path: _read(reading, path) for path in dict.fromkeys(Path(p).absolute() for p in given)
    }
    if grade_column and plain(grade_column) not in {NO_GRADE, *reading.columns}:
        raise InputError(f"No label table has a column {grade_column!r}.")
    if reading.unread:
        say(f"Columns that are not read: {', '.join(reading.unread)}.")
    dataset = sum(parts.values(), Dataset())
    places = [(elsewhere.root, dataset)] if elsewhere else list(parts.items())
    nearby = {os.path.normpath(file) for place in places for file in _pictures_near(*place)}
    listed = map(os.path.normpath, reading.listed | {example.path for example in dataset.examples})
    dataset.left_out += [(file, "in no label table") for file in sorted(nearby.difference(listed))]
    return dataset


def report_left_out(left_out: Sequence[tuple[str, str]]) -> None:
    """Print a line for each reason, with its count and a few names."""
    for reason, count in Counter(reason for _, reason in left_out).items():
        some = [which for which, why in left_out if why == reason][:3]
        say(f"Left out {count} ({reason}): {'; '.join(some)}{'; ...' if count > 3 else ''}")


def _read(reading: Reading, path: Path) -> Dataset:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_dir():
        dataset = _read_folder(reading, path)
    else:
        dataset = _read_table(reading, path, Locator(path.parent))
    if not dataset.examples and not dataset.ungradable:
        report_left_out(dataset.left_out)
        raise InputError(
            f"Found no labelled photographs in {path}. Give a table with image and grade columns, "
            "a public data set as downloaded, or folders named by grade. If a table's photographs "
            "lie in another folder, name it with --images."
        )
    return dataset


def _read_folder(reading: Reading, folder: Path) -> Dataset:
    files = list(files_under(folder))
    dataset = idrid.read_segmentation(files) + public.read_e_ophtha(reading, files)
    locator = Locator(folder)
    for table in (path for path in files if path.suffix.lower() in TABLE_SUFFIXES):
        if not _OTHER_TABLES.search(str(table.relative_to(folder))):
            try:
                dataset += _read_table(reading, table, locator)
            except NotALabelTable as error:
                say(f"Not read: {error}")
    if not dataset.examples and not dataset.left_out:
        return read_grade_folders(reading, folder, files)
    return _merged(dataset)


def _read_table(reading: Reading, table: Path, locator: Locator) -> Dataset:
    if idrid.is_grading_table(table):
        return idrid.read_grading(reading, table)
    sheet = read_sheet(table)
    if known := public.recognise(sheet, locator):
        return read_examples(reading, *known)
    split, certain = _split_in_name(sheet, reading.split_from_name)
    dataset = read_examples(reading, sheet, locator, locator.root.name, split)
    if not certain:  # asked only now that it has proved to be a label table
        raise InputError(
            f"Is {table} the {split} set? Pass --split-from-name if so, else --no-split-from-name."
        )
    return dataset


def _split_in_name(sheet: Sheet, trusted: bool | None) -> tuple[str, bool]:
    """The split that a table's name gives, and whether the name can mean nothing else."""
    words = [word for word in plain(sheet.path.stem).split() if not _NAME_FILLER.fullmatch(word)]
    # "blood test results" gives none, and "clinic test" may.
    telling = words if trusted else words[:1] + words[-1:] if trusted is None else []
    split = next((SPLITS[word] for word in telling if word in SPLITS), "")
    if trusted or len(words) == 1 or split in ("", TRAIN):
        return split, True
    return ("", True) if "split" in map(COLUMNS.get, sheet.titles) else (split, False)


def _merged(dataset: Dataset) -> Dataset:
    """Several tables may list one photograph, if they don't contradict each other."""
    unique: dict[Path, Example] = {}
    for example in dataset.examples:
        earlier = unique.setdefault(example.path, example)
        labels = {**earlier.labels, **example.labels}
        pairs = ({target(earlier.labels, name), target(example.labels, name)} for name in labels)
        if any(len(pair - {UNKNOWN}) > 1 for pair in pairs):
            raise InputError(f"Two tables label {example.path} differently. Name the one to use.")
        split = earlier.split or example.split
        unique[example.path] = dataclasses.replace(earlier, labels=labels, split=split)
    ungradable = {example.path: example for example in dataset.ungradable}
    examples = [example for path, example in unique.items() if path not in ungradable]
    return Dataset(examples, dataset.left_out, list(ungradable.values()))


def _pictures_near(path: Path, dataset: Dataset) -> Iterator[Path]:
    """Those under a folder; for a table, those beside it or in the subfolders that it draws on."""
    drawn_on = {Path(os.path.normpath(example.path)).parent for example in dataset.examples}
    root = Path(os.path.normpath(path if path.is_dir() else path.parent))
    tops = {top for f in drawn_on if root in f.parents for top in f.relative_to(root).parts[:1]}
    for file in files_under(root, None if path.is_dir() else tops):
        if is_picture(file) and not _MASK_FOLDERS.search(str(file)):
            yield file
