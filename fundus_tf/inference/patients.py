"""One decision for each patient, with its reason."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from fundus_tf.datasets.owners import Owner
from fundus_tf.labels.triage import Decision, Outcome, outcomes, refusal
from fundus_tf.models.settings import Settings
from fundus_tf.utils.errors import Status

_SIDES = ("left", "right")


class Shot(NamedTuple):
    """One of a patient's photographs."""

    row: int  # in the predictions
    name: str
    eye: str
    outcome: Outcome


@dataclass(frozen=True, slots=True)
class Patient:
    """`shots` has the most pressing first."""

    name: str
    folder: str
    shots: list[Shot]

    @property
    def decision(self) -> Decision:
        """That of the most pressing photograph."""
        return self.shots[0].outcome.decision

    @property
    def refused(self) -> list[Shot]:
        """The photographs to take again, whatever the decision."""
        return [shot for shot in self.shots if shot.outcome.decision == Decision.RETAKE]

    @property
    def reason(self) -> str:
        """One sentence: what decided, then what else the reader must know."""
        first, sides = self.shots[0], {shot.eye for shot in self.shots}
        is_one_of_many = self.decision == Decision.ROUTINE and len(self.shots) > 1
        clauses = ["even the most suspect photograph" if is_one_of_many else _subject(first)]
        clauses[0] += f" {first.outcome.why}"
        clauses += [f"{_subject(shot)} {shot.outcome.why}" for shot in self.refused]
        clauses += [
            f"{_subject(shot)} shows {flag}, which the rule does not count"
            for shot in self.shots
            for flag in shot.outcome.uncounted
        ]
        if "" not in sides:
            clauses += [f"the {side} eye has no photograph" for side in _SIDES if side not in sides]
        sentence = "; ".join(dict.fromkeys(clauses))
        return f"{sentence[0].upper()}{sentence[1:]}."

    def result(self, eye: str) -> str:
        """That of the eye's most pressing photograph; empty if it has none."""
        return next((shot.outcome.result for shot in self.shots if shot.eye == eye), "")


def find_patients(
    predictions: pd.DataFrame, owners: Sequence[Owner], settings: Settings
) -> list[Patient]:
    """The most pressing first."""
    probabilities = predictions[settings.labels.probability_columns].fillna(0).to_numpy("float32")
    found = outcomes(probabilities, settings.thresholds)
    shots = defaultdict(list)
    rows = zip(predictions["image"], predictions["status"], owners, found, strict=True)
    for row, (name, status, owner, outcome) in enumerate(rows):
        shot = Shot(row, name, owner.eye, outcome if status == Status.OK else refusal(status))
        shots[owner.patient, owner.folder, owner.is_placed].append(shot)
    patients = [
        Patient(name, folder, sorted(own, key=lambda shot: shot.outcome.rank))
        for (name, folder, _), own in shots.items()
    ]
    return sorted(patients, key=lambda patient: patient.shots[0].outcome.rank)


def patients_table(patients: Sequence[Patient]) -> pd.DataFrame:
    """The rows of `patients.csv`."""
    return pd.DataFrame(
        {
            "patient": patient.name,
            "decision": str(patient.decision),
            "reason": patient.reason,
            **{side: patient.result(side) for side in _SIDES},
            "photographs": len(patient.shots),
            "refused": len(patient.refused),
            "folder": patient.folder,
        }
        for patient in patients
    )


def _subject(shot: Shot) -> str:
    return f"the {shot.eye} eye" if shot.eye else "the eye"
