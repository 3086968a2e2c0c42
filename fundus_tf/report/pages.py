"""A page of sheets to search, check and print. It opens from a file, at any number of them."""

import contextlib
import datetime
import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from fundus_tf.labels.triage import rule
from fundus_tf.models.base import LesionModel
from fundus_tf.report.marks import pens
from fundus_tf.report.rendering import write_page
from fundus_tf.utils.writing import PARTIAL

EMBEDDED_BYTES = 6_000_000  # of cards inside the page, so that a small report is one file


class Sheet(NamedTuple):
    """What prints on one sheet of paper: a patient, or an eye."""

    title: str
    place: str  # a folder or a data set
    group: str
    reason: str
    cards: list[tuple[int, str, str]]  # each photograph's number, name and eye
    also: str = ""  # a second group whose filter finds it


class Page:
    """Cards wait on disk until their order is known, so memory does not grow with their number.

    Args:
        name: the page's file. Cards that don't fit in it go in a folder of that name.
        run: goes in the cards' file names, so that a page never shows another run's eyes.
    """

    def __init__(self, out: Path, name: str, run: str) -> None:
        self._out, self._name, self._prefix = out, name, f"{Path(name).stem}/{run[:8]}-"

    def files(self, cards: int) -> list[str]:
        """All that it may write, by their paths from `out`."""
        return [self._name, *map(self._card_file, range(cards))]

    @contextlib.contextmanager
    def collecting(self) -> Iterator[None]:
        """Call `add` and `write` within this."""
        with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=self._out) as folder:
            self._waiting = Path(folder)
            yield

    def add(self, number: int, card: str) -> None:
        """Threads may share this."""
        (self._waiting / str(number)).write_bytes(card.encode(errors="replace"))

    def write(
        self,
        model: LesionModel,
        sheets: Sequence[Sheet],
        *,
        title: str,
        unit: str,
        groups: Mapping[str, str],
        notes: Sequence[str] = (),
    ) -> None:
        """`unit` is what a sheet is, in the plural. `groups` gives each group's CSS class."""
        embedded, room = [], EMBEDDED_BYTES
        for number in (number for sheet in sheets for number, *_ in sheet.cards):
            room -= (self._waiting / str(number)).stat().st_size
            if room >= 0:
                embedded.append(number)
            else:
                self._set_aside(number)
        write_page(
            self._out / self._name,
            "report.html",
            title=title,
            unit=unit,
            notes=notes,
            model=model,
            model_id=model.identity()[:8],
            date=datetime.date.today().isoformat(),
            rule=rule(model.settings.thresholds),
            pens=pens(len(model.settings.keywords)),
            groups=groups,
            index={"prefix": self._prefix, "sheets": [sheet._asdict() for sheet in sheets]},
            cards=((number, Markup(self._card(number))) for number in embedded),
        )

    def _set_aside(self, number: int) -> None:
        """As a script, the only kind of text that a page opened from a file may load."""
        script, path = self._waiting / "script", self._out / self._card_file(number)
        script.write_text(f"receiveCard({number}, {json.dumps(self._card(number))});", "ascii")
        path.parent.mkdir(exist_ok=True)
        script.replace(path)
        (self._waiting / str(number)).unlink()

    def _card(self, number: int) -> str:
        return (self._waiting / str(number)).read_text("utf-8")

    def _card_file(self, number: int) -> str:
        return f"{self._prefix}{number}.js"
