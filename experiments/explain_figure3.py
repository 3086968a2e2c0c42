"""ExplAIn, Figure 3: pixel precision and recall of each method.

python -m experiments explain_figure3 --out results --data DATA
"""

from functools import partial

import numpy as np

from experiments.study.comparisons import auc_gains
from experiments.study.data import Role
from experiments.study.pixels import (
    MAP_NEEDS,
    masked,
    methods,
    over_photographs,
    pooled,
    unrun_methods,
)
from experiments.study.report import Report, Row
from experiments.study.runs import GAMMA_FACTOR
from experiments.study.scales import Kind
from experiments.study.study import Study
from fundus_tf.labels.labels import ICDR_LABELS
from fundus_tf.metrics.curves import Counts
from fundus_tf.report.plots import plot_precision_recall

DATA = (Role.TRAINING, Role.MASKS, Role.OPHDIAT)
NEEDS = (*MAP_NEEDS, Kind.SPARSER)
_COLUMNS = ("AP", "ExplAIn's AP over this")


def report(study: Study) -> Report:
    best, sparser = study.best(Kind.EXPLAIN), study.best(Kind.SPARSER)
    compared, data = {**methods(study), sparser.title: sparser}, study.described(Role.MASKS)
    counts = {title: pooled(study, run) for title, run in compared.items()}

    def against_best(title: str, weights: np.ndarray) -> dict[str, float]:
        own, ours = (counts[name](weights).average_precision() for name in (title, best.title))
        return dict(zip(_COLUMNS, (own, ours / own), strict=True))

    def gains(weights: np.ndarray) -> dict[str, float]:
        a, b = counts[sparser.title](weights), counts[best.title](weights)
        return {
            "gain in precision at 0.5": _precision(a) - _precision(b),
            "gain in AP": a.average_precision() - b.average_precision(),
        }

    rows = []
    for title, run in compared.items():
        paper = ((None, "about 10"), Role.MASKS) if run and run.kind in (Kind.CAM, Kind.RRM) else ()
        rows.append(Row(title, over_photographs(study, partial(against_best, title)), data, *paper))
    rows += unrun_methods(study, _COLUMNS)
    rows.append(Row(f"γ times {GAMMA_FACTOR}", over_photographs(study, gains), data))
    a, b = (study.scores(run, study.selected(Role.OPHDIAT)) for run in (sparser, best))
    cost = {"gain in mean AUC": auc_gains(a, b, (*ICDR_LABELS, "mean"))["mean"]}
    rows.append(Row(f"γ times {GAMMA_FACTOR}", cost, study.described(Role.OPHDIAT)))

    curves = {title: pool(np.ones(len(masked(study)))) for title, pool in counts.items()}
    chance = curves[best.title].positives.sum() / np.sum(curves[best.title])
    notes = [f"The foreground against all lesions. Chance gives an AP of {chance:.3f}."]
    return Report(rows, notes, partial(plot_precision_recall, {data: curves}))


def _precision(counts: Counts) -> float:
    """Of the pixels above one half, which is the middle bin."""
    false, true = (bins[len(bins) // 2 :].sum() for bins in counts)
    return true / (true + false) if true + false else np.nan
