"""What a model predicts: an optional ordered scale, then any number of yes/no flags."""

import functools
import operator
from collections.abc import Iterable, Mapping
from typing import Self

import numpy as np

from fundus_tf.utils.errors import InputError

UNKNOWN = -1  # a target that adds nothing to a loss or a metric

ICDR_LABELS = ("mild", "moderate", "severe", "pdr")  # each means "at least this grade"
DR_LABELS = ("dr",)
# Messidor grades count lesions, so only "none" against "some" means the same as on the ICDR scale.
MESSIDOR_LABELS = ("messidor_1", "messidor_2", "messidor_3")
DR_SCALES = (ICDR_LABELS, MESSIDOR_LABELS, DR_LABELS)
ANY_DR = tuple(scale[0] for scale in DR_SCALES)
DR_NAMES = frozenset(name for scale in DR_SCALES for name in scale)

GRADE = "grade"
_OTHER_COLUMNS = ("image", "status", "refer", "borderline")
GRADE_NAMES = ("no apparent DR", "mild NPDR", "moderate NPDR", "severe NPDR", "PDR")
_TITLES = {
    ICDR_LABELS: ("at least mild NPDR", "at least moderate NPDR", "at least severe NPDR", "PDR"),
    DR_LABELS: ("DR",),
}

Cells = Mapping[str, int]  # what is known of one photograph: 0 or 1, by the label's name


class Labels(tuple[str, ...]):
    """The names of a model's outputs, in order.

    Args:
        names: the names, or their number. Four unnamed labels are the ICDR scale, and one is DR.
    """

    def __new__(cls, names: int | Iterable[str]) -> Self:
        if isinstance(names, int):
            numbered = tuple(f"label_{n}" for n in range(1, names + 1))
            names = {1: DR_LABELS, 4: ICDR_LABELS}.get(names, numbered)
        if not (listed := list(names)) or isinstance(names, str):
            raise InputError("Give the number of labels (at least 1), or a list of their names.")
        if len(set(listed)) != len(listed):
            raise InputError(f"Label names must differ: {', '.join(listed)}.")
        return super().__new__(cls, listed)

    @classmethod
    def named(cls, names: Iterable[str]) -> Self:
        """As a user lists them: "grade" stands for the whole ICDR scale, which comes first."""
        listed = sorted(names, key=lambda name: name not in (GRADE, *DR_LABELS))
        if taken := set(listed) & set(_OTHER_COLUMNS):
            raise InputError(
                f"A label can't be called {min(taken)!r}, like a column of the results."
            )
        return cls(label for name in listed for label in (ICDR_LABELS if name == GRADE else [name]))

    @classmethod
    def stated_in(cls, photographs: Iterable[Cells], scale: tuple[str, ...] | None = None) -> Self:
        """The finest DR scale that any photograph has, or `scale` in its place, and every flag."""
        names = dict.fromkeys(name for cells in photographs for name in cells)
        found = next((s for s in DR_SCALES if names.keys() >= set(s)), None)
        if not found:
            return cls.named(names)
        return cls.named([*(scale or found), *(name for name in names if name not in DR_NAMES)])

    @property
    def scale(self) -> tuple[str, ...]:
        """The leading labels that give a grade: ICDR's, DR, or a label that stands alone."""
        return next((s for s in _TITLES if self[: len(s)] == s), self[:] if len(self) == 1 else ())

    @property
    def is_icdr(self) -> bool:
        """Whether the grade runs from 0 to 4."""
        return self.scale == ICDR_LABELS

    @property
    def referable(self) -> int | None:
        """The index of "at least moderate NPDR"; of any DR, if there is no finer scale."""
        return {ICDR_LABELS: 1, DR_LABELS: 0}.get(self.scale)

    @property
    def titles(self) -> tuple[str, ...]:
        """Each label as a sentence names it."""
        return _TITLES.get(self.scale, self.scale) + self[len(self.scale) :]

    @property
    def grade_names(self) -> tuple[str, ...]:
        """Each grade in words, from 0 up."""
        return GRADE_NAMES if self.is_icdr else (f"no sign of {self.titles[0]}", self.titles[0])

    @property
    def probability_columns(self) -> list[str]:
        """The headers of the probabilities in a table."""
        return [f"p_{name}" for name in self]

    def targets(self, photographs: Iterable[Cells]) -> np.ndarray:
        """`[photographs, N]`: 0, 1 or UNKNOWN."""
        rows = [[target(cells, name) for name in self] for cells in photographs]
        return np.array(rows, np.float32).reshape(-1, len(self))

    def grades(self, targets: np.ndarray) -> np.ndarray:
        """Each row's true grade; UNKNOWN unless the whole scale is known."""
        steps = targets[:, : len(self.scale)]
        return np.where((steps == UNKNOWN).any(1), UNKNOWN, steps.sum(1)).astype(int)


def target(cells: Cells, name: str) -> int:
    """One label of one photograph. Whether there is any DR carries over between the scales."""
    any_dr = next((cells[synonym] for synonym in ANY_DR if synonym in cells), UNKNOWN)
    follows = name in ANY_DR or (name in DR_NAMES and any_dr == 0)
    return cells.get(name, any_dr if follows else UNKNOWN)


def are_healthy(targets: np.ndarray) -> np.ndarray:
    """Of arrays or tensors: whether the first label is known to be absent, and none is present."""
    return (targets[..., 0] == 0) & functools.reduce(
        operator.and_, (targets[..., n] != 1 for n in range(targets.shape[-1]))
    )


@functools.cache
def at_least(scale: tuple[str, ...], grade: int) -> Cells:
    """A grade as "at least" labels (ExplAIn §4)."""
    return {name: int(grade > n) for n, name in enumerate(scale)}
