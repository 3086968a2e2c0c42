import keras
import numpy as np
import pytest
from scipy.special import expit, logit

from fundus_tf.labels.labels import ICDR_LABELS
from fundus_tf.metrics.calibration import calibration_error, platt_scaling
from fundus_tf.training.tuning import calibrate, set_cutoffs
from tests.pictures import planted, tiny_explain, tiny_eyewes, tiny_typed

RANDOM = np.random.default_rng(0)
LOGITS = RANDOM.normal(0, 2, 5000)
TRUTH, ONES = (RANDOM.random(5000) < expit(LOGITS)).astype("f"), np.ones(5000)


def test_calibration_undoes_overconfidence():
    bold = expit(2 * LOGITS + 1)
    (scale,), (shift,) = platt_scaling(TRUTH[:, None], logit(bold)[:, None], ONES)
    assert (scale, shift) == pytest.approx((0.5, -0.5), abs=0.06)
    after = expit(scale * logit(bold) + shift)
    assert calibration_error(TRUTH, after, ONES) < 0.03 < 0.1 < calibration_error(TRUTH, bold, ONES)


@pytest.mark.parametrize("build", [tiny_explain, tiny_eyewes])
def test_a_calibrated_models_clues_still_add_up(build):
    model, images = build(image_labels=2), planted(4)[0]
    scales, shifts = np.array([0.5, 3.0]), np.array([1.0, -2.0])
    expected = expit(scales * logit(np.array(model(images))) + shifts)
    model.rescale_logits(scales, shifts)
    evidence = model.evidence(model.scores(images))
    np.testing.assert_allclose(model(images), expected, rtol=1e-4)
    total = np.sum(evidence.clue_strengths, 1) + evidence.biases
    np.testing.assert_allclose(expit(total), expected, rtol=1e-4)


def test_the_referral_cutoff_catches_nine_in_ten_and_is_saved(tmp_path):
    model, found = tiny_eyewes(), expit(LOGITS).astype("f")
    set_cutoffs(model, TRUTH[:, None], found[:, None], ONES, ONES)
    model.save(tmp_path / "m.keras")
    settings = keras.saving.load_model(tmp_path / "m.keras").settings
    referred = settings.thresholds.refer(found[:, None]).numpy()
    assert 0.9 <= referred[TRUTH == 1].mean() < 0.901


@pytest.mark.parametrize("tie", [0.04, 1.0])
def test_rounding_loses_no_eye_among_ties(tie):
    model, found = tiny_eyewes(), np.float32(tie - 6e-8 * (1 - TRUTH))[:, None]
    set_cutoffs(model, TRUTH[:, None], found, ONES, ONES)
    assert tie - 1e-4 < model.settings.referral_cutoff < tie - 5e-7


def test_an_easy_source_does_not_hide_the_misses_in_a_hard_one():
    model, is_hard = tiny_eyewes(), np.arange(5000) < 500
    found = np.where(is_hard, expit(LOGITS), 0.01 + 0.98 * TRUTH).astype("f")[:, None]
    set_cutoffs(model, TRUTH[:, None], found, ONES, is_hard)
    referred = model.settings.thresholds.refer(found).numpy()
    assert 0.9 <= referred[is_hard & (TRUTH == 1)].mean() < 0.91


def test_unknown_cells_change_no_calibration_or_cutoff():
    truth = np.where(np.arange(5000) < 2000, TRUTH, -1)[:, None]
    fitted = []
    for rows in (slice(2000), slice(None)):
        model, found = tiny_eyewes(), expit(2 * LOGITS[rows, None]).astype("f")
        found = calibrate(model, truth[rows], found, ONES[rows])
        set_cutoffs(model, truth[rows], found, ONES[rows], ONES[rows])
        fitted.append([*found[:3, 0], *model.settings.cutoffs, model.settings.referral_cutoff])
    assert fitted[0] == pytest.approx(fitted[1], abs=1e-4)


def test_calibration_keeps_an_ordered_model_in_order():
    model, images = tiny_typed(image_labels=[*ICDR_LABELS, "dme"]), planted(40)[0]
    contrary = np.float32(RANDOM.random((40, 5)) < [0.1, 0.9, 0.1, 0.9, 0.5])
    found = calibrate(model, contrary, np.array(model(images)), ONES[:40])
    np.testing.assert_allclose(model(images), found, atol=1e-5)
    assert (np.diff(np.array(model(images))[:, :4]) <= 0).all()


def test_an_eye_with_no_evidence_is_not_borderline_however_low_the_referral_cutoff():
    model = tiny_typed(image_labels=["dr"])
    found = expit(model.rules().biases + np.float32([[0], [0.08], [0.12], [5]]))
    set_cutoffs(model, np.float32([[0], [0], [1], [1]]), found, ONES[:4], ONES[:4])
    model.configure(cutoffs=[0.5])
    flags = type(model).from_config(model.get_config()).settings.thresholds.screening(found)
    assert flags["refer"].numpy().tolist() == [0, 0, 1, 1]
    assert flags["borderline"].numpy().tolist() == [0, 1, 1, 0]
