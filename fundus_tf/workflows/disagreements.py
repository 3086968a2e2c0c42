"""The eyes on which a model and the labels disagree, as a table and a page."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from fundus_tf.datasets.examples import Example
from fundus_tf.datasets.eyes import eyes
from fundus_tf.inference.predictor import Predictor, each_photograph
from fundus_tf.labels.labels import UNKNOWN, Labels
from fundus_tf.labels.thresholds import Thresholds
from fundus_tf.report.cards import card
from fundus_tf.report.pages import Page, Sheet
from fundus_tf.utils.writing import write_table
from fundus_tf.workflows.scoring import Measured

TABLE, PAGE = "disagreements.csv", "disagreements.html"
MOST_PICTURED = 100  # each costs another pass of the network
_KINDS = {
    "missed": "urgent",
    "too low": "refer",
    "too high": "routine",
}  # with their badges' styles


class Disagreement(NamedTuple):
    """One eye, by the photograph that most moved its result."""

    example: Example
    kind: str
    steps: int  # grades between the two, plus the flags that differ
    confidence: float  # how far the most mistaken probability is from its label
    labelled: str
    predicted: str


def write_disagreements(
    predictor: Predictor, measured: Sequence[Measured], page: Page, out: Path
) -> None:
    """Worst first: by steps, then misses before false alarms, then the model's confidence."""
    found = sorted(
        _disagreements(measured, predictor.model.settings.thresholds),
        key=lambda one: (-one.steps, list(_KINDS).index(one.kind), -one.confidence),
    )
    rows = [(str(one.example.path), one.example.source, *one[1:]) for one in found]
    table = pd.DataFrame(rows, columns=["image", "source", *Disagreement._fields[1:]])
    write_table(out / TABLE, table)

    def add(number: int) -> Sheet:
        example, kind, *_, labelled, predicted = found[number]
        page.add(number, card(predictor.explain(example.path, str(example.path)), example.path))
        reason = f"The label says {labelled}, and the model says {predicted}."
        name = example.path.name
        return Sheet(name, example.source, kind, reason, [(number, name, example.eye)])

    with page.collecting():
        pictured = each_photograph(add, range(min(len(found), MOST_PICTURED)), "Drawing")
        sheets = [sheet for _, sheet in pictured if sheet]
        note = f"{TABLE} lists {len(found)} eyes, and this page shows the worst {len(sheets)}. "
        note += '"Missed" means that the label calls for a referral, and the model gives none.'
        page.write(
            predictor.model, sheets, title="Disagreements", unit="eyes", groups=_KINDS, notes=[note]
        )


def _disagreements(measured: Sequence[Measured], thresholds: Thresholds) -> Iterator[Disagreement]:
    labels, n = thresholds.labels, thresholds.labels.referable
    for eye in eyes([one.example for one in measured]):
        each = np.array([measured[index].probabilities for index in eye])
        found, truth = each.max(0), labels.targets([measured[eye[0]].example.labels])[0]
        said = thresholds.decisions(found)
        scale = said[: len(labels.scale)]
        scale[:] = np.logical_or.accumulate(scale[::-1])[::-1]  # a grade implies those below it
        if not (wrong := (truth != UNKNOWN) & (said != truth)).any():
            continue
        errors = wrong * np.abs(truth - found)
        is_missed = n is not None and truth[n] == 1 and not thresholds.refer(found)
        yield Disagreement(
            measured[eye[each[:, errors.argmax()].argmax()]].example,
            "missed" if is_missed else "too low" if (truth[wrong] == 1).any() else "too high",
            int(wrong.sum()),
            float(errors.max()),
            _in_words(truth, labels),
            _in_words(said.astype(int), labels),
        )


def _in_words(targets: np.ndarray, labels: Labels) -> str:
    """The grade if it is known, and each other label that is."""
    grade = int(labels.grades(targets[None])[0]) if labels.scale else UNKNOWN
    words = [] if grade == UNKNOWN else [labels.grade_names[grade]]
    for n in range(len(labels.scale) if words else 0, len(labels)):
        if targets[n] != UNKNOWN:
            words.append(labels.titles[n] if targets[n] else f"no {labels.titles[n]}")
    return ", ".join(words)
