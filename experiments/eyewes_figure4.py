"""EyeWeS, Figure 4: attention maps on test photographs of each grade.

python -m experiments eyewes_figure4 --out results --data DATA
"""

from dataclasses import replace

from experiments.study.data import Role, grade_of
from experiments.study.gallery import gallery, spread, with_attention
from experiments.study.report import Report, Row
from experiments.study.runs import EYEWES_CHOICE
from experiments.study.study import Study
from fundus_tf.datasets.examples import TEST
from fundus_tf.report.pictures import field_view

DATA = (Role.MESSIDOR,)
NEEDS = (EYEWES_CHOICE,)


def report(study: Study) -> Report:
    model, test = study.model(EYEWES_CHOICE), study.split(Role.MESSIDOR, TEST)
    rows, panels, preparation = [], [], replace(model.preparation, refuses=False)
    for grade in sorted(set(map(grade_of, test))):
        pairs = []
        for example in spread([e for e in test if grade_of(e) == grade], 2):
            photograph, image, crop, _ = preparation.read(example.path)
            found = model.evidence(model.scores(image[None].astype("float32")))
            view, probability = (
                field_view(photograph.pixels, crop),
                float(found.probabilities[0, 0]),
            )
            caption, maps = f"probability {probability:.2f}", found.maps[0].numpy()
            pairs += [(f"grade {grade}", view), (caption, with_attention(view, maps))]
            ours = {"grade": grade, "probability of DR": probability}
            rows.append(Row(example.path.stem, ours, study.described(Role.MESSIDOR)))
        panels.append(pairs)
    notes = ["The paper shows correctly labelled photographs. These are not chosen by the result."]
    return Report(rows, notes, gallery(panels))
