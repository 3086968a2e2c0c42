"""EyeWeS, Figure 3: the ROC curve on another data set.

python -m experiments eyewes_figure3 --out results --data DATA
"""

from functools import partial

from experiments.study.comparisons import aucs, roc_counts
from experiments.study.data import Role
from experiments.study.report import Report, Row
from experiments.study.runs import EYEWES_CHOICE
from experiments.study.study import Study
from fundus_tf.report.plots import plot_roc

DATA = (Role.MESSIDOR, Role.E_OPHTHA)
NEEDS = (EYEWES_CHOICE,)


def report(study: Study) -> Report:
    scores = study.scores(EYEWES_CHOICE, study.selected(Role.E_OPHTHA))
    title, data = EYEWES_CHOICE.title, study.described(Role.E_OPHTHA)
    return Report(
        [Row(title, aucs(scores, ["AUC"]), data, [0.9712], Role.E_OPHTHA)],
        [f"Trained on: {study.described(Role.MESSIDOR)}."],
        partial(plot_roc, {data: roc_counts(scores, [title])}),
    )
