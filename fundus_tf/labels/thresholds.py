"""From probabilities, `[..., N]` as arrays or tensors, to decisions (ExplAIn §4.6.1)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import tensorflow as tf
from scipy.special import expit, logit

from fundus_tf.labels.labels import GRADE, Labels
from fundus_tf.utils.errors import InputError

MARGIN = 0.3  # of a logit: saving a photograph again seldom moves one further


def reached(probabilities: tf.Tensor, cutoffs: Sequence[float] | np.ndarray) -> tf.Tensor:
    """Each label's decision. It takes float32 arrays or tensors, and gives the same kind."""
    return probabilities >= np.array(cutoffs, np.float32)


def to_grades(probabilities: tf.Tensor, cutoffs: Sequence[float]) -> tf.Tensor:
    """The highest label whose probability reaches its cut-off, or 0."""
    decisions = tf.cast(reached(tf.cast(probabilities, tf.float32), cutoffs), tf.int32)
    return tf.reduce_max(decisions * tf.range(1, len(cutoffs) + 1), axis=-1)


@dataclass(frozen=True)
class Thresholds:
    """A cut-off for each label, and perhaps a more sensitive one for referral."""

    labels: Labels
    cutoffs: tuple[float, ...]
    referral_cutoff: float | None = None
    referral_margin: float = MARGIN

    def __post_init__(self) -> None:
        if len(self.cutoffs) != len(self.labels) or not all(0 <= c <= 1 for c in self.cutoffs):
            raise InputError(f"Give one cut-off from 0 to 1 for each of {self.labels}.")
        if (cutoff := self.referral_cutoff) is not None and (
            self.labels.referable is None or not 0 <= cutoff <= 1
        ):
            raise InputError("A referral cut-off is from 0 to 1, and needs the ICDR scale or DR.")

    def decisions(self, probabilities: tf.Tensor) -> tf.Tensor:
        """Whether each label reaches its cut-off."""
        return reached(probabilities, self.cutoffs)

    def grade(self, probabilities: tf.Tensor) -> tf.Tensor:
        """On the labels' scale, which they must have."""
        steps = len(self.labels.scale)
        return to_grades(probabilities[..., :steps], self.cutoffs[:steps])

    def for_screening(self) -> Self:
        """With the referable label's cut-off lowered to the referral one."""
        cutoffs, label = list(self.cutoffs), self.labels.referable
        if label is not None and self.referral_cutoff is not None:
            cutoffs[label] = min(cutoffs[label], self.referral_cutoff)
        return replace(self, cutoffs=tuple(cutoffs))

    def refer(self, probabilities: tf.Tensor) -> tf.Tensor:
        """At the referral cut-off, and always when the grade itself is a referable one."""
        return self.for_screening().grade(probabilities) > self.labels.referable

    def borderline(self, probabilities: tf.Tensor) -> tf.Tensor:
        """Whether a small change of the logits would change the grade, a flag or the referral."""
        low, high = (self._moved(sign)._verdicts(probabilities) for sign in (-1, 1))
        return tf.reduce_any([low[name] != high[name] for name in low], 0)

    def columns(self, probabilities: tf.Tensor) -> dict[str, tf.Tensor]:
        """The results of `predictions.csv` by header, in order."""
        verdicts, found = self._verdicts(probabilities), {}
        for n, name in enumerate(self.labels):
            column = GRADE if self.labels.is_icdr and name in self.labels.scale else name
            found[column] = verdicts[column]
            found[self.labels.probability_columns[n]] = probabilities[..., n]
        if not self.labels.scale:  # all the decisions, then all the probabilities
            found = {name: found[name] for name in (*self.labels, *self.labels.probability_columns)}
        return found | self.screening(probabilities)

    def screening(self, probabilities: tf.Tensor) -> dict[str, tf.Tensor]:
        """`borderline` as 0 or 1, and `refer` if there is a cut-off for it."""
        found = {"borderline": self.borderline(probabilities)}
        if self.referral_cutoff is not None:
            found = {"refer": self.refer(probabilities), **found}
        return {name: tf.cast(flag, tf.int32) for name, flag in found.items()}

    def _verdicts(self, probabilities: tf.Tensor) -> dict[str, tf.Tensor]:
        decisions = tf.unstack(self.decisions(probabilities), len(self.labels), -1)
        found = dict(zip(self.labels, decisions, strict=True))
        if self.labels.is_icdr:
            flags = {name: found[name] for name in self.labels if name not in self.labels.scale}
            found = {GRADE: self.grade(probabilities), **flags}
        if self.referral_cutoff is not None:
            found["refer"] = self.refer(probabilities)
        return {name: tf.cast(verdict, tf.int32) for name, verdict in found.items()}

    def _moved(self, sign: int) -> Self:
        cutoffs, referral = expit(logit(self.cutoffs) + sign * MARGIN), self.referral_cutoff
        if referral is not None:
            referral = expit(logit(referral) + sign * self.referral_margin)
        return replace(self, cutoffs=tuple(cutoffs), referral_cutoff=referral)
