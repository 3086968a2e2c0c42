"""The report of a screening: a sheet for each patient."""

from collections.abc import Sequence

from fundus_tf.inference.patients import Patient
from fundus_tf.labels.triage import Decision, rule
from fundus_tf.models.base import LesionModel
from fundus_tf.report.pages import Page, Sheet

_EYES = ("right", "left", "")  # from left to right, as one faces the patient


def write_report(
    page: Page,
    model: LesionModel,
    patients: Sequence[Patient],
    notes: Sequence[str],
    are_named: bool = True,
) -> None:
    """`page` has a card for each row of the predictions. Unnamed, a patient is a photograph."""
    page.write(
        model,
        list(map(_sheet, patients)),
        title="Screening report",
        unit="patients" if are_named else "photographs",
        groups={decision: decision for decision in rule(model.settings.thresholds)},
        notes=notes if are_named else (),
    )


def _sheet(patient: Patient) -> Sheet:
    shots = sorted(patient.shots, key=lambda shot: (_EYES.index(shot.eye), shot.row))
    cards = [(shot.row, shot.name, shot.eye) for shot in shots]
    also = Decision.RETAKE if patient.refused and patient.decision != Decision.RETAKE else ""
    return Sheet(patient.name, patient.folder, patient.decision, patient.reason, cards, also)
