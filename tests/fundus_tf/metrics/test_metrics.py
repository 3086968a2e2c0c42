import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from fundus_tf.datasets.examples import Dataset, Example
from fundus_tf.labels.thresholds import to_grades
from fundus_tf.metrics.curves import Counts
from fundus_tf.metrics.cutoffs import best_cutoffs, quadratic_kappa
from fundus_tf.metrics.image_level import label_metrics, with_intervals
from fundus_tf.metrics.pixel_level import histograms, pixel_metrics
from fundus_tf.workflows.evaluate import evaluate
from tests.pictures import save, tiny_explain


def noisy_grading(seed, count, noise):
    random = np.random.default_rng(seed)
    grades = np.concatenate([np.arange(5), random.integers(0, 5, count)])
    logits = 2 * (grades[:, None] - np.arange(4) - 1) + random.normal(0, noise, (len(grades), 4))
    return grades, grades[:, None] > np.arange(4), (1 / (1 + np.exp(-logits))).astype("f")


def kappa(grades, probabilities, cutoffs):
    predicted = to_grades(probabilities, cutoffs).numpy()
    return metrics.cohen_kappa_score(grades, predicted, weights="quadratic", labels=range(5))


def test_the_highest_label_reached_is_the_grade():
    probabilities = [[0.1, 0.1, 0.1, 0.1], [0.9, 0.3, 0.1, 0.1], [0.1, 0.1, 0.1, 0.8]]
    assert to_grades(probabilities, [0.5, 0.3, 0.5, 0.5]).numpy().tolist() == [0, 2, 4]


@given(
    seed=st.integers(0, 10**6),
    count=st.integers(0, 60),
    label=st.integers(0, 3),
    other=st.floats(0.01, 0.99),
)
def test_no_single_change_beats_the_chosen_cutoffs(seed, count, label, other):
    grades, truth, probabilities = noisy_grading(seed, count, 1.5)
    cutoffs = best_cutoffs(truth, probabilities)
    best = kappa(grades, probabilities, cutoffs)
    assert best >= kappa(grades, probabilities, [0.5] * 4) - 1e-9
    assert (
        best
        >= kappa(grades, probabilities, [*cutoffs[:label], other, *cutoffs[label + 1 :]]) - 1e-9
    )


def test_separable_grades_reach_a_kappa_of_one():
    grades, truth, probabilities = noisy_grading(0, 50, 0.1)
    assert kappa(grades, probabilities**3, best_cutoffs(truth, probabilities**3)) == 1


def test_figures_equal_scikit_learns():
    grades, truth, probabilities = noisy_grading(1, 200, 2)
    labels, scores = truth[:, 1].astype(int), probabilities[:, 1].round(1)  # with ties
    counts = Counts.of(labels, scores)
    assert counts.auc() == pytest.approx(metrics.roc_auc_score(labels, scores))
    assert counts.average_precision() == pytest.approx(
        metrics.average_precision_score(labels, scores)
    )
    false, true, _ = metrics.roc_curve(labels, scores, drop_intermediate=False)
    assert counts.specificity_at(0.9) == pytest.approx(1 - false[true >= 0.9].min())
    predicted = to_grades(probabilities, [0.5] * 4).numpy()
    assert quadratic_kappa(grades, predicted) == pytest.approx(
        kappa(grades, probabilities, [0.5] * 4)
    )


def test_intervals_resample_patients():
    values = np.random.default_rng(0).normal(size=400)
    twice = with_intervals(
        lambda w: {"mean": np.average(np.tile(values, 2), weights=w)}, np.tile(range(400), 2)
    )
    assert twice["mean"]["high"] - twice["mean"]["low"] == pytest.approx(2 * 1.96 / 20, rel=0.12)


def test_a_label_that_no_eye_has_gets_no_auc():
    figures = label_metrics(np.zeros(4), np.float32([0.1, 0.2, 0.3, 0.9]), 0.5, np.arange(4))
    assert (figures["auc"], figures["specificity"]["value"]) == (None, 0.75)


def test_both_pixel_protocols():
    random = np.random.default_rng(0)
    masks = random.random((3, 40, 40, 2)) < 0.05
    logits = random.normal(0, 1, (3, 40, 40, 3)) + np.dstack([[[3]], [[0]], [[0]]])
    logits[..., 1:] += 2 * masks[..., ::-1]
    maps = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
    counted = [
        histograms(p, {"a": m[..., 0], "b": m[..., 1]}) for p, m in zip(maps, masks, strict=True)
    ]
    figures, _ = pixel_metrics(counted, ["first", "second"])
    assert (figures["a"]["map"], figures["b"]["map"]) == ("second", "first")
    for name, truth, scores in (
        ("all lesions", masks.any(-1), 1 - maps[..., 0]),
        ("a", masks[..., 0], maps[..., 2]),
    ):
        for key, exact in (("ap", metrics.average_precision_score), ("auc", metrics.roc_auc_score)):
            assert figures[name][key]["value"] == pytest.approx(
                exact(truth.ravel(), scores.ravel()), abs=0.005
            )


def test_evaluate_scores_each_eye_by_its_worst_photograph(clinic, tmp_path):
    model, paths = tiny_explain(), sorted((clinic / "images").iterdir())
    mask = np.zeros((200, 200, 1), "uint8")
    mask[75:125, 75:125] = 1
    masks = {"spots": save(tmp_path / "mask.png", mask)}
    examples = [
        Example(p, {"dr": n // 2 % 2}, "clinic", str(n // 2), "left", masks=masks)
        for n, p in enumerate(paths)
    ]
    examples.append(Example(tmp_path / "mask.png", {"dr": 0}, "clinic"))
    figures = evaluate(model, Dataset(examples), tmp_path / "out")["clinic"]

    worst = np.array(model(model.prepare(paths)))[:, 0].reshape(10, 2).max(1)
    assert (figures["eyes"], figures["refused"], list(figures["labels"])) == (10, 1, ["mild"])
    assert figures["labels"]["mild"]["auc"]["value"] == pytest.approx(
        metrics.roc_auc_score([0, 1] * 5, worst)
    )
    assert figures["pixels"]["spots"]["chance_ap"] == pytest.approx(1 / 16, rel=0.3)
    assert json.loads((tmp_path / "out/metrics.json").read_text())["clinic"] == figures
    assert (tmp_path / "out/pixel_precision_recall.png").exists()
