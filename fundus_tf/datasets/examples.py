"""Labelled photographs, however they were listed."""

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fundus_tf.settings import DR_LABELS, ICDR_LABELS

TRAIN, VALIDATION, TEST = "train", "validation", "test"
# Messidor grades count lesions, so only "none" against "some" means the same as on the ICDR scale.
MESSIDOR_LABELS = ("messidor_1", "messidor_2", "messidor_3")
ANY_DR = (DR_LABELS[0], ICDR_LABELS[0], MESSIDOR_LABELS[0])


@dataclass(frozen=True, slots=True)
class Example:
    path: Path
    labels: Mapping[str, int]  # empty for a photograph that has only masks
    source: str = ""  # the data set
    patient: str = ""
    eye: str = ""
    split: str = ""
    masks: Mapping[str, Path | None] | None = None  # by lesion type; None for no such lesion

    def label(self, name: str) -> float:
        """0 or 1, or NaN if this photograph's labels don't say."""
        for synonym in (name, *(ANY_DR if name in ANY_DR else ())):
            if synonym in self.labels:
                return self.labels[synonym]
        return np.nan


@dataclass
class Dataset:
    examples: list[Example] = field(default_factory=list)
    left_out: list[tuple[str, str]] = field(default_factory=list)  # which, and why

    def __add__(self, other: "Dataset") -> "Dataset":
        return Dataset(self.examples + other.examples, self.left_out + other.left_out)


@functools.cache
def ordinal_labels(scale: tuple[str, ...], grade: int) -> Mapping[str, int]:
    """A grade as "at least" labels (ExplAIn §4)."""
    return {name: int(grade > n) for n, name in enumerate(scale)}


def targets(examples: Sequence[Example], labels: Sequence[str]) -> np.ndarray:
    rows = [[example.label(name) for name in labels] for example in examples]
    return np.array(rows, np.float32).reshape(-1, len(labels))


def eyes(examples: Sequence[Example]) -> list[list[int]]:
    """The indices of each eye's photographs. One graded apart from its fellows stands alone."""
    grouped = defaultdict(list)
    for index, example in enumerate(examples):
        key = (example.source, example.patient, example.eye, *example.labels.values())
        grouped[key if example.patient and example.eye else index].append(index)
    return list(grouped.values())


def worst_per_eye(values: np.ndarray, groups: Sequence[Sequence[int]]) -> np.ndarray:
    """Each label's maximum over an eye's photographs (ExplAIn §4.3)."""
    return np.array([values[list(group)].max(0) for group in groups])
