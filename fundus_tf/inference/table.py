"""The tables that `predict` writes."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from fundus_tf.datasets.owners import Owner
from fundus_tf.models.settings import Settings
from fundus_tf.utils.errors import Refused, Status


class Graded(NamedTuple):
    """What became of one photograph."""

    probabilities: np.ndarray | None  # [N]
    quality: float = np.nan
    status: str = Status.OK.value

    @classmethod
    def of(cls, found: Any) -> Self:
        """From a refusal, or from any result that has probabilities and a quality."""
        if isinstance(found, Refused):
            return cls(None, found.quality, str(found.status))
        return cls(found.probabilities, found.quality)


def predictions_table(
    names: Sequence[str], outcomes: Sequence[Graded], settings: Settings
) -> pd.DataFrame:
    """A row per photograph. A refused one has empty results, never a 0."""
    empty = np.full(len(settings.labels), np.nan, np.float32)
    probabilities = np.array([empty if found is None else found for found, _, _ in outcomes])
    about = pd.DataFrame({"image": names, "status": [row.status for row in outcomes]})
    table = pd.concat([about, _results(probabilities, settings)], axis=1)
    return table.assign(quality=np.array([row.quality for row in outcomes], np.float32))


def eyes_table(
    predictions: pd.DataFrame, owners: Sequence[Owner], settings: Settings
) -> pd.DataFrame:
    """Each label's maximum over an eye's photographs (ExplAIn §4.3).

    A refused photograph may hide disease, so its eye keeps only positive results.
    """
    whose = pd.DataFrame(owners)
    marked = predictions.assign(refused=predictions["status"] != Status.OK)
    groups = marked.groupby([whose[name] for name in ("patient", "eye", "folder")], sort=False)
    counts = groups["refused"].agg(photographs="size", refused="sum").reset_index()
    probabilities = settings.labels.probability_columns
    results = _results(groups[probabilities].max().to_numpy(), settings)
    negative = results.drop(columns=[*probabilities, "borderline"]).fillna(0) == 0
    for name in results:
        cleared = negative[name] if name in negative else negative.all(axis=1)
        results[name] = results[name].mask(cleared & (counts["refused"] > 0))
    return pd.concat([counts.drop(columns="folder"), results, counts["folder"]], axis=1)


def _results(probabilities: np.ndarray, settings: Settings) -> pd.DataFrame:
    columns = settings.thresholds.columns(probabilities)
    table = pd.DataFrame({name: np.asarray(values) for name, values in columns.items()})
    table = table.astype(dict.fromkeys(table.select_dtypes("integer"), "Int64"))
    table[np.isnan(probabilities[:, 0])] = np.nan
    return table
