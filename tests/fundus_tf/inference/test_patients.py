import dataclasses

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fundus_tf.datasets.owners import owner_by_name
from fundus_tf.inference.patients import find_patients, patients_table
from fundus_tf.inference.table import Graded, predictions_table
from fundus_tf.labels.labels import Labels
from fundus_tf.labels.triage import rule
from fundus_tf.models.settings import Settings

SETTINGS = Settings("fundus", Labels(4), (0.5,) * 4, ("dots",), referral_cutoff=0.044)
HEALTHY, DOUBTFUL, MODERATE = [0.1, 0.0438, 0, 0], [0.1, 0.0441, 0, 0], [0.9, 0.8, 0.1, 0]
SEVERE, REFUSED = [0.9, 0.9, 0.6, 0], None


def decided(photographs, settings=SETTINGS):
    outcomes = [
        Graded(np.float32(p)) if p else Graded(None, status="too dark")
        for p in photographs.values()
    ]
    table = predictions_table(list(photographs), outcomes, settings)
    patients = find_patients(table, list(map(owner_by_name, photographs)), settings)
    return patients_table(patients).set_index("patient")


@given(st.lists(st.sampled_from([SEVERE, MODERATE, DOUBTFUL, REFUSED, HEALTHY]), min_size=1))
def test_a_patient_gets_the_first_decision_that_applies(found):
    table = decided({f"7_{'lr'[n % 2]}_{n}.jpg": p for n, p in enumerate(found)})
    order = (
        ["urgent", SEVERE],
        ["refer", MODERATE, DOUBTFUL],
        ["retake", REFUSED],
        ["routine", HEALTHY],
    )
    assert table["decision"].tolist() == [
        next(d for d, *ps in order if any(p in found for p in ps))
    ]
    assert ("refused" in table["reason"].item()) == (REFUSED in found)


def test_each_decision_gives_its_reason_and_none_contradicts_it():
    table = decided(
        {"a_l.jpg": HEALTHY, "b_l.jpg": HEALTHY, "b_l_2.jpg": REFUSED, "c_r.jpg": DOUBTFUL}
    )
    assert table["decision"].to_dict() == {"c": "refer", "b": "retake", "a": "routine"}
    assert table.loc["c", "right"] == "moderate NPDR not ruled out"
    assert table.loc["b", "left"] == "not graded"
    assert table.loc["a", "reason"] == (
        "The left eye has a probability of 0.0438 for at least moderate NPDR, which is below the "
        "referral cut-off of 0.0440; the right eye has no photograph."
    )


def test_a_flag_is_named_and_the_rule_says_that_it_does_not_refer():
    settings = dataclasses.replace(SETTINGS, labels=Labels(["dr", "dme"]), cutoffs=(0.5, 0.5))
    (row,) = decided({"a_l.jpg": [0.01, 0.9]}, settings).itertuples()
    assert (row.decision, "shows dme" in row.reason) == ("routine", True)
    assert "dme does not by itself refer" in rule(settings.thresholds)["refer"]


def test_a_model_of_other_labels_refers_what_it_finds():
    settings = Settings("fundus", Labels(["amd", "glaucoma"]), (0.5, 0.5), ("dots",))
    table = decided({"a_l.jpg": [0.1, 0.1], "b_l.jpg": [0.1, 0.9]}, settings)
    assert table["decision"].to_dict() == {"b": "refer", "a": "routine"}
