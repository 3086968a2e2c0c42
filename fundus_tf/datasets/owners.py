"""Whose eye each photograph shows: from a manifest, else DICOM's tags, else the file's name."""

from pathlib import Path, PurePosixPath
from typing import NamedTuple

from fundus_tf.datasets.manifest import Manifest
from fundus_tf.datasets.vocabulary import EYES, NO_PATIENT, patient_and_eye, plain
from fundus_tf.images.decode import is_dicom
from fundus_tf.images.files import Inputs


class Owner(NamedTuple):
    """A photograph that can't be placed stands alone, with its own name as `patient`."""

    patient: str
    eye: str  # "left", "right" or ""
    folder: str = ""  # names in different folders may be different patients'
    is_placed: bool = True


def find_owners(inputs: Inputs, manifest: Manifest) -> list[Owner]:
    """One for each photograph, in order."""
    owners = []
    for name, path in inputs.items():
        patient, eye = manifest.listed.get(name, ("", ""))
        if not (patient and eye):
            tagged_patient, tagged_eye = _tags(path)
            patient, eye = patient or tagged_patient, eye or tagged_eye
        named = owner_by_name(name)
        eye = eye or named.eye
        owners.append(Owner(patient, eye) if patient else named._replace(eye=eye))
    return owners


def owner_by_name(name: str) -> Owner:
    """From a name such as clinic/16_left.jpg."""
    path = PurePosixPath(name)
    patient, eye = patient_and_eye(path, loosely=True)
    return Owner(patient or name, eye, "/".join(path.parent.parts), bool(patient))


def _tags(path: Path) -> tuple[str, str]:
    if not _is_dicom_file(path):
        return "", ""
    from fundus_tf.images.dicom import patient_and_laterality  # pydicom is slow to import

    patient, side = patient_and_laterality(path)
    return "" if plain(patient) in NO_PATIENT else patient, EYES.get(plain(side), "")


def _is_dicom_file(path: Path) -> bool:
    try:
        if not path.is_file():  # opening a pipe would wait for ever
            return False
        with path.open("rb") as file:
            return is_dicom(file.read(132))
    except OSError:  # grading reports it
        return False
