"""EyeWeS, Table 2: the AUC of cut and full networks.

python -m experiments eyewes_table2 --out results --data DATA
"""

from experiments.study.comparisons import auc_gains, aucs
from experiments.study.data import Role
from experiments.study.report import Report, Row, not_run
from experiments.study.runs import candidates
from experiments.study.scales import Kind
from experiments.study.study import Study
from fundus_tf.datasets.examples import TEST, TRAIN, VALIDATION

DATA = (Role.MESSIDOR,)
NEEDS = (Kind.CUT, Kind.FULL)
PAPER = {
    "Costa et al.": 0.9000,
    "Zoom-In-Net": 0.9210,
    "full VGG16": 0.8344,
    "full ResNet50": 0.9377,
    "full InceptionV3": 0.9497,
    "EyeWeS VGG16": 0.9000,
    "EyeWeS ResNet50": 0.9453,
    "EyeWeS InceptionV3": 0.9585,
}


def report(study: Study) -> Report:
    cut, full = (candidates(study.scale, kind) for kind in NEEDS)
    test = study.split(Role.MESSIDOR, TEST)
    data = f"{study.described(Role.MESSIDOR)}: test part (n = {len(test)})"
    scores = {run.title: study.scores(run, test) for run in (*cut, *full)}
    rows = [
        Row(name, aucs(scores[name], ["AUC"]), data, [paper], Role.MESSIDOR)
        if name in scores
        else Row(name, not_run(["AUC"]), "", [paper], Role.MESSIDOR)
        for name, paper in PAPER.items()
    ]
    for first, second in ((a.title, b.title) for a, b in zip(cut, full, strict=True)):
        gain = auc_gains(scores[first], scores[second], ["gain in AUC"])
        paper = [round(PAPER[first] - PAPER[second], 4)]
        rows.append(Row(f"{first} over {second}", gain, data, paper, Role.MESSIDOR))
    sizes = (len(study.split(Role.MESSIDOR, part)) for part in (TRAIN, VALIDATION, TEST))
    return Report(rows, ["{} photographs to train on, {} to validate, {} to test.".format(*sizes)])
