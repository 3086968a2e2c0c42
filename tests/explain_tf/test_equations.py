"""Each equation of the paper against NumPy."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import expit, softmax

from explain_tf import lesion_types, losses
from explain_tf.layers import SquaredDense
from tests.pictures import planted, tiny_explain

IMAGES, LABELS, _ = planted(4)


def cross_entropy(labels, probabilities):
    return -np.mean(labels * np.log(probabilities) + (1 - labels) * np.log(1 - probabilities))


def auxiliary(model, images):
    """Eq. 6."""
    kernel, bias = model.auxiliary_head.get_weights()
    return expit(np.mean(model.encoder(images)[-1], axis=(1, 2)) @ kernel + bias)


def test_maps_summary_and_rule():
    model = tiny_explain(image_labels=2)
    model.rule.set_weights([np.array([[1.0, -2.0], [0.0, 3.0]]), np.array([-1.0, -4.0])])
    maps = softmax(model.scores(IMAGES), axis=-1)  # Eq. 1
    peaks = maps[..., 1:].max(axis=(1, 2))  # Eq. 2
    expected = expit(peaks @ [[1, 4], [0, 9]] + [-1, -4])  # Eq. 3 and 4
    evidence = model.evidence(model.scores(IMAGES))
    np.testing.assert_allclose(model(IMAGES), expected, rtol=1e-5)
    np.testing.assert_allclose(evidence.clue_strengths[:, 1, 1], 9 * peaks[:, 1], rtol=1e-5)
    column, row = (np.array(evidence.positions[0, 1]) * 32).astype(int)
    assert maps[0, row, column, 2] == peaks[0, 1]


def test_occlusion_pulls_pixels_to_plain_retina():
    images = np.float32([[[[28, 128, 228]] * 3]])
    maps = np.float32([[[[1, 0], [0.5, 0.5], [0, 1]]]])
    expected = [[28, 128, 228], [78, 128, 178], [128, 128, 128]]
    np.testing.assert_allclose(losses.occlude(images, maps)[0, 0], expected)


def test_the_four_losses_and_their_sum():
    model = tiny_explain(image_labels=2, alpha=0.2, beta=0.3, gamma=0.7)
    model.compile()
    maps = softmax(model.scores(IMAGES), axis=-1)
    occluded = auxiliary(model, 128 + (IMAGES - 128) * maps[..., :1])  # Eq. 5
    expected = {
        "primary_loss": cross_entropy(LABELS, np.array(model(IMAGES))),  # Eq. 7
        "auxiliary_loss": cross_entropy(LABELS, auxiliary(model, IMAGES)),
        "occlusion_loss": np.mean(occluded**2),  # Eq. 8
        "sparsity_loss": maps[..., 1:].sum(-1).mean(),  # Eq. 9
    }
    expected["loss"] = np.dot(list(expected.values()), [1, 0.2, 0.3, 0.7])  # Eq. 10
    logs = model.evaluate(IMAGES, LABELS, verbose=0, return_dict=True)
    assert logs == pytest.approx(expected, rel=1e-4)


def test_the_occluded_pass_leaves_batch_norm_alone():
    model = tiny_explain(image_labels=2)
    twin = keras.models.clone_model(model.encoder)
    twin.set_weights(model.encoder.get_weights())
    twin(IMAGES, training=True)
    model.compile()
    model.train_on_batch(IMAGES, LABELS)
    for ours, once in zip(
        model.encoder.non_trainable_weights, twin.non_trainable_weights, strict=True
    ):
        np.testing.assert_allclose(ours.numpy(), once.numpy(), atol=1e-6)


def test_local_occlusion_and_distillation():
    model = tiny_explain(image_labels=2, local_occlusion=True, distillation=0.25)
    model.compile()
    maps, (kernel, bias) = (
        softmax(model.scores(IMAGES), axis=-1),
        model.auxiliary_head.get_weights(),
    )
    local = expit(np.array(model.encoder(128 + (IMAGES - 128) * maps[..., :1])[-1]) @ kernel + bias)
    targets = 0.75 * LABELS + 0.25 * auxiliary(model, IMAGES)
    logs = model.evaluate(IMAGES, LABELS, verbose=0, return_dict=True)
    whole = cross_entropy(0, auxiliary(model, 128 + (IMAGES - 128) * maps[..., :1]))
    assert logs["occlusion_loss"] == pytest.approx(whole + cross_entropy(0, local), rel=1e-4)
    assert logs["primary_loss"] == pytest.approx(
        cross_entropy(targets, np.array(model(IMAGES))), rel=1e-4
    )


def test_marking_is_cheap_only_where_a_diseased_image_stands_out():
    def cost(grey, marked_map, label):
        image, maps = (
            np.full((1, 1, 1, 3), grey, "f"),
            np.eye(3, dtype="f")[None, None, [marked_map]],
        )
        return float(losses.contrast_sparsity_loss(maps, image, np.float32([[label]]))[0])

    assert [cost(grey, 1, 1) for grey in (50, 128, 200)] == [1, 7, 7]
    assert [cost(grey, 2, 1) for grey in (50, 128, 200)] == [7, 7, 1]
    assert (cost(50, 1, 0), cost(50, 0, 1)) == (3, 0)


@given(
    arrays("f", (6, 5), elements=st.floats(-8, 8, width=32)),
    arrays("f", (3, 5), elements=st.floats(0, 1, width=32)),
)
def test_ordered_rules_never_rise_with_the_grade_whatever_their_weights(weights, peaks):
    rule = SquaredDense(5, ordered=4)
    rule.build((None, 5))
    rule.set_weights([weights[:5], weights[5]])
    assert (np.diff(np.array(rule.logits(peaks))[:, :4]) <= 0).all()
    assert (np.array(rule.clue_strengths(peaks)) >= 0).all()
    np.testing.assert_allclose(
        rule.rules()[0][:, 4], weights[:5, 4] ** 2, atol=1e-30
    )  # a flag is free


def test_painted_lesions_belong_to_the_outer_maps():
    def loss(channels):
        maps = np.eye(7, dtype="f")[None, None, channels]
        return float(lesion_types.painted_loss(maps, np.arange(6)[None, None])[0])

    assert loss([0, 1, 2, 4, 5, 6]) == pytest.approx(0, abs=1e-4)
    assert min(loss([0, 2, 1, 4, 5, 6]), loss([0, 1, 2, 3, 5, 6]), loss([4, 1, 2, 4, 5, 6])) > 10


def test_only_a_healthy_eye_pays_for_a_finding():
    cells = np.zeros((4, 3, 3, 6), "f")
    cells[1:, 0, 0, 2] = 0.9
    labels = np.float32([[0, 0], [0, -1], [1, 0], [-1, -1]])
    clean, marked, *others = np.array(lesion_types.healthy_loss(cells, labels))
    assert marked > clean + 0.1
    assert others == [0, 0]


def test_the_map_of_proliferation_follows_that_label():
    cells = np.zeros((3, 2, 2, 6), "f")
    cells[..., 3] = 0.9
    right, wrong, unknown = np.array(lesion_types.proliferation_loss(cells, np.float32([1, 0, -1])))
    assert 0 == unknown < right < wrong / 10


@pytest.mark.parametrize(("maps", "fixed"), [(6, [2, 3]), (7, [3, 4])])
def test_the_rules_cannot_bend_the_maps_of_rare_lesions(maps, fixed):
    peaks = tf.ones((1, maps - 1))
    with tf.GradientTape() as tape:
        tape.watch(peaks)
        total = tf.reduce_sum(lesion_types.with_rare_types_fixed(peaks))
    assert np.flatnonzero(tape.gradient(total, peaks)[0] == 0).tolist() == fixed
