import contextlib

import keras
import numpy as np
import pytest
from keras import layers

from eyewes_tf import EyeWeS
from fundus_tf.training.precision import quick_convolutions
from fundus_tf.utils.hardware import may_use_bfloat16
from tests.pictures import planted


def stepped(images, labels, context=quick_convolutions):
    keras.utils.set_random_seed(0)
    wide = keras.Sequential(
        [
            keras.Input((32, 32, 3)),
            layers.Rescaling(1 / 64, -2),
            layers.Conv2D(64, 3, activation="relu"),
            layers.Conv2D(64, 3, name="wide"),
        ]
    )
    model = EyeWeS(wide, "wide", image_labels=2)
    before = wide.layers[-1].kernel.numpy()
    model.compile(keras.optimizers.SGD(1.0))
    with context(model):
        model.train_on_batch(images, labels)
    assert "bfloat16" not in str(model.get_config())
    return (wide.layers[-1].kernel.numpy() - before).ravel()


@pytest.mark.skipif(not may_use_bfloat16(), reason="needs a CPU with bfloat16")
def test_a_step_with_bfloat16_convolutions_goes_the_same_way(monkeypatch):
    batch = planted(16)[:2]
    quick = stepped(*batch)
    exact = stepped(*batch, contextlib.nullcontext)  # as in the user's own fit
    monkeypatch.setenv("FUNDUS_FLOAT32", "1")
    # Threads add up a gradient in any order, so even float32 steps differ in their last digits.
    rounding = 1e-5 * np.abs(exact).max()
    assert np.abs(stepped(*batch) - exact).max() < rounding < np.abs(quick - exact).max()
    assert np.corrcoef(quick, exact)[0, 1] > 0.9
