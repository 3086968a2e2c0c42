"""One split of the data, and how its eyes are drawn."""

from collections import Counter
from collections.abc import Mapping, Sequence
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
    """Photographs with their cache entries and targets, grouped by eye."""

    def __init__(
        self,
        members: Sequence[tuple[Example, Entry]],
        labels: Labels,
        source_weights: Mapping[str, float] | None = None,
    ) -> None:
        self.examples = [example for example, _ in members]
        self.entries = [entry for _, entry in members]
        self.targets = labels.targets(example.labels for example in self.examples)
        self.eyes = eyes(self.examples)
        self.sources = np.array([self.examples[eye[0]].source for eye in self.eyes])  # by eye
        self._given = np.array([(source_weights or {}).get(name, 1.0) for name in self.sources])

    def eye_weights(self, balance: Balance) -> np.ndarray:
        """Weights with a mean of 1."""
        kinds = [(s, *self.targets[eye[0]]) for s, eye in zip(self.sources, self.eyes, strict=True)]
        kind_sizes, source_sizes = Counter(kinds), Counter(self.sources)
        of_kind = np.array([kind_sizes[kind] for kind in kinds])
        of_source = np.array([source_sizes[source] for source in self.sources], float)
        weights = (
            self._given * of_source**-balance.sources * (of_kind / of_source) ** -balance.grades
        )
        return weights / weights.mean()

    def draw_eyes(
        self, count: int, weights: np.ndarray, random: np.random.Generator
    ) -> list[list[int]]:
        """Systematic sampling: each eye comes as often as its weight says, to within one."""
        order = random.permutation(len(self.eyes))
        ends = np.cumsum(weights[order])
        places = (np.arange(count) + random.random()) * ends[-1] / max(count, 1)
        return [
            self.eyes[index] for index in random.permutation(order[np.searchsorted(ends, places)])
        ]
