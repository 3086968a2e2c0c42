"""Each map's strongest findings over many photographs, for a person who is to name the maps."""

import heapq
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from fundus_tf.inference.explanation import Explanation
from fundus_tf.models.settings import Settings
from fundus_tf.report import pictures
from fundus_tf.report.rendering import write_page

_PER_MAP = 24


class Finding(NamedTuple):
    """The peak of one map in one photograph."""

    peak: float
    photograph: str
    number: int  # of the map, from 1
    picture: str


def findings(result: Explanation) -> list[Finding]:
    """At most one for each map, so that a gallery shows many eyes."""
    view = pictures.field_view(result.photograph.pixels, result.crop)
    return [
        Finding(
            clue.peak,
            result.name,
            clue.number,
            pictures.jpeg_uri(pictures.close_up(view, result.positions[clue.number - 1])),
        )
        for clue in result.clues
        if clue.is_finding
    ]


def write_gallery(found: Iterable[Finding], settings: Settings, path: Path) -> None:
    """Keep the strongest findings of each map, and write their page."""
    strongest: list[list[Finding]] = [[] for _ in settings.keywords]
    for finding in found:
        kept = strongest[finding.number - 1]
        (heapq.heappush if len(kept) < _PER_MAP else heapq.heappushpop)(kept, finding)
    ranked = [sorted(kept, reverse=True) for kept in strongest]
    write_page(path, "gallery.html", maps=zip(settings.keywords, ranked, strict=True))
