"""EyeWeS, Table 1: receptive fields, overlap and the number of patches.

python -m experiments eyewes_table1 --out results
"""

from experiments.study.report import Report, Row
from experiments.study.runs import EYEWES_BACKBONES
from experiments.study.study import Study
from eyewes_tf import EyeWeS

DATA = NEEDS = ()
PAPER = {"vgg16": (52, 44, 64), "resnet50": (30, 26, 127), "inception_v3": (114, 106, 61)}


def report(study: Study) -> Report:
    rows = []
    for backbone, name in EYEWES_BACKBONES.items():
        model = EyeWeS(backbone, weights=None)
        side, stride = int(model.field.size[0]), int(model.field.stride[0])
        ours = {"field, px": side, "overlap, px": side - stride}
        ours["patches across"] = model.head.output_shape[1]
        rows.append(Row(f"EyeWeS {name}", ours, "any 512 px input", PAPER[backbone], "the same"))
    return Report(
        rows, ["Our fields follow from the graph, and the tests confirm them by gradients."]
    )
