"""Everything but the weights that a model file carries."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from fundus_tf.errors import InputError
from fundus_tf.images.prepare import Preparation

FORMAT_VERSION = 2

ICDR_LABELS = ("mild", "moderate", "severe", "pdr")  # each means "at least this grade"
DR_LABELS = ("dr",)
GRADE_NAMES = ("no apparent DR", "mild NPDR", "moderate NPDR", "severe NPDR", "PDR")
_LABEL_TITLES = {
    ICDR_LABELS: ("at least mild NPDR", "at least moderate NPDR", "at least severe NPDR", "PDR"),
    DR_LABELS: ("DR",),
}


@dataclass(frozen=True)
class Settings:
    preparation: str
    labels: tuple[str, ...]
    cutoffs: tuple[float, ...]  # one per label
    keywords: tuple[str, ...]  # one per foreground map
    colours: tuple[tuple[float, float], ...] = field(default=())  # (a*, b*) per foreground map
    referral_cutoff: float | None = None  # for the referable label, in screening

    def __post_init__(self) -> None:
        Preparation(self.preparation)  # raises for an unknown one
        if len(self.cutoffs) != len(self.labels) or not all(0 <= c <= 1 for c in self.cutoffs):
            raise InputError(f"Give one cut-off from 0 to 1 for each of {self.labels}.")
        if len(set(self.labels)) != len(self.labels):
            raise InputError(f"Label names must differ: {self.labels}.")
        if (cutoff := self.referral_cutoff) is not None and (
            self.referable_label is None or not 0 <= cutoff <= 1
        ):
            raise InputError("A referral cut-off is from 0 to 1, and needs the ICDR scale or DR.")

    @property
    def is_icdr(self) -> bool:
        return self.labels == ICDR_LABELS

    @property
    def has_grade(self) -> bool:
        """Whether the labels form a scale. Several unrelated labels don't."""
        return self.is_icdr or len(self.labels) == 1

    @property
    def referable_label(self) -> int | None:
        """At least moderate NPDR; for a model that can't tell grades apart, any DR."""
        return {ICDR_LABELS: 1, DR_LABELS: 0}.get(self.labels)

    @property
    def label_titles(self) -> tuple[str, ...]:
        return _LABEL_TITLES.get(self.labels, self.labels)

    @property
    def grade_names(self) -> tuple[str, ...]:
        title = self.label_titles[0]
        return GRADE_NAMES if self.is_icdr else (f"no sign of {title}", title)

    def to_config(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        if config["format_version"] > FORMAT_VERSION:
            raise InputError("This model comes from a newer release. Upgrade to open it.")
        return cls(
            preparation=config["preparation"],
            labels=tuple(config["labels"]),
            cutoffs=tuple(config["cutoffs"]),
            keywords=tuple(config["keywords"]),
            colours=tuple((a, b) for a, b in config["colours"]),
            referral_cutoff=config.get("referral_cutoff"),  # format 1 has none
        )


def label_names(labels: int | tuple[str, ...] | list[str]) -> tuple[str, ...]:
    """Names for a constructor's labels. Four unnamed ones are the ICDR scale, and one is DR."""
    if isinstance(labels, int):
        numbered = tuple(f"label_{n}" for n in range(1, labels + 1))
        labels = {1: DR_LABELS, 4: ICDR_LABELS}.get(labels, numbered)
    if not labels or isinstance(labels, str):
        raise InputError("Give the number of image labels (at least 1), or a list of their names.")
    return tuple(labels)
