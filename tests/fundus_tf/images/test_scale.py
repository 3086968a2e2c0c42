import numpy as np
import pytest
import tensorflow as tf

from fundus_tf.images.prepare import Preparation
from fundus_tf.images.scale import is_misscaled
from tests.pictures import retina


@pytest.mark.parametrize("kind", ["fundus", "plain"])
@pytest.mark.parametrize("jit", [False, True])
def test_only_the_0_to_255_scale_passes(kind, jit):
    eye = Preparation(kind, 64).read(retina())[1].astype("float32")
    spoilt = eye.copy()
    spoilt[9, 9, 1] = np.nan
    right = [eye, eye * 0, eye / 10, eye * 1.1 - 10]
    wrong = [eye / 255, eye / 127.5 - 1, (eye - eye.mean()) / eye.std(), eye * 257]
    wrong += [spoilt, np.nan_to_num(spoilt, nan=np.inf)]
    found = tf.function(is_misscaled, jit_compile=jit)(np.stack(right + wrong))
    assert found.numpy().tolist() == [False] * len(right) + [True] * len(wrong)
