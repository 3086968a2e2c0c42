"""ExplAIn, Figure 5: each map beside the experts' masks.

python -m experiments explain_figure5 --out results --data DATA
"""

from experiments.study.data import Role
from experiments.study.gallery import gallery, spread
from experiments.study.pixels import mapper, masked
from experiments.study.report import Report, Row
from experiments.study.scales import Kind
from experiments.study.study import Study

DATA = (Role.TRAINING, Role.MASKS)
NEEDS = (Kind.EXPLAIN,)


def report(study: Study) -> Report:
    best, rows, panels = study.best(Kind.EXPLAIN), [], []
    for photograph in spread(masked(study), 3):
        maps = mapper(study, best)(photograph.image)
        named = {f"P{m + 1}": maps[..., m] for m in range(1, maps.shape[-1])}
        panels += [
            [(photograph.name, photograph.image), *photograph.masks.items()],
            [*named.items()],
        ]
        peaks = {f"peak of {name}": float(found.max()) for name, found in named.items()}
        rows.append(Row(photograph.name, peaks, study.described(Role.MASKS)))
    return Report(rows, [f"{best.title}; the paper's is B5."], gallery(panels))
