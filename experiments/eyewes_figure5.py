"""EyeWeS, Figure 5: attention maps beside e-ophtha's microaneurysms.

python -m experiments eyewes_figure5 --out results --data DATA
"""

import cv2
import numpy as np

from experiments.study.data import Role
from experiments.study.gallery import gallery, spread, with_attention
from experiments.study.pixels import mapper, read_masked
from experiments.study.report import Report, Row
from experiments.study.runs import EYEWES_CHOICE
from experiments.study.study import Study
from fundus_tf.metrics.pixel_level import COMBINED, histograms, pixel_metrics

DATA = (Role.MESSIDOR, Role.MICROANEURYSMS)
NEEDS = (EYEWES_CHOICE,)
_LESION, _GREEN = "microaneurysms", (140, 255, 140)


def report(study: Study) -> Report:
    examples = [e for e in study.selected(Role.MICROANEURYSMS) if e.labels["dr"]]
    # The smallest lesions cover less than a quarter of any pixel.
    photographs = read_masked(examples, study.model(EYEWES_CHOICE).preparation, least=0)
    attend, panels = mapper(study, EYEWES_CHOICE), []
    for photograph in spread(photographs, 4):
        attended = with_attention(photograph.view, attend(photograph.image))
        scale = len(attended) / len(photograph.image)
        *_, centres = cv2.connectedComponentsWithStats(photograph.masks[_LESION].astype(np.uint8))
        for centre in (scale * (centres[1:] + 0.5)).astype(int).tolist():
            cv2.circle(attended, centre, len(attended) // 60, _GREEN, 1)
        panels.append([(photograph.name, photograph.view), ("attention, and lesions", attended)])
    counts = [histograms(attend(photograph.image), photograph.masks) for photograph in photographs]
    found = pixel_metrics(counts, ["attention"])[0][COMBINED]
    ours = {"pixel AUC": found["auc"], "pixel AP": found["ap"], "AP by chance": found["chance_ap"]}
    data = study.described(Role.MICROANEURYSMS)
    notes = ["The paper gives no figure for this."]
    return Report(
        [Row(EYEWES_CHOICE.title, ours, data)], notes, gallery(list(zip(*panels, strict=True)))
    )
