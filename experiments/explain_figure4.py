"""ExplAIn, Figure 4: pixel ROC curves of each method, and by lesion type.

python -m experiments explain_figure4 --out results --data DATA
"""

from functools import partial

from experiments.study.data import Role
from experiments.study.pixels import MAP_NEEDS, counted, methods, unrun_methods
from experiments.study.report import Report, Row
from experiments.study.scales import Kind
from experiments.study.study import Study
from fundus_tf.metrics.pixel_level import COMBINED, pixel_metrics
from fundus_tf.report.plots import plot_roc

DATA = (Role.TRAINING, Role.MASKS)
NEEDS = MAP_NEEDS
PAPER = {"microaneurysms": "P5", "haemorrhages": "P3", "hard exudates": "P4", "soft exudates": "P4"}


def report(study: Study) -> Report:
    best, data = study.best(Kind.EXPLAIN), study.described(Role.MASKS)
    rows, by_lesion, combined, own = [], [], {}, {}
    for title, run in methods(study).items():
        counts = counted(study, run)
        names = [f"P{m}" for m in range(2, counts[0][COMBINED].shape[1] + 1)]
        metrics, curves = pixel_metrics(counts, names)
        rows.append(Row(title, {"AUC": metrics.pop(COMBINED)["auc"]}, data))
        combined[title] = curves.pop(COMBINED)
        if run == best:
            own = {f"{lesion}, {metrics[lesion]['map']}": curves[lesion] for lesion in curves}
            for lesion, found in metrics.items():
                ours = {"best map": found["map"], "its AUC": found["auc"], "its AP": found["ap"]}
                ours["AP by chance"] = found["chance_ap"]
                by_lesion.append(Row(lesion, ours, data, (PAPER[lesion],), Role.MASKS))
    notes = [
        f"The lesion types are those of {best.title}. Training numbers the maps freely, so what "
        "counts is which types share a map. The paper's text gives no areas."
    ]
    draw = partial(plot_roc, {f"all lesions\n{data}": combined, best.title: own})
    return Report([*rows, *unrun_methods(study, ["AUC"]), *by_lesion], notes, draw)
