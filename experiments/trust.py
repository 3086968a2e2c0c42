"""Whether the shipped ExplAIn model's grades rest on named lesions, and its healthy eyes are clean.

    python -m experiments trust --data run/split.csv

It takes the validation and test photographs of a training run. The model card has the results.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import explain_tf
from fundus_tf.datasets.examples import TRAIN, Example
from fundus_tf.datasets.idrid import LESIONS
from fundus_tf.datasets.layouts import read_data
from fundus_tf.inference.predictor import Predictor, each_photograph
from fundus_tf.labels.labels import UNKNOWN


def run(data: list[Path], only: str) -> Iterator[dict[str, Any]]:
    model = explain_tf.load()
    labels, is_named = model.settings.labels, np.isin(model.settings.keywords, [*LESIONS.values()])
    examples = [e for e in read_data(data).examples if e.split != TRAIN and only in e.source]
    predictor = Predictor(model, len(examples))

    def measure(example: Example) -> dict[str, Any]:
        result = predictor.explain(example.path)
        named, every = result.clue_strengths[is_named].sum(0), result.clue_strengths.sum(0)
        return {
            "source": f"{example.source} {example.split}",
            "truth": labels.grades(labels.targets([example.labels]))[0],
            "grade": result.grade,
            "refer": result.refer,
            "borderline": result.borderline,
            "findings": sum(result.finding_counts),
            "rises": (np.diff(result.probabilities) > 0).any(),
            **{f"named_{labels[n]}": named[n] for n in (1, 2)},
            **{f"every_{labels[n]}": every[n] for n in (1, 2)},
        }

    table = pd.DataFrame(row for _, row in each_photograph(measure, examples, "Explaining") if row)
    table = table[table["truth"] != UNKNOWN]
    for source, rows in (*table.groupby("source"), ("pooled", table)):
        truth = rows["truth"]
        middle, is_pdr = rows[truth.isin((2, 3))].sum(numeric_only=True), rows["grade"] == 4
        yield {
            "source": source,
            "photographs": len(rows),
            **{
                f"named_share_{n}": middle[f"named_{n}"] / middle[f"every_{n}"] for n in labels[1:3]
            },
            "healthy": (truth == 0).sum(),
            "healthy_with_no_finding": (rows["findings"][truth == 0] == 0).mean(),
            "proliferative": (truth == 4).sum(),
            "proliferative_graded_so": is_pdr[truth == 4].mean(),
            "others_graded_proliferative": is_pdr[truth < 4].mean(),
            "refer_sensitivity": rows["refer"][truth >= 2].mean(),
            "refer_specificity": 1 - rows["refer"][truth < 2].mean(),
            "borderline": rows["borderline"].mean(),
            "probabilities_rise": rows["rises"].mean(),
        }
