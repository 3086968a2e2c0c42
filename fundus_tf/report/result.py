"""An explanation that can show itself."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from fundus_tf.inference.explanation import Explanation
from fundus_tf.report import pictures
from fundus_tf.report.cards import notebook_view
from fundus_tf.report.plots import literal, panels_of


class Result(Explanation):
    """What `model.explain` returns. See `Explanation` for its attributes."""

    def plot(self) -> Figure:
        """The photograph, its lesion maps over it, and the evidence for each label."""
        figure, (plain, marked, bars) = panels_of(3)
        view = pictures.field_view(self.photograph.pixels, self.crop)
        for axes in (plain, marked):
            axes.imshow(view, extent=(0, 1, 1, 0))
            axes.set_axis_off()
        plain.set_title(literal(self.name))
        colours = pictures.palette(self.settings) / 255
        hues = colours[self.maps[..., 1:].argmax(-1)]
        marked.imshow(np.dstack([hues, 1 - self.maps[..., 0]]).clip(0, 1), extent=(0, 1, 1, 0))
        marked.set_title(literal(self.sentences[0]))

        titles, total = list(map(literal, self.settings.labels.titles)), 0
        for strengths, colour in zip(self.clue_strengths, colours, strict=True):
            bars.barh(titles, strengths, left=total, color=colour)
            total += strengths
        bars.plot(self.needed, titles, "k|", markersize=30)
        bars.set(title="Evidence, and how much each label needs")
        bars.invert_yaxis()
        names = zip(self.settings.keywords, colours, strict=True)
        keys = [Patch(color=colour, label=literal(keyword)) for keyword, colour in names]
        figure.legend(handles=keys, loc="outside lower center", ncols=len(keys))
        return figure

    def _repr_html_(self) -> str:
        return notebook_view(self)
