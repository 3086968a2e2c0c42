"""The sum behind one decision, rounded so that a reader can check it."""

from dataclasses import dataclass

import numpy as np

from fundus_tf.labels.triage import compared, decimals_apart


@dataclass(frozen=True)
class Tally:
    """One label's evidence against one cut-off."""

    title: str  # of the label
    is_referral: bool  # whether the cut-off is the referral one, and not the label's own
    probability: float
    cutoff: float
    is_reached: bool
    strengths: np.ndarray  # [M − 1]
    needed: float

    @property
    def parts(self) -> np.ndarray:
        """The strengths as shown. Rounding the running total makes them add up exactly."""
        return np.diff(self.strengths.astype(float).cumsum().round(self._decimals), prepend=0)

    @property
    def probability_and_cutoff(self) -> tuple[str, str]:
        """As shown."""
        return compared(self.probability, self.cutoff)

    @property
    def sentence(self) -> str:
        """Whether the cut-off is reached, and by what margin."""
        probability, cutoff = self.probability_and_cutoff
        return (
            f"The probability of {self.title} is {probability}, which "
            f"{'reaches' if self.is_reached else 'stays below'} the "
            f"{'referral ' * self.is_referral}cut-off of {cutoff}: the evidence adds up to "
            f"{self.shown(self.parts.sum())}, and {self.shown(self.needed)} is needed."
        )

    def shown(self, evidence: float) -> str:
        """An amount of evidence as text."""
        return f"{evidence:z.{self._decimals}f}"

    @property
    def _decimals(self) -> int:
        return decimals_apart(self.strengths.sum(dtype=float), self.needed)
