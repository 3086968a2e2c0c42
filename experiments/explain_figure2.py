"""ExplAIn, Figure 2: the ROC curve of each label.

python -m experiments explain_figure2 --out results --data DATA
"""

from functools import partial

from experiments.explain_table1 import PAPER
from experiments.study.comparisons import roc_counts
from experiments.study.data import Role
from experiments.study.report import Report, Row
from experiments.study.scales import Kind
from experiments.study.study import Study
from fundus_tf.metrics.image_level import label_metrics
from fundus_tf.report.plots import plot_roc

DATA = (Role.TRAINING, Role.OPHDIAT)
NEEDS = (Kind.EXPLAIN,)
_SPECIFICITIES = (None, 0.881, 0.956, None)  # at 100% sensitivity, §5


def report(study: Study) -> Report:
    best, data = study.best(Kind.EXPLAIN), study.described(Role.OPHDIAT)
    scores, settings = study.scores(best, study.selected(Role.OPHDIAT)), study.model(best).settings
    rows = []
    for n, title in enumerate(settings.labels.titles):
        truth, found = scores.truth[:, n], scores.probabilities[:, n]
        metrics = label_metrics(truth, found, settings.cutoffs[n], scores.patients)
        ours = {
            "AUC": metrics["auc"],
            "specificity at 100% sensitivity": metrics["specificity_at_100%_sensitivity"],
        }
        paper = (PAPER["ExplAIn/B5"][n], _SPECIFICITIES[n])
        rows.append(Row(title, ours, data, paper, Role.OPHDIAT))
    curves = {f"{best.title}\n{data}": roc_counts(scores, settings.labels.titles)}
    return Report(rows, [f"{best.title}; the paper's is B5."], partial(plot_roc, curves))
