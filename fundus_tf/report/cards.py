"""One photograph's part of a page."""

import html
from pathlib import Path

import numpy as np
from markupsafe import Markup

from fundus_tf.images.decode import read_photograph
from fundus_tf.inference.explanation import Explanation
from fundus_tf.report import pictures
from fundus_tf.report.marks import outline, pens
from fundus_tf.report.rendering import render
from fundus_tf.utils.errors import Refused

_DETAIL = 960  # as if for a network of this size, which keeps a microaneurysm several pixels wide
_THUMBNAIL = 256


def card(result: Explanation, file: Path | None = None) -> str:
    """With the photograph's `file`, an eye in which there is something to check is sharper."""
    photograph, areas = result.photograph, result.areas
    clues = [clue for clue in result.clues if clue.is_finding]
    if file and photograph.is_reduced and (clues or len(areas.kinds)):
        photograph = read_photograph(file, max(_DETAIL, min(photograph.pixels.shape[:2])))
    view = pictures.field_view(photograph.pixels, result.crop)
    used = pens(len(result.peaks))
    cells = (result.positions * len(result.maps)).astype(int).clip(0, len(result.maps) - 1)
    faint = [clue for clue in clues if not areas.painted[tuple(cells[clue.number - 1, ::-1])]]
    stops = [
        *zip(areas.kinds.tolist(), areas.positions.astype(float).round(4).tolist(), strict=True),
        *((clue.number - 1, result.positions[clue.number - 1].tolist()) for clue in faint),
    ]
    return render(
        "card.html",
        result=result,
        pens=used,
        view=pictures.jpeg_uri(view),
        maps=pictures.jpeg_uri(pictures.mixed(result.maps, np.array([pen.rgb for pen in used]))),
        outlines=[outline(areas.painted == m) for m in range(1, len(used) + 1)],
        faint=faint,
        stops=stops,
        close_ups=[
            (clue, pictures.jpeg_uri(pictures.close_up(view, result.positions[clue.number - 1])))
            for clue in clues
        ],
    )


def refused_card(file: Path, name: str, status: str) -> str:
    """With the picture if it can be decoded, so that the reader sees what to take again."""
    try:
        pixels = read_photograph(file, _THUMBNAIL).pixels
    except Refused:
        return render("refused.html", name=name, status=status, view=None)
    return render("refused.html", name=name, status=status, view=pictures.jpeg_uri(pixels))


def notebook_view(result: Explanation) -> str:
    """In a frame, so that our styles and scripts and the notebook's stay apart."""
    page = render("notebook.html", card=Markup(card(result)))
    style = "width: 100%; height: 760px; border: 0"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'
