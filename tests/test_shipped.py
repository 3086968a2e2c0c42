"""The models in the packages."""

import cv2
import numpy as np
import pytest
from PIL import Image

import explain_tf
import eyewes_tf
from fundus_tf.images.samples import with_lesions
from tests.pictures import retina, save


@pytest.mark.parametrize(("package", "megabytes"), [(explain_tf, 20), (eyewes_tf, 8)])
def test_size(package, megabytes):
    assert package.METHOD.shipped.stat().st_size <= megabytes * 10**6


@pytest.mark.parametrize("package", [explain_tf, eyewes_tf])
def test_every_form_of_a_photograph_gets_the_same_grade_and_clue(package, tmp_path):
    model, eye = package.load(), with_lesions(retina(1000))
    exif = Image.Exif()
    exif[0x0112] = 8
    Image.fromarray(eye).transpose(Image.Transpose.ROTATE_270).save(
        tmp_path / "turned.jpg", exif=exif, quality=95
    )
    forms = [
        save(tmp_path / "16-bit.tif", eye * np.uint16(257)),
        tmp_path / "turned.jpg",
        save(tmp_path / "white.png", np.where(eye.max(-1, keepdims=True) > 25, eye, 255)),
        save(tmp_path / "off-centre.png", np.pad(eye, ((0, 100), (0, 500), (0, 0)))),
        save(
            tmp_path / "text.png", cv2.putText(eye.copy(), "OD 45", (5, 40), 0, 1.2, (255,) * 3, 3)
        ),
    ]
    original = model.explain(save(tmp_path / "eye.png", eye))
    lesions = np.argwhere(np.abs(eye.astype(int) - retina(1000)).max(-1) > 10)
    assert original.grade > 0
    for result in (original, *map(model.explain, forms)):
        assert result.grade == original.grade, result.name
        clue = result.clues[0]
        assert np.hypot(*(lesions - (clue.y, clue.x)).T).min() < 30, result.name


def test_a_healthy_retina_has_no_finding_and_is_plainly_not_referred():
    result = explain_tf.load().explain(retina(1000))
    assert (result.grade, sum(result.finding_counts), result.refer, result.borderline) == (
        0,
        0,
        False,
        False,
    )
