"""One photograph's grade and the reasons for it (ExplAIn §3.7)."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
import tensorflow as tf

from fundus_tf.images.decode import Photograph
from fundus_tf.images.field import to_photograph, uncrop
from fundus_tf.metrics.pixel_level import marked_pixels
from fundus_tf.models.settings import Settings

_MAP_SIDE = 1024  # the longest side of a map in the photograph's frame
_CLEAR_PEAK = 0.25
_TELLING_SHARE = 0.15  # of the evidence for a label that is reached


class Clue(NamedTuple):
    """The peak of one foreground map."""

    number: int  # from 1: its channel in `maps`
    keyword: str
    x: int  # pixels of the upright photograph
    y: int
    peak: float
    strengths: np.ndarray  # what it adds to each label's logit
    is_finding: bool  # a clear peak, or a faint one that the rules make much of


@dataclass(frozen=True, eq=False)
class Explanation:
    """For N labels and M maps. The fields' comments give their shapes."""

    name: str
    settings: Settings = field(repr=False)
    photograph: Photograph = field(repr=False)
    crop: np.ndarray = field(repr=False)  # the part of the photograph that `maps` covers
    image: np.ndarray = field(repr=False)  # that part, as the network was given it
    probabilities: np.ndarray  # [N]
    maps: np.ndarray = field(repr=False)  # [size, size, M], the background first
    peaks: np.ndarray = field(repr=False)  # [M − 1]
    positions: np.ndarray = field(repr=False)  # [M − 1, 2], (x, y) in fractions of `maps`
    clue_strengths: np.ndarray = field(repr=False)  # [M − 1, N]
    biases: np.ndarray = field(repr=False)  # [N]

    @property
    def grade(self) -> int | None:
        """0 to 4 on the ICDR scale, 0 or 1 for one label, and None for unrelated labels."""
        settings = self.settings
        return int(settings.thresholds.grade(self.probabilities)) if settings.labels.scale else None

    @property
    def decisions(self) -> np.ndarray:
        """Whether each label's probability reaches its cut-off."""
        return self.settings.thresholds.decisions(self.probabilities)

    @property
    def refer(self) -> bool | None:
        """Whether screening would refer this eye; None if the model has no cut-off for that."""
        if self.settings.referral_cutoff is None:
            return None
        return bool(self.settings.thresholds.refer(self.probabilities))

    @property
    def borderline(self) -> bool:
        """Whether a slightly different photograph could get another result."""
        return bool(self.settings.thresholds.borderline(self.probabilities))

    @property
    def logits(self) -> np.ndarray:
        """`[N]`: the biases plus the clues."""
        return self.biases + self.clue_strengths.sum(0)

    @property
    def needed(self) -> np.ndarray:
        """How much the clues must add for each label to be reached."""
        cutoffs = np.clip(self.settings.cutoffs, 1e-7, 1 - 1e-7)
        return np.log(cutoffs / (1 - cutoffs)) - self.biases

    @property
    def deciding_label(self) -> int:
        """The label that set the grade; with no grade, the most probable one."""
        grade = self.grade
        return int(self.probabilities.argmax()) if grade is None else max(grade - 1, 0)

    @property
    def clues(self) -> list[Clue]:
        """One per foreground map, the strongest for the deciding label first."""
        points = pixel_positions(self.positions, self.crop, self.photograph.size).numpy().tolist()
        strengths = self.clue_strengths
        telling = (strengths > _TELLING_SHARE * strengths.sum(0))[:, self.decisions].any(1)
        findings = (telling | (self.peaks >= _CLEAR_PEAK)).tolist()
        parts = zip(self.settings.keywords, points, self.peaks, strengths, findings, strict=True)
        clues = [
            Clue(number, keyword, x, y, float(peak), adds, is_finding)
            for number, (keyword, (x, y), peak, adds, is_finding) in enumerate(parts, 1)
        ]
        label = self.deciding_label
        return sorted(clues, key=lambda clue: -clue.strengths[label])

    @property
    def finding_counts(self) -> list[int]:
        """For each foreground map, the connected marked areas in which it is the strongest."""
        count, areas = cv2.connectedComponents(marked_pixels(self.maps).astype(np.uint8))
        totals = np.zeros((count, self.maps.shape[-1] - 1))
        np.add.at(totals, areas[areas > 0], self.maps[areas > 0][:, 1:])
        return np.bincount(totals[1:].argmax(1), minlength=totals.shape[1]).tolist()

    @property
    def sentences(self) -> list[str]:
        """The decision in words: the result, what was found, and what decides."""
        grade, labels, clues = self.grade, self.settings.labels, self.clues
        steps = len(labels.scale)
        flags = [n for n in np.flatnonzero(self.decisions).tolist() if n >= steps]
        sentences = [] if grade is None else [f"The result is {labels.grade_names[grade]}."]
        if len(labels) > steps:
            sentences.append(f"Labels found: {', '.join(labels[n] for n in flags) or 'none'}.")
        counts = zip(self.settings.keywords, self.finding_counts, strict=True)
        found = ", ".join(f"{keyword} ({count})" for keyword, count in counts if count)
        sentences.append(f"Findings: {found or 'none'}.")
        for n in [self.deciding_label] * bool(steps or not flags) + flags:
            sentences.append(self._verdict(n))
            telling = [clue for clue in clues if clue.is_finding and clue.strengths[n] > 0]
            telling.sort(key=lambda clue: -clue.strengths[n])
            decides = [self.decisions[n] and clue is telling[0] for clue in telling]
            sentences += list(map(partial(self._clue, n), telling, decides)) or [
                "No clue stands out."
            ]
        if grade and grade < steps:
            sentences.append(self._verdict(grade))
        if self.refer:
            sentences.append("At the screening cut-off, this eye would be referred.")
        if self.borderline:
            sentences.append("This is borderline: a slightly different photograph could change it.")
        return sentences

    def lesion_map(self) -> np.ndarray:
        """Lesion probability in the photograph's own frame, 16-bit, at most 1024 px long."""
        return framed_maps(1 - self.maps[..., :1], self.crop, self.photograph.size).numpy()[..., 0]

    def _verdict(self, n: int) -> str:
        verb = "reaches" if self.decisions[n] else "stays below"
        return (
            f"The probability of {self.settings.labels.titles[n]} is {self.probabilities[n]:.2f}, "
            f"which {verb} the cut-off of {self.settings.cutoffs[n]:.2f}: the evidence adds up to "
            f"{self.clue_strengths[:, n].sum():.2f}, and {self.needed[n]:.2f} is needed."
        )

    def _clue(self, n: int, clue: Clue, decides: bool) -> str:
        column, row = np.clip(self.positions[clue.number - 1] * 3, 0, 2).astype(int)
        place = f"{('upper', '', 'lower')[row]} {('left', '', 'right')[column]}".strip()
        return (
            f"{'The deciding' if decides else 'A'} clue in the {place or 'central'} part of the "
            f"picture ({clue.keyword}, at x {clue.x}, y {clue.y}) adds {clue.strengths[n]:.2f}."
        )


def pixel_positions(positions: tf.Tensor, crop: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Points of the model's input as pixels of a photograph of `size` (width, height)."""
    sides = tf.cast(size, tf.float32)
    return tf.cast(tf.clip_by_value(to_photograph(positions, crop) * sides, 0, sides - 1), tf.int32)


def framed_maps(maps: tf.Tensor, crop: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Maps as 16-bit pictures with the frame and aspect ratio of the photograph."""
    sides = tf.cast(size, tf.float32)
    sides = tf.maximum(tf.round(sides * tf.minimum(_MAP_SIDE / tf.reduce_max(sides), 1)), 1)
    framed = uncrop(maps, crop, tf.cast(sides[::-1], tf.int32))
    return tf.cast(tf.clip_by_value(framed, 0, 1) * 65535 + 0.5, tf.uint16)
