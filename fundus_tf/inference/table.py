"""The tables that `predict` writes."""

from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from fundus_tf.datasets.vocabulary import patient_and_eye
from fundus_tf.errors import Status
from fundus_tf.evaluation.cutoffs import reached, to_grades
from fundus_tf.screening import flags
from fundus_tf.settings import Settings


def predictions_table(
    names: Sequence[str], outcomes: Sequence[tuple[str, np.ndarray | None]], settings: Settings
) -> pd.DataFrame:
    """A row per photograph. A refused one has empty results, never a 0."""
    empty = np.full(len(settings.labels), np.nan, np.float32)
    probabilities = np.array([empty if found is None else found for _, found in outcomes])
    about = pd.DataFrame({"image": names, "status": [status for status, _ in outcomes]})
    return pd.concat([about, _results(probabilities, settings)], axis=1)


def probability_columns(settings: Settings) -> list[str]:
    return [f"p_{label}" for label in settings.labels]


def eyes_table(predictions: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Each label's maximum over an eye's photographs (ExplAIn §4.3), with eyes read from names."""

    def owner(name: str) -> tuple[str, str]:
        path = PurePosixPath(name)
        patient, eye = patient_and_eye(path)
        return (str(path.parent / patient), eye) if eye else (name, "")

    owners = pd.DataFrame(map(owner, predictions["image"]), columns=["patient", "eye"])
    marked = predictions.assign(refused=predictions["status"] != Status.OK)
    groups = marked.groupby([owners["patient"], owners["eye"]], sort=False)
    counts = groups["refused"].agg(photographs="size", refused="sum").reset_index()
    worst = groups[probability_columns(settings)].max().to_numpy()
    return pd.concat([counts, _results(worst, settings)], axis=1)


def _results(probabilities: np.ndarray, settings: Settings) -> pd.DataFrame:
    if settings.is_icdr:
        decided = pd.DataFrame({"grade": to_grades(probabilities, settings.cutoffs).numpy()})
    else:
        decided = pd.DataFrame(reached(probabilities, settings.cutoffs), columns=settings.labels)
    flagged = pd.DataFrame({k: v.numpy() for k, v in flags(probabilities, settings).items()})
    decided, flagged = decided.astype("Int64"), flagged.astype("Int64")
    decided[np.isnan(probabilities[:, 0])] = flagged[np.isnan(probabilities[:, 0])] = pd.NA
    found = pd.DataFrame(probabilities, columns=probability_columns(settings))
    return pd.concat([decided, found, flagged], axis=1)
