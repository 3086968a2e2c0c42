from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf
from sklearn.metrics import roc_auc_score

from eyewes_tf import EyeWeS
from eyewes_tf.losses import patch_loss
from fundus_tf.datasets.examples import Example
from fundus_tf.datasets.sampling import Split
from fundus_tf.training.painted import canvases, painted_step, turns
from tests.pictures import planted, tiny_backbone, tiny_explain, tiny_eyewes, tiny_typed


def healthy_eyes(model, grades=(0, 1, 0)):
    labels = model.settings.labels
    examples = [Example(str(n), dict.fromkeys(labels, grade)) for n, grade in enumerate(grades)]
    found = canvases(model, Split([(example, SimpleNamespace()) for example in examples], labels))
    return found and [example.path for example in found.examples]


@pytest.mark.parametrize("build", [tiny_typed, lambda: tiny_eyewes(preparation="fundus")])
def test_only_healthy_eyes_are_painted_on(build):
    assert healthy_eyes(build()) == ["0", "2"]
    assert healthy_eyes(build(), grades=(1, 1)) is None


@pytest.mark.parametrize(
    "build",
    [
        lambda: tiny_typed(image_labels=["glaucoma"]),
        lambda: tiny_typed(preparation="plain"),
        lambda: tiny_explain(maps=6),
        lambda: tiny_explain(maps=4, typed_maps=True),
        lambda: EyeWeS(tiny_backbone(), "full", preparation="fundus"),
    ],
    ids=["other disease", "other pictures", "untyped maps", "too few maps", "no patches"],
)
def test_nothing_is_painted_where_it_would_mislead(build):
    assert healthy_eyes(build()) is None


@pytest.mark.parametrize("build", [tiny_typed, tiny_eyewes])
def test_painted_steps_teach_the_maps(build):
    def batch(seed):
        images, _, masks = planted(16, seed=seed)
        return images, np.where(masks[..., 1], 4, masks[..., 0]).astype(np.uint8)

    model = build()
    model.attention_sigma = 2
    model.compile(keras.optimizers.Adam(2e-2))
    step = tf.function(painted_step(model, model), autograph=False)
    for seed in range(1, 60):
        step(batch(seed))
    images, lesions = batch(0)
    foreground = 1 - np.array(model.lesion_maps(images))[..., 0]
    assert roc_auc_score(lesions.ravel() > 0, foreground.ravel()) > 0.95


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


def test_painted_steps_are_spread_evenly():
    assert turns(4, 2) == [False, False, True] * 2
    assert turns(3, 0) == [False] * 3
    assert sum(turns(7, 43)) == 43
