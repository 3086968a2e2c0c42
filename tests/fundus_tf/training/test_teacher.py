from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from explain_tf.lesion_types import painted_loss
from explain_tf.recipes import SELF_TAUGHT
from fundus_tf.datasets.examples import Example
from fundus_tf.datasets.sampling import Split
from fundus_tf.labels.labels import UNKNOWN
from fundus_tf.training.augment import POOR_VIEWS
from fundus_tf.training.feed import Feed
from fundus_tf.training.painting import Lesion
from fundus_tf.training.teacher import Teacher, patchwork, sure_lesions
from fundus_tf.utils.errors import InputError
from tests.pictures import tiny_eyewes, tiny_typed


@pytest.mark.parametrize(
    ("kind", "peak", "contrast", "expected"),
    [
        (Lesion.MICROANEURYSM, 0.9, -10, Lesion.MICROANEURYSM),
        (Lesion.MICROANEURYSM, 0.4, -60, UNKNOWN),
        (Lesion.HARD_EXUDATE, 0.4, 60, Lesion.HARD_EXUDATE),
        (Lesion.HAEMORRHAGE, 0.9, -60, Lesion.HAEMORRHAGE),
        (Lesion.HAEMORRHAGE, 0.9, -15, Lesion.NONE),
        (Lesion.HAEMORRHAGE, 0.9, 60, Lesion.NONE),
        (Lesion.SOFT_EXUDATE, 0.9, 60, Lesion.SOFT_EXUDATE),
        (Lesion.SOFT_EXUDATE, 0.9, 15, Lesion.NONE),
        (Lesion.PROLIFERATION, 0.9, 60, UNKNOWN),
    ],
)
def test_a_finding_becomes_a_label_if_it_is_sure_and_stands_out(kind, peak, contrast, expected):
    image, maps = np.full((448, 448, 3), 128, np.uint8), np.zeros((448, 448, 6), np.float32)
    spot = np.s_[100:108, 200:208]
    image[spot] = 128 + contrast
    maps[(*spot, kind)], maps[104, 204, kind], maps[300, 300, kind] = 0.3, peak, 0.1
    maps[..., 0] = 1 - maps.sum(-1)
    truth = np.zeros((448, 448))
    truth[spot], truth[300, 300] = expected, UNKNOWN
    np.testing.assert_array_equal(sure_lesions(maps, image), truth)


@pytest.mark.parametrize("seed", range(5))
def test_a_patchwork_labels_only_what_it_took(seed):
    healthy, diseased = (np.full((128, 128, 3), level, np.uint8) for level in (0, 200))
    lesions = np.full((128, 128), Lesion.HAEMORRHAGE, np.int8)
    image, labels = patchwork(healthy, diseased, lesions, np.random.default_rng(seed))
    assert image[labels == Lesion.HAEMORRHAGE].min() >= 160
    assert image[labels == Lesion.NONE].max() <= 20
    assert 0.1 < (labels == Lesion.HAEMORRHAGE).mean() < 0.8


@pytest.mark.parametrize("seed", range(5))
def test_labels_move_with_their_image(seed):
    image, lesions = np.full((128, 128, 3), 128, np.uint8), np.zeros((128, 128), np.int8)
    image[30:50, 60:90], lesions[30:50, 60:90] = 255, Lesion.HARD_EXUDATE
    image[80:95, 30:50], lesions[80:95, 30:50], lesions[0, 0] = 0, UNKNOWN, UNKNOWN
    moved, labels = POOR_VIEWS.with_lesions(image, lesions, 128, seed)
    assert set(np.unique(labels)) == {UNKNOWN, Lesion.NONE, Lesion.HARD_EXUDATE}
    assert (moved[labels == Lesion.HARD_EXUDATE] > 140).mean() > 0.97
    assert (moved[labels == UNKNOWN] < 116).mean() > 0.97


def test_donors_are_diseased_and_not_proliferative():
    model = tiny_typed()
    labels, grades = model.settings.labels, np.arange(60) % 5
    cells = [{name: int(grade > n) for n, name in enumerate(labels)} for grade in grades]
    split = Split([(Example(str(n), c), SimpleNamespace()) for n, c in enumerate(cells)], labels)
    feed = Feed(
        model, split, 4, stage=replace(SELF_TAUGHT, painted=1), teacher=Teacher(model, split)
    )
    items = [item for item in feed.epoch(np.random.default_rng(0)) if item.donor is not None]
    assert all(item.is_painted and grades[item.photograph] == 0 for item in items)
    assert {grades[item.donor] for item in items} == {1, 2, 3}


def test_a_model_without_typed_maps_cannot_teach():
    with pytest.raises(InputError, match="a map for each type"):
        Teacher(tiny_eyewes(), None)


def test_unknown_pixels_teach_nothing():
    random = np.random.default_rng(0)
    maps = tf.nn.softmax(random.normal(size=(1, 8, 8, 6)).astype("f"))
    lesions = random.integers(-1, 6, (1, 8, 8))
    with tf.GradientTape() as tape:
        tape.watch(maps)
        loss = painted_loss(maps, lesions)
    moves = np.abs(tape.gradient(loss, maps)).sum(-1) > 0
    np.testing.assert_array_equal(moves, lesions != UNKNOWN)
