import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from typer.testing import CliRunner

import explain_tf
from fundus_commands.explain import app
from fundus_tf.utils.errors import InputError
from fundus_tf.workflows.calibrate import calibrate
from tests.pictures import save
from tests.spots import spot_explain, spot_eyewes, spotted

# This camera gives a spot to most eyes. Two referable eyes have none, and some saturate the models.
BLUES = [0, 0, *range(86, 120, 2), *[255] * 6], [*[0] * 8, *range(60, 92, 2), 255]
IS_REFERABLE = np.repeat([True, False], 25)


@pytest.fixture(scope="module")
def camera(tmp_path_factory):
    folder = tmp_path_factory.mktemp("camera")
    for number, blue in enumerate([*BLUES[0], *BLUES[1]]):
        save(folder / f"photographs/{number:02}.png", spotted(blue and (0, 0, blue)))
    table = pd.DataFrame({"image": [f"{n:02}" for n in range(50)], "grade": 2 * IS_REFERABLE})
    (folder / "tables").mkdir()
    table.to_csv(folder / "tables/labels.csv", index=False)
    table[15:].to_csv(folder / "tables/few.csv", index=False)
    return folder


@pytest.mark.parametrize("build", [spot_explain, spot_eyewes])
@pytest.mark.parametrize("sensitivity", [0.9, 0.96])
def test_the_copy_refers_as_the_figures_say(camera, build, sensitivity):
    model, images = build(), camera / "photographs"
    identity = model.identity()
    fitted, figures = calibrate(
        model, camera / "tables/labels.csv", sensitivity=sensitivity, images=images
    )
    assert model.identity() == identity
    for name, graded in (("before", model.grade(images)), ("after", fitted.grade(images))):
        right = graded["refer"].to_numpy(bool) == IS_REFERABLE
        shares = [figures[name][rate]["value"] for rate in ("sensitivity", "specificity")]
        assert shares == pytest.approx([right[:25].mean(), right[25:].mean()])
    after, change = figures["after"], figures["change"]["specificity"]
    assert figures["least_sensitivity"] < sensitivity <= after["sensitivity"]["value"]
    assert change["low"] <= change["value"] <= change["high"]
    # Beyond 23 of the 25, it takes the eyes with empty maps, and every eye that ties with them.
    assert (after["specificity"]["value"] > 0.8) == (sensitivity == 0.9)
    result = fitted.explain(images / "05.png")
    np.testing.assert_allclose(expit(result.logits), result.probabilities, atol=1e-5)


def test_a_grade_that_the_clinic_lacks_goes_to_the_same_eyes(camera):
    model = spot_explain()
    fitted, figures = calibrate(model, camera / "tables/labels.csv", images=camera / "photographs")
    assert figures["labels_with_few_eyes"] == ["at least severe NPDR", "PDR"]
    eyes = [spotted((0, green, 0)) for green in range(70, 100, 2)]
    severe = [(m.grade(eyes)["grade"] > 2).tolist() for m in (model, fitted)]
    assert severe[0] == severe[1] and 0 < sum(severe[0]) < len(eyes)


def test_too_few_eyes_and_a_percentage_are_refused(camera):
    with pytest.raises(InputError, match="Too few eyes to calibrate: 10 with DR and 25 without"):
        calibrate(spot_eyewes(), camera / "tables/few.csv", images=camera / "photographs")
    with pytest.raises(InputError, match="at most 1"):
        calibrate(spot_eyewes(), camera / "tables/labels.csv", sensitivity=90)


def test_the_command_prints_the_cost_and_replaces_no_file(camera, tmp_path):
    spot_explain().save(tmp_path / "old.keras")
    arguments = ["calibrate", camera / "tables/labels.csv", "--model", tmp_path / "old.keras"]

    def run(*more):
        return CliRunner().invoke(app, [*map(str, arguments), *map(str, more)])

    assert "--images" in run("--out", tmp_path / "new.keras").stderr
    options = (
        "--images",
        camera / "photographs",
        "--sensitivity",
        1,
        "--out",
        tmp_path / "new.keras",
    )
    done = run(*options)
    assert "after:  sensitivity 1.000 [1.000, 1.000], specificity 0.000" in done.stdout
    assert "as low as 0.86" in done.stdout and "Warning" in done.stdout
    assert explain_tf.load(tmp_path / "new.keras").explain(spotted()).refer
    assert run(*options).exit_code == 2


def test_a_lower_sensitivity_buys_specificity(camera):
    table, images = camera / "tables/labels.csv", camera / "photographs"
    after = calibrate(spot_eyewes(), table, sensitivity=0.6, images=images)[1]["after"]
    assert 0.6 <= after["sensitivity"]["value"] < 0.7
    assert after["specificity"]["value"] == 24 / 25
