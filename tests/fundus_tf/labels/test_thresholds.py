import keras
import numpy as np
import pytest
from scipy.special import expit

from fundus_tf.inference.table import predictions_table
from fundus_tf.labels.labels import Labels
from fundus_tf.metrics.calibration import calibration_error, platt_scaling, rescaled
from fundus_tf.models.settings import Settings
from fundus_tf.training.tuning import tune
from tests.pictures import planted, tiny_explain, tiny_eyewes

RANDOM = np.random.default_rng(0)
LOGITS = RANDOM.normal(0, 2, 5000)
TRUTH, ONES = (RANDOM.random(5000) < expit(LOGITS)).astype("f"), np.ones(5000)


def test_calibration_undoes_overconfidence():
    bold = expit(2 * LOGITS + 1)
    scale, shift = platt_scaling(TRUTH, bold, ONES)
    assert (scale, shift) == pytest.approx((0.5, -0.5), abs=0.06)
    after = rescaled(bold, scale, shift)
    assert calibration_error(TRUTH, after, ONES) < 0.03 < 0.1 < calibration_error(TRUTH, bold, ONES)


@pytest.mark.parametrize("build", [tiny_explain, tiny_eyewes])
def test_a_calibrated_models_clues_still_add_up(build):
    model, images = build(image_labels=2), planted(4)[0]
    scales, shifts = np.array([0.5, 3.0]), np.array([1.0, -2.0])
    expected = rescaled(np.array(model(images)), scales, shifts)
    model.rescale_logits(scales, shifts)
    evidence = model.evidence(model.scores(images))
    np.testing.assert_allclose(model(images), expected, rtol=1e-4)
    total = np.sum(evidence.clue_strengths, 1) + evidence.biases
    np.testing.assert_allclose(expit(total), expected, rtol=1e-4)


def test_the_referral_cutoff_catches_nine_in_ten_and_is_saved(tmp_path):
    model, found = tiny_eyewes(), expit(LOGITS).astype("f")
    tune(model, TRUTH[:, None], found[:, None], ONES, calibrate=False)
    model.save(tmp_path / "m.keras")
    settings = keras.saving.load_model(tmp_path / "m.keras").settings
    referred = settings.thresholds.refer(found[:, None]).numpy()
    assert 0.9 <= referred[TRUTH == 1].mean() < 0.901


def test_the_flags_in_the_table():
    settings = Settings("fundus", Labels(4), (0.5,) * 4, ("a",), referral_cutoff=0.2)
    cases = {
        (0.1, 0.1, 0.0, 0.0): (0, 0, 0),
        (0.9, 0.3, 0.0, 0.0): (1, 1, 0),  # referred though graded mild
        (0.9, 0.19, 0.0, 0.0): (1, 0, 1),  # nearly referred
        (0.9, 0.9, 0.52, 0.0): (3, 1, 1),
        (0.5, 0.1, 0.9, 0.0): (3, 1, 0),  # a lower label's cut-off has no say
    }
    outcomes = [("ok", np.float32(case)) for case in cases] + [("too dark", None)]
    table = predictions_table(list("abcdef"), outcomes, settings)[["grade", "refer", "borderline"]]
    assert list(table[:-1].itertuples(index=False, name=None)) == list(cases.values())
    assert table.iloc[-1].isna().all()


def test_a_model_file_of_format_1_opens():
    model = tiny_explain()
    config = model.get_config()
    del config["settings"]["referral_cutoff"]
    config["settings"]["format_version"] = 1
    assert type(model).from_config(config).settings == model.settings
