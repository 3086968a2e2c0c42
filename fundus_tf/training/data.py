"""From a data set to the cached, leak-free splits of one run."""

from collections.abc import Sequence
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
from fundus_tf.labels.labels import ICDR_LABELS, UNKNOWN, Labels
from fundus_tf.utils.errors import InputError, Status
from fundus_tf.utils.progress import say
from fundus_tf.utils.writing import digest


@dataclass
class TrainingData:
    labels: Labels
    members: list[tuple[Example, Entry]]
    left_out: list[tuple[str, str]]

    def split(self, name: str) -> Split:
        members = [member for member in self.members if member[0].split == name]
        if not members:
            raise InputError(f"No photograph is left for the {name} set. More patients are needed.")
        return Split(members, self.labels)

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
        truth = pd.DataFrame(
            self.labels.targets(e.labels for e in examples), columns=self.labels
        ).astype("Int64")
        if self.labels == ICDR_LABELS:
            truth = truth.sum(axis=1, skipna=False).to_frame("icdr_grade")
        columns = ("patient", "eye", "split", "source")
        about = pd.DataFrame({name: [getattr(e, name) for e in examples] for name in columns})
        return pd.concat(
            [pd.Series([str(e.path) for e in examples], name="image"), truth, about], axis=1
        )


def common_labels(dataset: Dataset, wanted: Sequence[str] | None) -> Labels:
    """The labels to learn: those `wanted`, else the data's own. Every photograph must have them."""
    learnable = [example for example in dataset.examples if example.split != TEST]
    if not learnable:
        raise InputError("All of these photographs are test photographs, which are not trained on.")
    labels = Labels(wanted or max((example.labels for example in learnable), key=len))
    for example in learnable:
        if UNKNOWN in labels.targets([example.labels]):
            raise InputError(
                f"{example.source} has the labels {', '.join(example.labels)}, from which "
                f"{', '.join(labels)} don't follow. Train on what the data sets share, such as "
                "the label dr."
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
    entries = cached([example.path for example in dataset.examples], preparation, cache)
    listed = list(zip(dataset.examples, entries, strict=True))
    left_out = [(str(e.path), entry.status) for e, entry in listed if entry.status != Status.OK]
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
