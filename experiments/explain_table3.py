"""ExplAIn, Table 3: the rules that lead from the maps to the labels.

python -m experiments explain_table3 --out results --data DATA
"""

from typing import cast

from experiments.study.data import Role
from experiments.study.pixels import counted
from experiments.study.report import Report, Row
from experiments.study.scales import Kind
from experiments.study.study import Study
from explain_tf import ExplAIn
from fundus_tf.metrics.pixel_level import COMBINED, pixel_metrics

DATA = (Role.TRAINING, Role.MASKS)
NEEDS = (Kind.EXPLAIN,)
PAPER = (  # P₂ to P₆, the bias, the dominant map, and what that map finds
    (3.009, 1.673, 1.070, 3.892, 0.417, -2.765, "P5", "microaneurysms"),
    (1.288, 2.024, 3.159, 2.417, 0.915, -4.024, "P4", "exudates"),
    (0.257, 4.294, 0.137, 2.248, 1.268, -5.318, "P3", "haemorrhages"),
    (0.000, 2.141, 0.000, 0.592, 4.235, -5.885, "P6", "advanced signs"),
)


def report(study: Study) -> Report:
    best = study.best(Kind.EXPLAIN)
    model = study.model(best)
    weights, biases = cast(ExplAIn, model).rules()
    names = [f"P{m}" for m in range(2, len(weights) + 2)]
    lesions = pixel_metrics(counted(study, best), names)[0]
    rows = []
    for n, title in enumerate(model.settings.labels.titles):
        dominant = names[weights[:, n].argmax()]
        finds = [k for k, found in lesions.items() if k != COMBINED and found["map"] == dominant]
        ours = dict(zip(names, weights[:, n].tolist(), strict=True))
        ours |= {"bias": float(biases[n]), "dominant": dominant}
        ours["it is the best map for"] = ", ".join(finds) or "no lesion type"
        paper = ((*PAPER[n][:5], *[None] * len(names))[: len(names)], PAPER[n][5:])
        data = study.described(Role.TRAINING)
        rows.append(Row(title, ours, data, (*paper[0], *paper[1]), Role.TRAINING))
    notes = [
        f"The w² of {best.title}. Training numbers the maps freely, so compare what the dominant "
        f"maps find ({study.described(Role.MASKS)}), and not P₂ with P₂."
    ]
    return Report(rows, notes)
