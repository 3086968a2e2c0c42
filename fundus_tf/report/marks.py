"""How a page marks lesions: with thin lines around them, so that each stays in sight."""

from typing import NamedTuple

import cv2
import numpy as np

_GAP = 0.008  # between a lesion and its line, as a share of the field's diameter
# They stand out on a red retina. Those that a colour-blind eye may confuse differ in dashes.
_COLOURS = ("#4cc9ff", "#ffffff", "#ff5ce1", "#2b4bff", "#ffe600")
_DASHES = ((0, 0), (0, 0), (4, 3), (0, 0), (0, 0))
_LONG_DASH = (9, 4)


class Pen(NamedTuple):
    """The line of one map."""

    colour: str
    dash: tuple[float, float]  # pixels drawn, and pixels left out

    @property
    def rgb(self) -> tuple[int, ...]:
        """The colour as numbers."""
        return tuple(bytes.fromhex(self.colour[1:]))


def pens(maps: int) -> list[Pen]:
    """One for each foreground map. They repeat after ten."""
    known = [
        *map(Pen, _COLOURS, _DASHES, strict=True),
        *(Pen(colour, _LONG_DASH) for colour in _COLOURS),
    ]
    return [known[m % len(known)] for m in range(maps)]


def outline(area: np.ndarray) -> str:
    """An SVG path, in pixels of the boolean `area`, that keeps a gap around it."""
    width = 2 * max(round(_GAP * len(area)), 2) + 1
    grown = cv2.dilate(
        area.astype(np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width,) * 2)
    )
    contours = cv2.findContours(grown, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_TC89_KCOS)[0]
    return "".join(f"M{' '.join(map(str, points.ravel().tolist()))}Z" for points in contours)
