"""One photograph's grade and the reasons for it (ExplAIn §3.7)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import tensorflow as tf
from scipy.special import logit

from fundus_tf.images.decode import Photograph
from fundus_tf.images.field import to_photograph, uncrop
from fundus_tf.inference.findings import FINDING_COLUMNS, Areas, marked_areas
from fundus_tf.inference.tally import Tally
from fundus_tf.labels.thresholds import reached
from fundus_tf.labels.triage import Decision, Outcome, outcomes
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
    quality: float = np.nan  # of the photograph, from 0.5 to 1; NaN if the model checks none

    @cached_property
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

    @cached_property
    def borderline(self) -> bool:
        """Whether a slightly different photograph could get another result."""
        return bool(self.settings.thresholds.borderline(self.probabilities))

    @cached_property
    def outcome(self) -> Outcome:
        """What screening does with this eye, and why."""
        return outcomes(self.probabilities[None], self.settings.thresholds)[0]

    @property
    def logits(self) -> np.ndarray:
        """`[N]`: the biases plus the clues."""
        return self.biases + self.clue_strengths.sum(0)

    @property
    def needed(self) -> np.ndarray:
        """How much the clues must add for each label to be reached."""
        return _logit(self.settings.cutoffs) - self.biases

    @property
    def deciding_label(self) -> int:
        """The label that set the grade; with no grade, the most probable one."""
        grade = self.grade
        return int(self.probabilities.argmax()) if grade is None else max(grade - 1, 0)

    @cached_property
    def clues(self) -> list[Clue]:
        """One per foreground map, the strongest for the deciding label first."""
        points = pixel_positions(self.positions, self.crop, self.photograph.size).numpy().tolist()
        strengths = self.clue_strengths
        counting = self.settings.thresholds.for_screening().decisions(self.probabilities)
        telling = (strengths > _TELLING_SHARE * strengths.sum(0))[:, counting].any(1)
        findings = (telling | (self.peaks >= _CLEAR_PEAK)).tolist()
        parts = zip(self.settings.keywords, points, self.peaks, strengths, findings, strict=True)
        clues = [
            Clue(number, keyword, x, y, float(peak), adds, is_finding)
            for number, (keyword, (x, y), peak, adds, is_finding) in enumerate(parts, 1)
        ]
        label = self.deciding_label
        return sorted(clues, key=lambda clue: -clue.strengths[label])

    @cached_property
    def areas(self) -> Areas:
        """The findings, in the frame of `maps`."""
        return marked_areas(self.maps)

    @property
    def findings(self) -> pd.DataFrame:
        """The rows of `findings.csv`, in pixels of the upright photograph."""
        areas, size = self.areas, self.photograph.size
        x, y = pixel_positions(areas.positions, self.crop, size).numpy().T
        pixels = np.ceil(areas.shares * np.prod((self.crop[2:] - self.crop[:2]) * size))
        lesions = np.array(self.settings.keywords)[areas.kinds]
        columns = self.name, lesions, x, y, pixels.astype(int), areas.probabilities
        return pd.DataFrame(dict(zip(FINDING_COLUMNS, columns, strict=True)))

    @property
    def finding_counts(self) -> list[int]:
        """For each foreground map, the connected marked areas in which it is the strongest."""
        return np.bincount(self.areas.kinds, minlength=len(self.peaks)).tolist()

    @cached_property
    def tallies(self) -> list[Tally]:
        """The sums behind the referral, the grade, the next grade and each flag that is found."""
        labels, thresholds, grade = self.settings.labels, self.settings.thresholds, self.grade
        steps, n = len(labels.scale), labels.referable
        flags = [n for n in np.flatnonzero(self.decisions).tolist() if n >= steps]
        own = [self.deciding_label] * bool(steps or not flags)
        own += [grade] if grade and grade < steps else []
        tallies = [self._tally(label, thresholds.cutoffs) for label in own + flags]
        screening = thresholds.for_screening().cutoffs
        if n is not None and screening != thresholds.cutoffs and (grade or 0) <= n:
            tallies.insert(0, self._tally(n, screening))
        return tallies

    @property
    def sentences(self) -> list[str]:
        """The decision in words: the result, what was found, and the sums that decide."""
        labels, outcome = self.settings.labels, self.outcome
        sentences = []
        if self.grade is not None:
            is_precaution = outcome.decision == Decision.REFER and not self.grade
            result = labels.grade_names[self.grade]
            sentences.append(f"The result is {'uncertain' if is_precaution else result}.")
        if len(labels) > len(labels.scale):
            flags = [labels[n] for n in np.flatnonzero(self.decisions) if n >= len(labels.scale)]
            sentences.append(f"Labels found: {', '.join(flags) or 'none'}.")
        counts = zip(self.settings.keywords, self.finding_counts, strict=True)
        found = ", ".join(f"{keyword} ({count})" for keyword, count in counts if count)
        sentences.append(f"Findings: {found or 'none'}.")
        for tally in self.tallies:
            sentences += [tally.sentence, *(self._parts(tally) if tally.is_reached else ())]
        if self.refer:
            sentences.append(f"This eye would be referred: it {outcome.why}.")
        if self.borderline:
            sentences.append("This is borderline: a slightly different photograph could change it.")
        return sentences

    def lesion_map(self) -> np.ndarray:
        """Lesion probability in the photograph's own frame, 16-bit, at most 1024 px long."""
        return framed_maps(1 - self.maps[..., :1], self.crop, self.photograph.size).numpy()[..., 0]

    def place(self, clue: Clue) -> str:
        """Its part of the picture, such as "upper left"."""
        column, row = np.clip(self.positions[clue.number - 1] * 3, 0, 2).astype(int)
        place = f"{('upper', '', 'lower')[row]} {('left', '', 'right')[column]}".strip()
        return place or "central"

    def _tally(self, n: int, cutoffs: Sequence[float]) -> Tally:
        return Tally(
            self.settings.labels.titles[n],
            cutoffs[n] != self.settings.cutoffs[n],
            self.probabilities[n],
            cutoffs[n],
            bool(reached(self.probabilities, cutoffs)[n]),
            self.clue_strengths[:, n],
            (_logit(cutoffs) - self.biases)[n],
        )

    def _parts(self, tally: Tally) -> list[str]:
        """A sentence for each clear clue, and one for all the rest."""
        parts = tally.parts
        clear = [clue for clue in self.clues if clue.is_finding and parts[clue.number - 1]]
        clear.sort(key=lambda clue: -parts[clue.number - 1])
        sentences = [
            f"{'The deciding' if clue is clear[0] else 'A'} clue in the {self.place(clue)} part of "
            f"the picture ({clue.keyword}, at x {clue.x}, y {clue.y}) adds "
            f"{tally.shown(parts[clue.number - 1])}."
            for clue in clear
        ]
        if rest := np.delete(parts, [clue.number - 1 for clue in clear]).sum():
            sentences.append(f"What is too faint to point at adds {tally.shown(rest)}.")
        return sentences


def _logit(cutoffs: Sequence[float]) -> np.ndarray:
    return logit(np.clip(cutoffs, 1e-7, 1 - 1e-7))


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
