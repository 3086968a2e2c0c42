import numpy as np

from fundus_tf.inference.table import Graded, predictions_table
from fundus_tf.labels.labels import Labels
from fundus_tf.models.settings import Settings


def test_the_flags_in_the_table():
    settings = Settings("fundus", Labels(4), (0.5,) * 4, ("a",), referral_cutoff=0.2)
    cases = {
        (0.1, 0.1, 0.0, 0.0): (0, 0, 0),
        (0.9, 0.3, 0.0, 0.0): (1, 1, 0),  # referred though graded mild
        (0.9, 0.19, 0.0, 0.0): (1, 0, 1),  # nearly referred
        (0.9, 0.9, 0.52, 0.0): (3, 1, 1),
        (0.5, 0.1, 0.9, 0.0): (3, 1, 0),  # a lower label's cut-off has no say
    }
    outcomes = [Graded(np.float32(case)) for case in cases] + [Graded(None, status="too dark")]
    table = predictions_table(list("abcdef"), outcomes, settings)[["grade", "refer", "borderline"]]
    assert list(table[:-1].itertuples(index=False, name=None)) == list(cases.values())
    assert table.iloc[-1].isna().all()
