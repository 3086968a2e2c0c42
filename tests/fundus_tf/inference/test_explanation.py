import dataclasses
import re

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.special import expit

from fundus_tf.images.decode import Photograph
from fundus_tf.inference.explanation import Explanation
from fundus_tf.labels.labels import Labels
from fundus_tf.models.settings import Settings

SETTINGS = Settings("fundus", Labels(4), (0.5,) * 4, ("haemorrhages", "exudates"))


@pytest.fixture
def result():
    maps = np.zeros((10, 10, 3), "f")
    maps[1, 8, 2] = 1
    maps[..., 0] = 1 - maps[..., 2]
    strengths, biases = np.float32([[0.1] * 4, [4, 3, 1, 0]]), np.float32([-2] * 4)
    return Explanation(
        "eye.jpg",
        SETTINGS,
        Photograph(np.zeros((200, 300, 3), "uint8"), (3000, 2000)),
        crop=np.float32([0.2, 0.05, 0.8, 0.95]),
        image=np.zeros((10, 10, 3), "uint8"),
        probabilities=1 / (1 + np.exp(-strengths.sum(0) - biases)),
        maps=maps,
        peaks=np.float32([0.05, 1]),
        positions=np.float32([[0.55, 0.55], [0.85, 0.15]]),
        clue_strengths=strengths,
        biases=biases,
    )


def test_clues_and_maps_are_in_the_photographs_frame(result):
    strongest, lesions = result.clues[0], result.lesion_map()
    assert (strongest.x, strongest.y) == pytest.approx(
        (600 + 0.85 * 1800, 100 + 0.15 * 1800), abs=1
    )
    row, column = np.unravel_index(lesions.argmax(), lesions.shape)
    assert np.array([column, row]) * 3000 / 1024 == pytest.approx([strongest.x, strongest.y], abs=4)


def test_sentences_give_the_grade_its_clues_and_why_it_is_no_higher(result):
    grade, findings, verdict, clue, rest, ceiling = result.sentences
    assert findings == "Findings: exudates (1)."
    assert clue.startswith("The deciding clue")
    assert grade == "The result is moderate NPDR."
    assert "moderate NPDR is 0.75, which reaches" in verdict
    assert "3.10, and 2.00 is needed" in verdict
    assert "upper right" in clue and "exudates" in clue and "adds 3.00" in clue
    assert rest == "What is too faint to point at adds 0.10."
    assert "severe NPDR is 0.29, which stays below" in ceiling


def test_a_faint_peak_is_named_when_the_grade_rests_on_it(result):
    faint = dataclasses.replace(result, peaks=np.float32([0.05, 0.1]))
    assert [clue.is_finding for clue in faint.clues] == [True, False]
    healthy = dataclasses.replace(faint, probabilities=np.zeros(4, "f"))
    assert not any(clue.is_finding for clue in healthy.clues)


def test_unrelated_labels_have_no_grade(result):
    other = dataclasses.replace(
        result, settings=dataclasses.replace(SETTINGS, labels=Labels(list("abcd")))
    )
    assert other.grade is None
    assert other.sentences[0] == "Labels found: a, b."


def test_a_finding_counts_once_for_the_map_that_is_strongest_in_it(result):
    maps = np.zeros((10, 10, 3), "f")
    maps[1, 1:4, 1], maps[1, 4, 2], maps[5, 5, 1], maps[8, 8, 2], maps[8, 1, 2] = (
        0.9,
        1,
        0.6,
        0.7,
        0.4,
    )
    maps[..., 0] = 1 - maps.sum(-1)
    assert (
        dataclasses.replace(result, maps=maps).sentences[1]
        == "Findings: haemorrhages (2), exudates (1)."
    )


def test_a_flag_beside_the_grade_is_explained_too(result):
    labels = Labels.named(["dr", "dme", "drusen", "glaucoma"])
    sentences = dataclasses.replace(
        result, settings=dataclasses.replace(SETTINGS, labels=labels)
    ).sentences
    assert sentences[:2] == ["The result is DR.", "Labels found: dme."]
    assert sum(sentence.startswith("The probability") for sentence in sentences) == 2


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.floats(0, 0.2) | st.floats(0, 3), min_size=2, max_size=2))
def test_the_numbers_in_the_sentences_add_up_to_the_decision(result, clues):
    strengths = np.float32(clues)[:, None] * np.float32([1.3, 1, 0.7, 0.4])
    result = dataclasses.replace(
        result,
        settings=dataclasses.replace(SETTINGS, referral_cutoff=0.13),
        clue_strengths=strengths,
        probabilities=expit(strengths.sum(0) + result.biases),
    )
    text = " ".join(result.sentences)
    assert not (result.refer and "no apparent DR" in text)
    assert ("would be referred" in text) == result.refer
    for verdict in text.split("The probability of")[1:]:
        total, needed = map(float, re.search(r"up to (\S+), and (\S+) is", verdict).groups())
        parts = [float(part) for part in re.findall(r"adds (\d+\.\d+)", verdict)]
        is_reached = "which reaches" in verdict.partition(":")[0]
        assert total >= needed if is_reached else total <= needed
        assert sum(parts) == pytest.approx(total * is_reached, abs=1e-9)


def test_a_curved_findings_position_lies_on_it(result):
    maps = np.zeros((10, 10, 3), "f")
    maps[2:7, 2:7, 1], maps[3:6, 3:7, 1] = 0.8, 0
    maps[..., 0] = 1 - maps[..., 1]
    (row,) = dataclasses.replace(result, maps=maps).findings.itertuples()
    assert maps[(row.y - 100) // 180, (row.x - 600) // 180, 1] == row.probability
    assert row.area == pytest.approx(13 * 180**2, abs=2)
