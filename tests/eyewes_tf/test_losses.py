import numpy as np
import pytest

from eyewes_tf import EyeWeS
from eyewes_tf.losses import patch_loss
from tests.pictures import tiny_backbone, tiny_eyewes


def test_the_patch_loss_leaves_the_logits_level_and_the_neighbours_alone():
    field, lesions = tiny_eyewes().field, np.zeros((1, 32, 32), "i")
    lesions[0, int(field.centres(0, 8)[2]), int(field.centres(1, 8)[5])] = 1
    logits = np.full((1, 8, 8), -9, "f")

    def loss(row, column, level=0):
        raised = logits + level
        raised[0, row, column] += 8
        return float(patch_loss(raised, lesions, field)[0])

    assert loss(2, 5) < loss(2, 4) < loss(5, 2)
    assert loss(2, 5, level=6) == pytest.approx(loss(2, 5), rel=1e-4)


@pytest.mark.parametrize(
    ("size", "cut", "patches"), [(32, "second", 64), (64, "second", 256), (32, "full", 1)]
)
def test_soft_pooling_starts_near_a_half_on_any_grid(size, cut, patches):
    model = EyeWeS(tiny_backbone(size), cut, initial_logit="grid")
    assert patches * np.exp(model.head.layers[-1].bias.numpy()) == pytest.approx([1])
