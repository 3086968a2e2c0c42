"""The report: self-contained pages with no script, which open at any number of photographs."""

import html
import math
import os
from collections.abc import Callable
from pathlib import Path

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup

from fundus_tf.inference.explanation import Explanation
from fundus_tf.models.base import LesionModel
from fundus_tf.models.settings import Settings
from fundus_tf.report import pictures
from fundus_tf.utils.errors import Status
from fundus_tf.utils.writing import atomic

PER_PAGE = 50
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("fundus_tf.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def card(result: Explanation) -> str:
    """One photograph's part of a page."""
    view = pictures.field_view(result.photograph.pixels, result.crop)
    settings, clues = result.settings, result.clues
    shown = [clue for clue in clues if clue.is_finding] or clues[:1]
    strengths = np.maximum(result.clue_strengths, 0)
    return TEMPLATES.get_template("card.html").render(
        result=result,
        settings=settings,
        clues=clues,
        label=result.deciding_label,
        outcome=_outcome(result.probabilities, settings),
        colours=colours(settings),
        view=pictures.jpeg_uri(view),
        code=pictures.jpeg_uri(pictures.colour_code(result.maps, settings)),
        masks=[pictures.mask_uri(result.maps[..., m]) for m in range(1, len(clues) + 1)],
        close_ups=[
            (clue, pictures.jpeg_uri(pictures.close_up(view, result.positions[clue.number - 1])))
            for clue in shown
        ],
        percent=100 / (1.05 * max(strengths.sum(0).max(), result.needed.max(), 1e-3)),
    )


def notebook_view(result: Explanation) -> str:
    """In a frame, so that our styles and the notebook's stay apart."""
    page = TEMPLATES.get_template("single.html").render(card=Markup(card(result)))
    style = "width: 100%; height: 900px; border: 0"
    return f'<iframe sandbox style="{style}" srcdoc="{html.escape(page)}"></iframe>'


def page_files(path: Path, photographs: int) -> list[Path]:
    """The pages of a report that starts at `path`."""
    further = range(2, math.ceil(photographs / PER_PAGE) + 1)
    return [path, *(path.with_suffix("") / f"{number}.html" for number in further)]


def write_report(
    model: LesionModel, table: pd.DataFrame, cards: Callable[[int], str], path: Path
) -> None:
    """`path` holds the worst eyes; further pages go in a folder beside it."""
    settings, graded = model.settings, table[table["status"] == Status.OK]
    refused = table.drop(graded.index)
    probabilities = graded[settings.labels.probability_columns].to_numpy()
    levels = _levels(probabilities, settings)
    order = np.lexsort((-probabilities.sum(1), -levels))
    starts = range(0, max(len(graded), len(refused)), PER_PAGE)
    files = page_files(path, max(len(graded), len(refused)))
    counts = np.bincount(levels, minlength=len(settings.labels) + 1)

    for page in reversed(range(len(files))):  # the first page last, once its links all work
        rows = order[starts[page] :][:PER_PAGE]
        links = sorted({0, len(files) - 1, *range(max(page - 3, 0), min(page + 4, len(files)))})
        content = TEMPLATES.get_template("report.html").generate(
            model=model,
            settings=settings,
            colours=colours(settings),
            summary=[
                (n, _level_name(n, settings), count) for n, count in enumerate(counts) if count
            ],
            total=len(table),
            refused_count=len(refused),
            refused=list(refused[starts[page] :][:PER_PAGE].itertuples()),
            worklist=[(graded.iloc[r], _outcome(probabilities[r], settings)) for r in rows],
            cards=(Markup(cards(graded.index[row])) for row in rows),
            page=page,
            links=[
                (n, Path(os.path.relpath(files[n], files[page].parent)).as_posix()) for n in links
            ],
        )
        with (
            atomic(files[page]) as partial,
            partial.open("w", encoding="utf-8", errors="replace") as file,
        ):
            file.writelines(content)


def _levels(probabilities: np.ndarray, settings: Settings) -> np.ndarray:
    """The grade; for unrelated labels, how many are reached."""
    if settings.labels.scale:
        return settings.thresholds.grade(probabilities).numpy()
    return settings.thresholds.decisions(probabilities).sum(-1)


def _level_name(level: int, settings: Settings) -> str:
    return (
        settings.labels.grade_names[level]
        if settings.labels.scale
        else f"{level} of {len(settings.labels)} labels"
    )


def _outcome(probabilities: np.ndarray, settings: Settings) -> tuple[int, str]:
    level = int(_levels(probabilities, settings))
    return level, _level_name(level, settings)


def colours(settings: Settings) -> list[str]:
    """Each map's colour, as CSS writes it."""
    return [f"#{bytes(colour).hex()}" for colour in pictures.palette(settings)]
