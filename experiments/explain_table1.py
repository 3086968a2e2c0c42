"""ExplAIn, Table 1: the AUC of each architecture.

python -m experiments explain_table1 --out results --data DATA
"""

import numpy as np

from experiments.baselines.combination import by_logistic_regression
from experiments.study.comparisons import auc_gains, aucs
from experiments.study.data import Role
from experiments.study.report import Report, Row, not_run
from experiments.study.scales import Kind
from experiments.study.study import Study
from fundus_tf.datasets.examples import VALIDATION
from fundus_tf.labels.labels import ICDR_LABELS

DATA = (Role.TRAINING, Role.OPHDIAT)
NEEDS = (Kind.EXPLAIN, Kind.CAM, Kind.BLACK_BOX)
PAPER = {
    "ExplAIn/B0": (0.9500, 0.9886, 0.9968, 0.9938),
    "ExplAIn/B1": (0.9586, 0.9917, 0.9970, 0.9905),
    "ExplAIn/B2": (0.9602, 0.9930, 0.9971, 0.9890),
    "ExplAIn/B3": (0.9535, 0.9906, 0.9972, 0.9933),
    "ExplAIn/B4": (0.9634, 0.9929, 0.9972, 0.9900),
    "ExplAIn/B5": (0.9682, 0.9939, 0.9978, 0.9945),
    "ExplAIn/B6": (0.9627, 0.9923, 0.9972, 0.9945),
    "ExplAIn/B7": (0.9620, 0.9918, 0.9941, 0.9914),
    "combination": (0.9691, 0.9941, 0.9977, 0.9958),
    "ExplAIn-CAM/B1": (0.9523, 0.9918, 0.9970, 0.9874),
    "black-box ensemble": (0.9702, 0.9859, 0.9969, 0.9969),
}
_COLUMNS = (*ICDR_LABELS, "mean")


def report(study: Study) -> Report:
    test, validation = study.selected(Role.OPHDIAT), study.split(Role.TRAINING, VALIDATION)
    members, boxes = study.members(Kind.EXPLAIN), study.members(Kind.BLACK_BOX)
    scores = {
        run.title: study.scores(run, test) for run in (*members, study.best(Kind.CAM), *boxes)
    }
    best, best_box = study.best(Kind.EXPLAIN), study.best(Kind.BLACK_BOX)

    def stacked(runs: list) -> np.ndarray:
        return np.array([scores[run.title].probabilities for run in runs])

    known = [study.scores(run, validation) for run in members]
    combined = by_logistic_regression(
        np.array([found.probabilities for found in known]), known[0].truth, stacked(members)
    )
    scores["combination"] = scores[best.title]._replace(probabilities=combined)
    scores["black-box ensemble"] = scores[best.title]._replace(probabilities=stacked(boxes).mean(0))

    data, rows = study.described(Role.OPHDIAT), []
    for name in dict.fromkeys([*PAPER, *scores]):
        ours = aucs(scores[name], _COLUMNS) if name in scores else not_run(_COLUMNS)
        paper = (PAPER[name], Role.OPHDIAT) if name in PAPER else ()
        rows.append(Row(name, ours, data * (name in scores), *paper))
    gains = [f"gain, {column}" for column in _COLUMNS]
    for first, second in (
        (best.title, best_box.title),
        (best.title, "black-box ensemble"),
        ("combination", "black-box ensemble"),
    ):
        ours = auc_gains(scores[first], scores[second], gains)
        rows.append(Row(f"{first} over {second}", ours, data))
    setting = ", ".join(f"{name} = {value}" for name, value in best.setting)
    notes = [
        f"Trained on: {study.described(Role.TRAINING)}. Selected: {best.title}, with {setting}.",
        f"The combination is of {'; '.join(run.title for run in members)}. The ensemble is the "
        "mean of the black boxes.",
    ]
    return Report(rows, notes)
