"""What screening does with an eye, and the words for why."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from fundus_tf.labels.thresholds import Thresholds

_SEVERE = 3
_MOST_DECIMALS = 6


class Decision(StrEnum):
    """A patient gets the first that applies to any of their photographs."""

    URGENT = "urgent"
    REFER = "refer"
    RETAKE = "retake"
    ROUTINE = "routine"


class Outcome(NamedTuple):
    """What one photograph says of its eye."""

    decision: Decision
    result: str  # in a few words
    why: str  # a sentence without its subject
    suspicion: tuple[float, ...] = ()  # orders the photographs that share a decision
    uncounted: tuple[str, ...] = ()  # flags that were found, and have no say in the decision

    @property
    def rank(self) -> tuple[float, ...]:
        """The most pressing is the lowest."""
        return list(Decision).index(self.decision), *(-value for value in self.suspicion)


def refusal(status: str) -> Outcome:
    """A refused photograph may hide disease."""
    return Outcome(Decision.RETAKE, "not graded", f"has a photograph that was refused ({status})")


def outcomes(probabilities: np.ndarray, thresholds: Thresholds) -> list[Outcome]:
    """One for each row of `[photographs, N]`."""
    if thresholds.labels.referable is None:
        return [_by_labels(row, thresholds) for row in probabilities]
    grades, referred = thresholds.grade(probabilities), thresholds.refer(probabilities)
    rows = zip(probabilities, grades.numpy().tolist(), referred.numpy(), strict=True)
    return [_by_grade(*row, thresholds) for row in rows]


def rule(thresholds: Thresholds) -> dict[Decision, str]:
    """When each decision that this model can give applies."""
    labels, n = thresholds.labels, thresholds.labels.referable
    if n is None:
        refer = f"The model finds {' or '.join(labels)} in a photograph."
    else:
        cutoff = thresholds.for_screening().cutoffs[n]
        refer = (
            f"An eye {'is graded moderate NPDR, or ' * labels.is_icdr}has a probability of "
            f"{labels.titles[n]} that reaches the referral cut-off of {compared(0, cutoff)[1]}."
        )
        if cutoff < thresholds.cutoffs[n]:
            refer += " That is set low, so that few are missed."
        if flags := labels[len(labels.scale) :]:
            refer += f" Finding {' or '.join(flags)} does not by itself refer."
    return {
        **({Decision.URGENT: "An eye is graded severe NPDR or PDR."} if labels.is_icdr else {}),
        Decision.REFER: refer,
        Decision.RETAKE: "A photograph was refused, so its eye is not cleared.",
        Decision.ROUTINE: "None of these applies.",
    }


def decimals_apart(value: float, limit: float) -> int:
    """Enough decimals for a reader to see on which side of `limit` a value lies."""
    least = 3 if abs(limit) < 0.1 else 2
    for decimals in range(least, _MOST_DECIMALS):
        shown, shown_limit = (round(float(number), decimals) for number in (value, limit))
        if shown != shown_limit and (shown_limit or not limit):
            return decimals
    return _MOST_DECIMALS


def compared(value: float, limit: float) -> tuple[str, str]:
    """Both as text, with `decimals_apart`."""
    decimals = decimals_apart(value, limit)
    return f"{value:.{decimals}f}", f"{limit:.{decimals}f}"


def _by_grade(found: np.ndarray, grade: int, is_referred: bool, thresholds: Thresholds) -> Outcome:
    labels, n = thresholds.labels, thresholds.labels.referable
    assert n is not None
    result, referable = labels.grade_names[grade], labels.grade_names[n + 1]
    probability, cutoff = compared(found[n], thresholds.for_screening().cutoffs[n])
    decision = Decision.REFER if is_referred else Decision.ROUTINE
    why = (
        f"has a probability of {probability} for {labels.titles[n]}, which "
        f"{'reaches' if is_referred else 'is below'} the referral cut-off of {cutoff}"
    )
    if labels.is_icdr and grade >= _SEVERE:
        decision, why = Decision.URGENT, f"is graded {result}, and severe NPDR or worse is urgent"
    elif labels.is_icdr and grade > n:
        why = f"is graded {result}, and {referable} or worse is referred"
    elif grade > n:
        why = f"shows {result}, and any {result} is referred"
    elif is_referred:
        result = f"{result}; " * (grade > 0) + f"{referable} not ruled out"
        why += f" but not the {compared(found[n], thresholds.cutoffs[n])[1]} needed to call it so"
    flags = tuple(name for name in _reached(found, thresholds) if name not in labels.scale)
    return Outcome(decision, ", ".join([result, *flags]), why, (grade, float(found[n])), flags)


def _by_labels(found: np.ndarray, thresholds: Thresholds) -> Outcome:
    names = _reached(found, thresholds)
    listed, suspicion = ", ".join(names), (len(names), float(found.max()))
    if names:
        return Outcome(Decision.REFER, listed, f"reaches the cut-off for {listed}", suspicion)
    return Outcome(Decision.ROUTINE, "nothing found", "reaches no label's cut-off", suspicion)


def _reached(found: np.ndarray, thresholds: Thresholds) -> list[str]:
    return [thresholds.labels[n] for n in np.flatnonzero(thresholds.decisions(found))]
