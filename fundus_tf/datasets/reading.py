"""What the readers of one call to `read_data` share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fundus_tf.datasets.locate import Locator


@dataclass
class Reading:
    """The user's choices, which `read_data` describes, and what the readers have met so far."""

    labels: Sequence[str] = ()
    grade_column: str | None = None
    folder_label: str | None = None
    split_from_name: bool | None = None
    images: Locator | None = None

    listed: set[Path] = field(default_factory=set)  # files that need no further account
    columns: set[str] = field(default_factory=set)  # by plain name
    unread: dict[str, None] = field(default_factory=dict)  # columns as written, in order
