import numpy as np
import pytest

from experiments import agreement
from fundus_tf.inference.predictor import Predictor
from tests.pictures import tiny_eyewes


def test_a_path_that_gives_other_answers_is_counted(clinic, monkeypatch):
    model, paths = tiny_eyewes(), sorted((clinic / "images").iterdir())[:3]
    model.configure(cutoffs=[0.999])
    monkeypatch.setattr(agreement, "rounded_scores", lambda _: iter([certain]))
    default, rounded = agreement.compared(model, paths)
    least = min(Predictor(model).grade(path).probabilities[0] for path in paths)
    assert (default["changed_decisions"], default["moved_too_far"]) == (0, 0)
    assert (rounded["changed_decisions"], rounded["moved_too_far"]) == (3, 3)
    assert rounded["largest_move"] == pytest.approx(1 - least, abs=1e-5)


def certain(images):
    return np.full((1, 2, 2, 1), 30, "float32")
