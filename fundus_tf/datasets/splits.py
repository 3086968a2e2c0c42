"""Training, validation and test sets that share no patient and no photograph."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fundus_tf.datasets.examples import TEST, TRAIN, VALIDATION, Example
from fundus_tf.datasets.public import SOURCES

_MOST_GUARDED_FIRST = (TEST, VALIDATION, TRAIN)


def assign_splits(
    examples: Sequence[Example], duplicates: np.ndarray, validation_share: float, seed: int
) -> list[str | None]:
    """Each example's split, or None where it would leak into a more guarded one.

    Given splits are kept. A source with no validation set gets one, stratified by label.
    """
    splits: list[str | None] = [None] * len(examples)
    has_validation = {example.source for example in examples if example.split == VALIDATION}
    strata = defaultdict(list)
    for group in _inseparable(examples, duplicates):
        given = {examples[index].split for index in group}
        side = next((split for split in _MOST_GUARDED_FIRST if split in given), TRAIN)
        for index in group:
            splits[index] = side if examples[index].split in (side, "") else None
        source = examples[group[0]].source
        if side == TRAIN and source not in has_validation:
            worst = max(tuple(examples[index].labels.values()) for index in group)
            strata[source, worst].append(group)

    random, owed = np.random.default_rng(seed), 0.5
    for _, groups in sorted(strata.items()):
        # Carrying the remainder over gives small strata their share between them.
        owed += validation_share * len(groups)
        taken = min(int(owed), len(groups) - 1)
        owed -= taken
        for chosen in random.permutation(len(groups))[:taken]:
            for index in groups[chosen]:
                splits[index] = VALIDATION
    return splits


def _inseparable(examples: Sequence[Example], duplicates: np.ndarray) -> list[list[int]]:
    """Groups of examples that are joined by a patient or by copies of a photograph."""
    links, first = [tuple(pair) for pair in duplicates], dict[tuple[str, str], int]()
    for index, example in enumerate(examples):
        # Users' own tables may well share patients.
        patient = (example.source if example.source in SOURCES else "", example.patient)
        links.append((index, first.setdefault(patient, index) if example.patient else index))
    graph = coo_array((np.ones(len(links)), np.transpose(links)), shape=(len(examples),) * 2)
    groups = defaultdict(list)
    for index, group in enumerate(connected_components(graph, directed=False)[1]):
        groups[group].append(index)
    return list(groups.values())
