"""Several photographs of one eye count as one, by their worst (ExplAIn §4.3)."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from fundus_tf.datasets.examples import Example
from fundus_tf.labels.labels import Labels


def eyes(examples: Sequence[Example]) -> list[list[int]]:
    """The indices of each eye's photographs. One graded apart from its fellows stands alone."""
    grouped = defaultdict(list)
    for index, example in enumerate(examples):
        key = (example.source, example.patient, example.eye, *example.labels.items())
        grouped[key if example.patient and example.eye else index].append(index)
    return list(grouped.values())


def worst_per_eye(values: np.ndarray, groups: Sequence[Sequence[int]]) -> np.ndarray:
    """Each label's maximum over an eye's photographs."""
    return np.array([values[list(group)].max(0) for group in groups])


class EyeScores(NamedTuple):
    """The targets and probabilities of some eyes, a row each."""

    truth: np.ndarray
    probabilities: np.ndarray
    patients: np.ndarray

    @classmethod
    def of(cls, examples: Sequence[Example], found: np.ndarray, labels: Labels) -> Self:
        """From a row of probabilities for each photograph."""
        groups = eyes(examples)
        patients = np.array([examples[eye[0]].patient or f"#{eye[0]}" for eye in groups])
        truth = labels.targets(examples[eye[0]].labels for eye in groups)
        return cls(truth, worst_per_eye(found, groups), patients)
