import numpy as np
import pytest

from experiments import agreement
from fundus_tf.inference import predictor
from tests.pictures import tiny_eyewes


def test_a_path_that_gives_other_answers_is_counted(clinic, monkeypatch):
    model, paths = tiny_eyewes(), sorted((clinic / "images").iterdir())
    model.configure(cutoffs=[0.999])
    least = model.predict(model.prepare(paths), verbose=0).min()
    same = agreement.compared(model, paths)
    assert (same["changed_decisions"], same["moved_too_far"]) == (0, 0)
    monkeypatch.setattr(predictor, "compiled_scores", lambda _: certain)
    other = agreement.compared(model, paths)
    assert (other["changed_decisions"], other["moved_too_far"]) == (20, 20)
    assert other["largest_move"] == pytest.approx(1 - least, abs=1e-5)


def certain(images):
    return np.full((1, 2, 2, 1), 30, "float32")
