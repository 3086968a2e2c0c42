"""From a data set to the cached, leak-free splits of one run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from fundus_tf.datasets.cache import Entry, cached
from fundus_tf.datasets.duplicates import duplicate_pairs
from fundus_tf.datasets.examples import TEST, TRAIN, VALIDATION, Dataset, Example
from fundus_tf.datasets.layouts import report_left_out
from fundus_tf.datasets.sampling import Split
from fundus_tf.datasets.splits import assign_splits
from fundus_tf.images.prepare import Preparation
from fundus_tf.labels.labels import UNKNOWN, Labels
from fundus_tf.utils.errors import InputError, Status
from fundus_tf.utils.progress import say
from fundus_tf.utils.writing import digest


@dataclass
class TrainingData:
    """The usable photographs with their cache entries, and why the others were left out."""

    labels: Labels
    members: list[tuple[Example, Entry]]
    left_out: list[tuple[str, str]]

    def split(self, *names: str, source_weights: Mapping[str, float] | None = None) -> Split:
        """The labelled photographs of the training, validation or test set."""
        members = [(e, entry) for e, entry in self.members if e.split in names and e.labels]
        if not members:
            raise InputError(
                f"No photograph is left for the {names[0]} set. More patients are needed."
            )
        return Split(members, self.labels, source_weights)

    def identity(self) -> str:
        """Changes with what is learnt from, and not with where it lies."""
        return digest(
            (
                entry.content,
                sorted(example.labels.items()),
                example.patient,
                example.eye,
                example.split,
            )
            for example, entry in self.members
        )

    def table(self) -> pd.DataFrame:
        """The split as a label table, which `train` and `evaluate` can read."""
        examples = [example for example, _ in self.members if example.labels]
        truth = dict(
            zip(self.labels, self.labels.targets(e.labels for e in examples).T, strict=True)
        )
        if self.labels.is_icdr:
            steps = np.transpose([truth.pop(name) for name in self.labels.scale])
            truth = {"icdr_grade": self.labels.grades(steps), "dr": steps[:, 0], **truth}
        table = pd.DataFrame(truth).astype("Int64").replace(UNKNOWN, pd.NA)
        table.insert(0, "image", [str(example.path) for example in examples])
        columns = ("patient", "eye", "split", "source")
        return table.assign(**{name: [getattr(e, name) for e in examples] for name in columns})


def labels_to_learn(
    dataset: Dataset, wanted: Sequence[str] | None, scale: tuple[str, ...] | None = None
) -> Labels:
    """Those `wanted`, else the data's own, with `scale` in place of its grades if given."""
    learnable = [example.labels for example in dataset.examples if example.split != TEST]
    if not learnable:
        raise InputError("All of these photographs are test photographs, which are not trained on.")
    stated = Labels.stated_in(learnable)
    labels = Labels.named(wanted) if wanted else Labels.stated_in(learnable, scale)
    if missing := [
        n
        for n, known in zip(labels, (labels.targets(learnable) != UNKNOWN).any(0), strict=True)
        if not known
    ]:
        raise InputError(
            f"No photograph has the label {missing[0]}. There are: {', '.join(stated)}."
        )
    return labels


def prepare_data(
    dataset: Dataset,
    labels: Labels,
    preparation: Preparation,
    cache: Path,
    validation_share: float,
    seed: int,
) -> TrainingData:
    """Test photographs are prepared too, but only to find their copies among the others."""
    report_left_out(dataset.left_out)
    examples, left_out = [], []
    for example in dataset.examples:
        if example.split == TEST or (labels.targets([example.labels]) != UNKNOWN).any():
            examples.append(example)
        else:
            left_out.append((str(example.path), "none of the labels to learn"))
    listed = list(
        zip(examples, cached([e.path for e in examples], preparation, cache), strict=True)
    )
    left_out += [(str(e.path), entry.status) for e, entry in listed if entry.status != Status.OK]
    usable = [(example, entry) for example, entry in listed if entry.status == Status.OK]
    if not usable:
        report_left_out(left_out)
        raise InputError('No photograph is usable. Other pictures need the "plain" preparation.')

    copies = duplicate_pairs(np.stack([entry.fingerprint for _, entry in usable]))
    splits = assign_splits([example for example, _ in usable], copies, validation_share, seed)
    members = []
    for (example, entry), split in zip(usable, splits, strict=True):
        if split:
            members.append((replace(example, split=split), entry))
        else:
            left_out.append((str(example.path), "its patient or a copy of it is held out"))
    report_left_out(left_out)
    say(
        f"Learning {', '.join(labels)}: "
        f"{splits.count(TRAIN)} photographs to train on, {splits.count(VALIDATION)} to validate, "
        f"{splits.count(TEST)} held out. {len(np.unique(copies))} have a copy under another name."
    )
    return TrainingData(labels, members, dataset.left_out + left_out)
