"""ExplAIn, Figure 7: two photographs through every method.

python -m experiments explain_figure7 --out results --data DATA
"""

import numpy as np

from experiments.study.data import Role
from experiments.study.gallery import gallery, spread
from experiments.study.pixels import MAP_NEEDS, mapper, masked, methods, unrun_methods
from experiments.study.report import Report, Row
from experiments.study.scales import Kind
from experiments.study.study import Study
from fundus_tf.report.pictures import colour_code

DATA = (Role.TRAINING, Role.MASKS)
NEEDS = MAP_NEEDS
_WIDTH = 5


def report(study: Study) -> Report:
    photographs, rows = spread(masked(study), 2), []
    columns = [f"share marked in {photograph.name}" for photograph in photographs]
    panels = [
        [(p.name, p.image), ("experts' masks", np.any(list(p.masks.values()), axis=0))]
        for p in photographs
    ]
    for title, run in methods(study).items():
        found = [mapper(study, run)(photograph.image) for photograph in photographs]
        for own, maps in zip(panels, found, strict=True):
            if run and run.kind in (Kind.EXPLAIN, Kind.CAM):
                own.append((title, colour_code(maps, study.model(run).settings)))
            else:  # these maps are not patterns, so they have no colours
                own.append((title, 1 - maps[..., 0]))
        shares = {c: float(1 - maps[..., 0].mean()) for c, maps in zip(columns, found, strict=True)}
        rows.append(Row(title, shares, study.described(Role.MASKS)))
    grid = [own[start : start + _WIDTH] for own in panels for start in range(0, len(own), _WIDTH)]
    return Report([*rows, *unrun_methods(study, columns)], draw=gallery(grid))
