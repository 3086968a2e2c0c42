"""Labelled photographs, however they were listed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fundus_tf.labels.labels import Cells

TRAIN, VALIDATION, TEST = "train", "validation", "test"
UNGRADABLE = "marked ungradable"  # a reason to leave a photograph out


@dataclass(frozen=True, slots=True)
class Example:
    """One photograph, and what is known about it."""

    path: Path
    labels: Cells  # unknown ones are absent
    source: str = ""  # the data set
    patient: str = ""
    eye: str = ""
    split: str = ""
    masks: Mapping[str, Path | None] | None = None  # by lesion type; None for no such lesion
    local_patient: bool = field(default=False, compare=False)  # numbered within `source` alone


@dataclass
class Dataset:
    """The photographs to learn from or to score, and an account of all the others."""

    examples: list[Example] = field(default_factory=list)
    left_out: list[tuple[str, str]] = field(default_factory=list)  # which, and why
    ungradable: list[Example] = field(default_factory=list)  # these are in `left_out` too

    def __add__(self, other: Dataset) -> Dataset:
        return Dataset(
            self.examples + other.examples,
            self.left_out + other.left_out,
            self.ungradable + other.ungradable,
        )
