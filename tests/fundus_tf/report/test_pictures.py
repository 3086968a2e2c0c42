import base64
import itertools
import re

import cv2
import numpy as np
import pytest

from fundus_tf.report import pictures
from fundus_tf.report.cards import card
from fundus_tf.report.marks import outline, pens
from tests.pictures import save, tiny_explain
from tests.spots import MODERATE, spot_explain, spotted

# Viénot, Brettel and Mollon's (1999) simulations, on linear RGB.
PROTAN = [[0.11238, 0.88762, 0], [0.11238, 0.88762, 0], [0.00401, -0.00401, 1]]
DEUTAN = [[0.29275, 0.70725, 0], [0.29275, 0.70725, 0], [-0.02234, 0.02234, 1]]
RETINA = (190, 90, 40)


def test_lightness_shows_the_foreground_and_hue_the_map():
    maps = np.float32([[[1, 0, 0], [0.5, 0.5, 0], [0, 1, 0], [0, 0, 1]]])
    code = pictures.colour_code(maps, tiny_explain().settings)
    lab = cv2.cvtColor(code.astype("f") / 255, cv2.COLOR_RGB2Lab)[0]
    np.testing.assert_allclose(lab[:, 0], [0, 35, 70, 70], atol=4)
    assert lab[1, 1:] @ lab[2, 1:] > 0 > lab[2, 1:] @ lab[3, 1:]


@pytest.mark.parametrize("vision", [np.eye(3), PROTAN, DEUTAN])
def test_colour_blind_readers_tell_the_lines_apart(vision):
    def distance(*colours):
        linear = (np.array([colours]) / 255) ** 2.2 @ np.transpose(vision)
        first, second = cv2.cvtColor(linear.clip(0, 1).astype("f"), cv2.COLOR_LRGB2Lab)[0]
        return np.linalg.norm(first - second)

    assert min(distance(pen.rgb, RETINA) for pen in pens(10)) > 30
    for first, second in itertools.combinations(pens(10), 2):
        assert first.dash != second.dash or distance(first.rgb, second.rgb) > (
            30 if first in pens(5) else 10
        )


def test_a_line_keeps_clear_of_its_lesion():
    area = np.zeros((448, 448), bool)
    area[100, 300] = True
    points = np.array(re.findall(r"\d+", outline(area)), int).reshape(-1, 2)
    distances = np.hypot(*(points - (300, 100)).T)
    assert 3 <= distances.min() <= distances.max() <= 5


def test_the_view_is_in_the_frame_of_the_maps():
    pixels = np.zeros((400, 600, 3), "uint8")
    pixels[99:101, 399:401] = 255
    view = pictures.field_view(pixels, np.float32([1 / 6, -0.25, 1, 1]))
    assert np.argwhere(view[..., 0] > 100).mean(0) == pytest.approx([199.5, 299.5], abs=0.5)


def test_an_eye_with_findings_is_shown_sharper_than_the_network_saw_it(tmp_path):
    file = save(tmp_path / "eye.jpg", spotted(MODERATE, 1400))
    result = spot_explain().explain(file)
    picture = re.search(r'class="photograph" src="[^,]+,([^"]+)', card(result, file))[1]
    shown = cv2.imdecode(np.frombuffer(base64.b64decode(picture), "uint8"), cv2.IMREAD_COLOR)
    assert len(result.photograph.pixels) < 400 < 1300 < len(shown)
