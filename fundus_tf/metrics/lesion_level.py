"""Findings against lesions, each counted once whatever its size."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from fundus_tf.metrics.image_level import with_intervals
from fundus_tf.metrics.pixel_level import COMBINED, MARKED

_TOUCHING = np.ones((3, 3), np.uint8)  # a microaneurysm is one or two pixels on the model's grid

# By lesion type: [map, (true findings, findings, found lesions, lesions, true peaks, peaks)].
# Map 0 is the foreground. A map has a peak if it has a finding.
Matches = dict[str, np.ndarray]


def matches(maps: np.ndarray, masks: Mapping[str, np.ndarray]) -> Matches:
    """A finding is a connected marked area. It and a lesion match where they overlap or touch."""
    scores = [1 - maps[..., 0], *maps[..., 1:].transpose(2, 0, 1)]
    findings = [(_Regions(score >= MARKED), score.argmax()) for score in scores]
    counts = {}
    for name, mask in {COMBINED: np.any(list(masks.values()), axis=0), **masks}.items():
        lesions = _Regions(mask)
        counts[name] = np.array([_counts(found, peak, lesions) for found, peak in findings])
    return counts


def lesion_metrics(photographs: Sequence[Matches], keywords: Sequence[str]) -> dict[str, Any]:
    """All maps against all lesions; each type's recall; and what each map's findings are."""
    stacked = {name: np.stack([found[name] for found in photographs]) for name in photographs[0]}

    def shares(**pairs: np.ndarray) -> dict[str, Any]:
        return with_intervals(
            lambda weights: {name: _ratio(*weights @ pair) for name, pair in pairs.items()},
            np.arange(len(photographs)),
        )

    return {
        **shares(precision=stacked[COMBINED][:, 0, :2], recall=stacked[COMBINED][:, 0, 2:4]),
        "recall_by_type": shares(**{k: v[:, 0, 2:4] for k, v in stacked.items() if k != COMBINED}),
        "maps": [
            {
                "map": keyword,
                "findings": int(stacked[COMBINED][:, m, 1].sum()),
                "precision": shares(**{name: found[:, m, :2] for name, found in stacked.items()}),
                "peak_precision": shares(**{k: found[:, m, 4:] for k, found in stacked.items()}),
            }
            for m, keyword in enumerate(keywords, 1)
        ],
    }


class _Regions:
    def __init__(self, area: np.ndarray) -> None:
        labels, self.numbers = cv2.connectedComponents(area.astype(np.uint8, order="C"))
        self.count, self.near = labels - 1, cv2.dilate(np.uint8(self.numbers > 0), _TOUCHING) > 0

    def touching(self, others: _Regions) -> int:
        return int(np.count_nonzero(np.unique(self.numbers[others.near])))


def _counts(findings: _Regions, peak: int, lesions: _Regions) -> tuple[int, ...]:
    return (
        *(findings.touching(lesions), findings.count),
        *(lesions.touching(findings), lesions.count),
        *(findings.count > 0 and lesions.near.flat[peak], findings.count > 0),
    )


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else np.nan
