import numpy as np
import pytest
import tensorflow as tf

from experiments.baselines import crf, rrm
from experiments.baselines.black_box import BlackBox
from experiments.baselines.cams import labelled_cams
from experiments.baselines.combination import by_logistic_regression
from experiments.baselines.explain_cam import dice_loss
from explain_tf.activations import class_activations
from fundus_tf.labels.labels import UNKNOWN
from fundus_tf.metrics.image_level import mean_auc
from tests.pictures import planted, tiny_explain

needs_crf = pytest.mark.skipif(not crf.is_installed(), reason="the CRF library is not installed")
IMAGES, LABELS, _ = planted(8)


def test_the_black_box_is_the_auxiliary_classifier_and_its_grad_cam_is_its_cam():
    whole = tiny_explain(image_labels=2)
    whole.auxiliary_head.set_weights([np.abs(w) + 0.1 for w in whole.auxiliary_head.get_weights()])
    box, features = (
        BlackBox(2, networks=(whole.encoder, whole.auxiliary_head)),
        whole.encoder(IMAGES),
    )
    expected = whole.auxiliary_head(features[-1])
    np.testing.assert_allclose(box.decide(box.scores(IMAGES)), expected, rtol=1e-5)
    cam = np.sum(class_activations(whole.auxiliary_head, features[-1]), -1, keepdims=True)
    cam = np.array(tf.image.resize(cam, (32, 32)))
    cam /= cam.max((1, 2), keepdims=True)
    np.testing.assert_allclose(box.lesion_maps(IMAGES)[..., 1:], cam, atol=1e-5)


def test_cams_peak_at_one_for_the_labels_that_an_image_has():
    model = tiny_explain(image_labels=2)
    model.auxiliary_head.set_weights([np.abs(w) for w in model.auxiliary_head.get_weights()])
    cams = labelled_cams(model.encoder, model.auxiliary_head, IMAGES, LABELS)
    np.testing.assert_allclose(np.max(cams, axis=(1, 2)), LABELS, atol=1e-6)


def test_dice():
    half, empty = np.float32([[[1, 0]]]), np.zeros((1, 1, 2), "f")
    losses = [dice_loss(a, b)[0] for a, b in ((half, half), (empty, empty), (half, 1 - half))]
    np.testing.assert_allclose(losses, [0, 0, 0.99], atol=1e-3)


@needs_crf
def test_reliable_labels_keep_the_middle_of_a_cam_and_the_far_background():
    image = np.full((64, 64, 3), 128, "f")
    image[24:40, 24:40] = (240, 60, 60)
    distance = np.hypot(*(np.mgrid[:64, :64] - 31.5))
    cams = np.dstack([0 * distance, np.clip(1 - (distance / 18) ** 2, 0, 1)]).astype("f")
    labels = rrm.reliable_labels(image, cams)
    assert (labels[32, 32], labels[32, 46], labels[2, 2]) == (2, rrm.UNSURE, 0)
    assert not rrm.reliable_labels(image, 0 * cams).any()


@needs_crf
def test_the_bilateral_sums_follow_the_exact_ones():
    image = planted(3, 24, seed=2)[0][0].astype("uint8")
    maps = np.random.default_rng(0).dirichlet([1, 1], (24, 24)).astype("f")
    places = np.indices((24, 24)).transpose(1, 2, 0)
    points = np.dstack([places / 6, image / 15]).reshape(-1, 5)
    kernel = np.exp(-((points[:, None] - points) ** 2).sum(-1) / 2)
    exact, found = kernel @ maps.reshape(-1, 2), crf.bilateral_sums(image, maps, 6, 15)
    assert np.corrcoef(exact.ravel(), found.ravel())[0, 1] > 0.95
    assert 0.4 < found.sum() / exact.sum() < 1.1  # the library's lattice loses some mass


@needs_crf
def test_the_energy_pulls_an_unsure_pixel_to_its_neighbours_label():
    logits = tf.Variable(np.tile(np.float32([2, 0]), (1, 16, 16, 1)))
    logits[0, 8, 8].assign([0, 0.5])
    with tf.GradientTape() as tape:
        images, unsure = tf.fill((1, 16, 16, 3), 128.0), tf.fill((1, 16, 16), rrm.UNSURE)
        energy = rrm.dense_energy(images, tf.nn.softmax(logits), unsure)
    assert tape.gradient(energy, logits)[0, 8, 8, 0] < 0


def test_foreground_and_background_count_the_same_however_large():
    logits = np.log(np.float32([[[[0.5, 0.5]] * 3 + [[0.9, 0.1]] * 2]]))
    targets = np.int32([[[0, 0, 0, 1, rrm.UNSURE]]])
    assert float(rrm.cross_entropies(logits, targets)) == pytest.approx(-np.log(0.5 * 0.1))


@pytest.mark.parametrize("unlabelled", [0, 50])
def test_the_combination_learns_which_model_to_trust(unlabelled):
    random = np.random.default_rng(0)
    truth = random.integers(0, 2, (400, 1))
    models = np.stack([0.2 + 0.3 * truth + 0.2 * random.random((400, 1)), random.random((400, 1))])
    truth[:unlabelled] = UNKNOWN
    combined = by_logistic_regression(models[:, :200], truth[:200], models[:, 200:])
    assert mean_auc(truth[200:], models[:, 200:].mean(0)) < 0.8
    assert mean_auc(truth[200:], combined) > 0.99
