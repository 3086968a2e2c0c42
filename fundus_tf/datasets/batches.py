"""One split of the data, streamed from the cache."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from fundus_tf.datasets.cache import Entry
from fundus_tf.datasets.examples import Example, eyes, targets


class Split:
    def __init__(self, members: Sequence[tuple[Example, Entry]], labels: Sequence[str]) -> None:
        self.examples = [example for example, _ in members]
        self.entries = [entry for _, entry in members]
        self.targets = targets(self.examples, labels)
        self.eyes = eyes(self.examples)

    def eye_weights(self, balance_sources: bool) -> np.ndarray:
        """Weights with a mean of 1. Balanced, a source counts as the square root of its size."""
        sources = [self.examples[eye[0]].source for eye in self.eyes]
        sizes = Counter(sources)
        weights = np.array([sizes[source] ** -0.5 if balance_sources else 1 for source in sources])
        return weights / weights.mean()

    def draw_eyes(
        self, count: int, balance_sources: bool, random: np.random.Generator
    ) -> list[list[int]]:
        """Systematic sampling: each eye comes as often as its weight says, to within one."""
        order = random.permutation(len(self.eyes))
        ends = np.cumsum(self.eye_weights(balance_sources)[order])
        picks = np.searchsorted(ends, (np.arange(count) + random.random()) * ends[-1] / count)
        return [self.eyes[index] for index in random.permutation(order[picks])]
