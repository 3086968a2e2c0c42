"""What `predict` and `explain` share: the photographs, whose they are, and the tables."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from fundus_tf.datasets.manifest import Manifest, read_manifest
from fundus_tf.datasets.owners import Owner, find_owners, owner_by_name
from fundus_tf.images.files import Inputs
from fundus_tf.inference.patients import find_patients, patients_table
from fundus_tf.inference.table import eyes_table
from fundus_tf.labels.triage import rule
from fundus_tf.models.settings import Settings
from fundus_tf.utils.progress import say
from fundus_tf.utils.writing import digest, write_table

PREDICTIONS, EYES, PATIENTS = "predictions.csv", "eyes.csv", "patients.csv"


@dataclass(frozen=True)
class Screening:
    """One run's photographs, with an owner for each."""

    inputs: Inputs
    owners: list[Owner]
    per_eye: bool
    manifest: Manifest

    @classmethod
    def of(cls, inputs: Inputs, per_eye: bool, table: Path | None) -> Self:
        """DICOM's patient ids are read only on request, so that none leaks into a shared report."""
        if not (per_eye or table):
            return cls(inputs, list(map(owner_by_name, inputs)), False, Manifest())
        manifest = read_manifest(table, inputs) if table else Manifest()
        inputs = inputs | manifest.lost
        return cls(inputs, find_owners(inputs, manifest), True, manifest)

    @property
    def manifest_id(self) -> str | None:
        """With another manifest, it is another run."""
        return digest(sorted(self.manifest.listed.items())) if self.manifest.listed else None

    @property
    def table_names(self) -> list[str]:
        """The files of `write_tables`."""
        return [PREDICTIONS, EYES, PATIENTS] if self.per_eye else [PREDICTIONS]

    @property
    def has_patients(self) -> bool:
        """Whether the user asked for patients, or the photographs' names give any."""
        return self.per_eye or any(owner.is_placed for owner in self.owners)

    @property
    def notes(self) -> list[str]:
        """What could not be placed."""
        owners, listed, unused = self.owners, self.manifest.listed, self.manifest.unused
        where = "manifest, DICOM tags or name" if self.per_eye else "name"
        counts = {
            f"could not be placed: there is no patient in their {where} (as in 16_left.jpg). "
            "Each stands alone": sum(not owner.is_placed for owner in owners),
            "have a patient but no eye": sum(o.is_placed and not o.eye for o in owners),
            "are not in the manifest": len(owners) - len(listed) if listed else 0,
        }
        notes = [f"{n} of {len(owners)} photographs {what}." for what, n in counts.items() if n]
        if unused:
            some = ", ".join(unused[:3]) + ", ..." * (len(unused) > 3)
            notes.append(
                f"{len(unused)} rows of the manifest got no decision, as their photographs were "
                f"not given: {some}"
            )
        return notes

    def write_tables(self, predictions: pd.DataFrame, settings: Settings, out: Path) -> None:
        """The photographs' table, and on request the eyes' and the patients'."""
        write_table(out / PREDICTIONS, predictions)
        if self.per_eye:
            patients = find_patients(predictions, self.owners, settings)
            write_table(out / EYES, eyes_table(predictions, self.owners, settings))
            write_table(out / PATIENTS, patients_table(patients))
            counts = Counter(patient.decision for patient in patients)
            decided = ", ".join(f"{counts[name]} {name}" for name in rule(settings.thresholds))
            say("\n".join([f"Patients: {decided}.", *self.notes]))
