"""Training, validation and test sets that share no patient and no photograph."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fundus_tf.datasets.examples import TEST, TRAIN, VALIDATION, Example
from fundus_tf.datasets.public import SOURCES
from fundus_tf.labels.labels import ICDR_LABELS, MESSIDOR_LABELS, UNKNOWN, Cells

_MOST_GUARDED_FIRST = (TEST, VALIDATION, TRAIN)


def assign_splits(
    examples: Sequence[Example], duplicates: np.ndarray, validation_share: float, seed: int
) -> list[str | None]:
    """Each example's split, or None where it would leak into a more guarded one.

    Given splits are kept. A source with no validation set gets one, stratified by grade, or by
    the other labels where the grade is unknown.
    """
    splits: list[str | None] = [None] * len(examples)
    has_validation = {example.source for example in examples if example.split == VALIDATION}
    names = list(dict.fromkeys(name for example in examples for name in example.labels))
    strata = defaultdict(list)
    for group in _inseparable(examples, duplicates):
        given = {examples[index].split for index in group}
        side = next((split for split in _MOST_GUARDED_FIRST if split in given), TRAIN)
        for index in group:
            splits[index] = side if examples[index].split in (side, "") else None
        source = examples[group[0]].source
        if side == TRAIN and source not in has_validation:
            worst = max(_stratum(examples[index].labels, names) for index in group)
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


def _stratum(cells: Cells, names: list[str]) -> tuple[int, ...]:
    scale = next((s for s in (ICDR_LABELS, MESSIDOR_LABELS) if cells.keys() >= set(s)), names)
    return tuple(cells.get(name, UNKNOWN) for name in scale)


def _inseparable(examples: Sequence[Example], duplicates: np.ndarray) -> list[list[int]]:
    """Groups of examples that are joined by a patient or by copies of a photograph."""
    links, first = [tuple(pair) for pair in duplicates], dict[tuple[str, str], int]()
    for index, example in enumerate(examples):
        # Users' own tables may well share patients.
        is_local = example.local_patient or example.source in SOURCES
        patient = (example.source if is_local else "", example.patient)
        links.append((index, first.setdefault(patient, index) if example.patient else index))
    graph = coo_array((np.ones(len(links)), np.transpose(links)), shape=(len(examples),) * 2)
    groups = defaultdict(list)
    for index, group in enumerate(connected_components(graph, directed=False)[1]):
        groups[group].append(index)
    return list(groups.values())
