"""Labelled photographs, however they were listed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fundus_tf.labels.labels import Cells

TRAIN, VALIDATION, TEST = "train", "validation", "test"


@dataclass(frozen=True, slots=True)
class Example:
    path: Path
    labels: Cells  # unknown ones are absent
    source: str = ""  # the data set
    patient: str = ""
    eye: str = ""
    split: str = ""
    masks: Mapping[str, Path | None] | None = None  # by lesion type; None for no such lesion


@dataclass
class Dataset:
    examples: list[Example] = field(default_factory=list)
    left_out: list[tuple[str, str]] = field(default_factory=list)  # which, and why

    def __add__(self, other: "Dataset") -> "Dataset":
        return Dataset(self.examples + other.examples, self.left_out + other.left_out)
