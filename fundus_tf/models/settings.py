"""Everything but the weights that a model file carries."""

from dataclasses import dataclass, field
from typing import Any, Self

from fundus_tf.images.prepare import Preparation
from fundus_tf.labels.labels import Labels
from fundus_tf.labels.thresholds import MARGIN, Thresholds
from fundus_tf.utils.errors import InputError

FORMAT_VERSION = 3


@dataclass(frozen=True)
class Settings:
    """`model.settings`. Change them with `model.configure`."""

    preparation: str
    labels: Labels
    cutoffs: tuple[float, ...]  # one per label
    keywords: tuple[str, ...]  # one per foreground map
    colours: tuple[tuple[float, float], ...] = ()  # (a*, b*) per foreground map
    referral_cutoff: float | None = None  # for the referable label, in screening
    # Of the logit, for `borderline`. Not in the repr, on which stored models' identities rest.
    referral_margin: float = field(default=MARGIN, repr=False)

    def __post_init__(self) -> None:
        _ = Preparation(self.preparation), self.thresholds  # both check their values

    @property
    def thresholds(self) -> Thresholds:
        """What turns the model's probabilities into decisions."""
        return Thresholds(self.labels, self.cutoffs, self.referral_cutoff, self.referral_margin)

    def to_config(self) -> dict[str, Any]:
        """As a model file stores them."""
        return {"format_version": FORMAT_VERSION, **vars(self), "labels": tuple(self.labels)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """From a file of this format version or an earlier one."""
        if config["format_version"] > FORMAT_VERSION:
            raise InputError("This model comes from a newer release. Upgrade to open it.")
        return cls(
            preparation=config["preparation"],
            labels=Labels(config["labels"]),
            cutoffs=tuple(config["cutoffs"]),
            keywords=tuple(config["keywords"]),
            colours=tuple((a, b) for a, b in config["colours"]),
            referral_cutoff=config.get("referral_cutoff"),  # format 1 has none
            referral_margin=config.get("referral_margin", MARGIN),
        )
