import cv2
import numpy as np
import pytest
import tensorflow as tf

from fundus_tf.images.prepare import Preparation
from fundus_tf.training.painting import Lesion, paint
from tests.pictures import retina

SIGMA = Preparation("wide").sigma


def prepared(size=448):
    return Preparation("wide", size)(tf.constant(retina(700))).image.numpy()


@pytest.mark.parametrize("size", [320, 448, 512])
def test_each_type_lies_where_its_label_says_and_has_its_own_look(size):
    image = prepared(size)
    painted, lesions = map(
        np.stack, zip(*(paint(image, SIGMA, 1, n) for n in range(8)), strict=True)
    )
    green = painted[..., 1] - image[..., 1].astype(int)
    change = {lesion: green[lesions == lesion].mean() for lesion in Lesion}
    assert abs(change[Lesion.NONE]) < 2
    assert max(change[Lesion.MICROANEURYSM], change[Lesion.HAEMORRHAGE]) < -10
    assert min(change[Lesion.SOFT_EXUDATE], change[Lesion.HARD_EXUDATE]) > 10

    def typical_area(lesion):
        regions = [cv2.connectedComponentsWithStats(np.uint8(k == lesion))[2] for k in lesions]
        return np.median(np.concatenate([stats[1:, cv2.CC_STAT_AREA] for stats in regions]))

    assert typical_area(Lesion.HAEMORRHAGE) > 3 * typical_area(Lesion.MICROANEURYSM)


def test_the_surround_stays_empty():
    image = prepared()
    surround = cv2.erode(np.uint8((image == 128).all(-1)), np.ones((9, 9))) > 0
    assert surround.mean() > 0.1
    for seed in range(8):
        painted, lesions = paint(image, SIGMA, 1, seed)
        assert (painted[surround] == 128).all()
        assert not lesions[surround].any()


def test_the_seed_decides_and_the_density_counts():
    image = prepared()
    np.testing.assert_array_equal(paint(image, SIGMA, 1, 0)[0], paint(image, SIGMA, 1, 0)[0])
    assert (paint(image, SIGMA, 1, 0)[1] != paint(image, SIGMA, 1, 1)[1]).any()
    few, many = (np.mean([paint(image, SIGMA, d, n)[1] > 0 for n in range(8)]) for d in (0.1, 1))
    assert 0 < few < many / 3


def test_a_blank_image_gets_no_lesion():
    blank = np.full((64, 64, 3), 128, np.uint8)
    painted, lesions = paint(blank, SIGMA, 1, 0)
    assert (painted == blank).all()
    assert not lesions.any()
