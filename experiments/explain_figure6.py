"""ExplAIn, Figure 6: all maps in one colour code.

python -m experiments explain_figure6 --out results --data DATA
"""

from experiments.study.data import Role
from experiments.study.gallery import gallery, spread
from experiments.study.pixels import mapper, masked
from experiments.study.report import Report, Row
from experiments.study.scales import Kind
from experiments.study.study import Study
from fundus_tf.report.pictures import colour_code

DATA = (Role.TRAINING, Role.MASKS)
NEEDS = (Kind.EXPLAIN,)


def report(study: Study) -> Report:
    best, rows, panels = study.best(Kind.EXPLAIN), [], []
    for photograph in spread(masked(study), 6):
        maps = mapper(study, best)(photograph.image)
        code = colour_code(maps, study.model(best).settings)
        panels += [(photograph.name, photograph.image), ("colour code", code)]
        marked = {"share marked": float(1 - maps[..., 0].mean())}
        rows.append(Row(photograph.name, marked, study.described(Role.MASKS)))
    grid = [panels[start : start + 4] for start in range(0, len(panels), 4)]
    return Report(rows, [f"{best.title}; the paper's is B5."], gallery(grid))
