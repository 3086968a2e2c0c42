"""ExplAIn, Table 2: accuracy and quadratic κ on each data set.

python -m experiments explain_table2 --out results --data DATA
"""

from experiments.study.data import MissingData, Role
from experiments.study.report import Report, Row, not_run
from experiments.study.scales import Kind
from experiments.study.study import Study
from fundus_tf.metrics.image_level import grade_metrics

DATA = (Role.TRAINING,)
NEEDS = (Kind.EXPLAIN,)
PAPER = {Role.IDRID: (0.7476, 0.8673), Role.DEEPDR: (0.7300, 0.9243), Role.OPHDIAT: (0.9389, None)}
_OTHERS: dict[str, dict] = {  # the challenges' entries, as the paper lists them
    "IDRiD test set": {
        "LzyUNCC": (0.75, None),
        "VRT": (0.59, None),
        "Mammoth": (0.54, None),
        "HarangiM1": (0.55, None),
        "AVSASVA": (0.55, None),
    },
    "DeepDRiD onsite set": {
        "SJTU (M1)": (None, 0.9215),
        "SJTU (M2)": (None, 0.9211),
        "Vuno Inc.": (None, 0.9097),
        "CUHK": (None, 0.8845),
    },
}
_COLUMNS = ("accuracy", "kappa")


def report(study: Study) -> Report:
    best, rows = study.best(Kind.EXPLAIN), []
    for role, paper in PAPER.items():
        try:
            truth, found, patients = study.scores(best, study.selected(role))
        except MissingData as missing:
            rows.append(Row(f"proposed, {role}", not_run(_COLUMNS), str(missing), paper, role))
            continue
        settings = study.model(best).settings
        grades = settings.labels.grades(truth), settings.thresholds.grade(found).numpy()
        metrics = grade_metrics(*grades, len(settings.labels), patients)
        ours = {column: metrics[column] for column in _COLUMNS}
        rows.append(Row(f"proposed, {role}", ours, study.described(role), paper, role))
    for data, entries in _OTHERS.items():
        rows += [Row(name, not_run(_COLUMNS), "", paper, data) for name, paper in entries.items()]
    notes = [
        f"{best.title}, trained on: {study.described(Role.TRAINING)}. As in the paper, it saw no "
        "IDRiD or DeepDRiD photograph in training."
    ]
    return Report(rows, notes)
