"""Which of the user's photographs play each of the papers' data sets."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

import numpy as np

from fundus_tf.datasets.examples import TEST, VALIDATION, Dataset, Example
from fundus_tf.datasets.layouts import read_data
from fundus_tf.images.prepare import Preparation
from fundus_tf.labels.labels import ICDR_LABELS, UNKNOWN, Labels
from fundus_tf.training.data import TrainingData, prepare_data
from fundus_tf.utils.errors import InputError

_PUBLIC_FOLDER = re.compile(
    "idrid|odir|eyepacs|aptos|mexico|deepdr|messidor|e.?oph?tha", re.IGNORECASE
)


class Role(StrEnum):
    """The papers' data sets."""

    TRAINING = "OPHDIAT + EyePACS"
    OPHDIAT = "OPHDIAT evaluation set"
    IDRID = "IDRiD test set"
    DEEPDR = "DeepDRiD validation set"
    MASKS = "IDRiD, 143 photographs"
    MESSIDOR = "Messidor"
    E_OPHTHA = "e-ophtha MA"
    MICROANEURYSMS = "e-ophtha MA masks"


class MissingData(InputError):
    """A data set is not among those given."""


@dataclass(frozen=True)
class Selection:
    sources: tuple[str, ...]  # those of them that are given
    description: str  # {} stands for the sources that were found
    split: str = ""  # all of them, if empty
    masks: str = ""  # a pattern of names, to take photographs with masks
    per_grade: tuple[int, ...] = ()  # a sample of at most so many
    held_out: float = 0.0  # a share of the patients to make a test set of, the same in any study

    def of(self, examples: Sequence[Example]) -> list[Example]:
        sources = [source.lower() for source in self.sources]
        chosen = [
            e
            for e in map(self._marked, examples)
            if e.source.lower() in sources
            and self.split in ("", e.split)
            and (e.masks and re.search(self.masks, e.path.stem) if self.masks else e.labels)
        ]
        if not chosen:
            raise MissingData(f"No {' or '.join(self.sources)} in --data.")
        if not self.per_grade:
            return chosen
        order = np.random.default_rng(0).permutation(len(chosen))
        grades = np.array([grade_of(chosen[index]) for index in order])
        kept = [order[grades == grade][:count] for grade, count in enumerate(self.per_grade)]
        return [chosen[index] for index in np.sort(np.concatenate(kept))]

    def _marked(self, example: Example) -> Example:
        lot = zlib.crc32((example.patient or example.path.stem).encode()) / 2**32
        return replace(example, split=TEST) if lot < self.held_out else example


def grade_of(example: Example) -> int:
    steps = [example.labels.get(name, UNKNOWN) for name in ICDR_LABELS]
    return UNKNOWN if UNKNOWN in steps else sum(steps)


def read_downloads(folders: Sequence[Path]) -> list[Example]:
    """Each folder is a download, or holds some in folders that are named after them."""
    downloads = []
    for folder in folders:
        inside = [p for p in sorted(folder.glob("*/")) if _PUBLIC_FOLDER.search(p.name)]
        downloads += inside if inside and not _PUBLIC_FOLDER.search(folder.name) else [folder]
    return read_data(downloads).examples


def split_up(
    examples: list[Example],
    labels: Labels,
    preparation: Preparation,
    cache: Path,
    shares: tuple[float, float],
    seed: int,
) -> TrainingData:
    """Set aside a share for testing, then a share of the rest for validation."""
    test, validation = shares
    tested = []
    if test:  # the test set keeps even those that the quality check refuses
        unchecked = replace(preparation, refuses=False)
        found = prepare_data(Dataset(examples), labels, unchecked, cache, test, seed).members
        tested = [(replace(e, split=TEST), entry) for e, entry in found if e.split == VALIDATION]
        examples = [replace(e, split="") for e, _ in found if e.split != VALIDATION]
    data = prepare_data(Dataset(examples), labels, preparation, cache, validation, seed)
    return replace(data, members=data.members + tested)
