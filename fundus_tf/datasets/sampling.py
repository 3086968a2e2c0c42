"""One split of the data, streamed from the cache."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fundus_tf.datasets.cache import Entry
from fundus_tf.datasets.examples import Example
from fundus_tf.datasets.eyes import eyes
from fundus_tf.labels.labels import Labels


@dataclass(frozen=True)
class Balance:
    """How far to even out sizes: at 0 every eye counts the same, at 1 every source or grade."""

    sources: float = 0.0
    grades: float = 0.0


class Split:
    def __init__(self, members: Sequence[tuple[Example, Entry]], labels: Labels) -> None:
        self.examples = [example for example, _ in members]
        self.entries = [entry for _, entry in members]
        self.targets = labels.targets(example.labels for example in self.examples)
        self.eyes = eyes(self.examples)

    def eye_weights(self, balance: Balance) -> np.ndarray:
        """Weights with a mean of 1."""
        kinds = [(self.examples[eye[0]].source, *self.targets[eye[0]]) for eye in self.eyes]
        kind_sizes, source_sizes = Counter(kinds), Counter(kind[0] for kind in kinds)
        of_kind = np.array([kind_sizes[kind] for kind in kinds])
        of_source = np.array([source_sizes[kind[0]] for kind in kinds], float)
        weights = of_source**-balance.sources * (of_kind / of_source) ** -balance.grades
        return weights / weights.mean()

    def draw_eyes(
        self, count: int, balance: Balance, random: np.random.Generator
    ) -> list[list[int]]:
        """Systematic sampling: each eye comes as often as its weight says, to within one."""
        order = random.permutation(len(self.eyes))
        ends = np.cumsum(self.eye_weights(balance)[order])
        picks = np.searchsorted(ends, (np.arange(count) + random.random()) * ends[-1] / count)
        return [self.eyes[index] for index in random.permutation(order[picks])]
