import io

import numpy as np
import pytest
from PIL import Image

from fundus_tf.utils.errors import InputError, Refused
from tests.pictures import retina, save, tiny_explain, tiny_eyewes


@pytest.fixture(params=[tiny_explain, tiny_eyewes])
def model(request):
    return request.param()


def test_a_photograph_gets_one_answer_however_it_arrives(model, tmp_path):
    path = save(tmp_path / "eye.png", retina())
    forms = [str(path), path.read_bytes(), Image.open(path), retina()]
    expected, image = model.explain(path).probabilities, model.prepare([path])
    for form in forms:
        np.testing.assert_array_equal(model.explain(form).probabilities, expected)
        np.testing.assert_array_equal(model.prepare(form), image)
        np.testing.assert_allclose(model.grade(form).filter(like="p_"), [expected], rtol=1e-5)
    table = model.grade([*forms, b"no picture"])
    assert table["image"].tolist() == list("01234")
    assert (table["status"] == "ok").tolist() == [True] * 4 + [False]
    assert len(model.grade(np.stack([retina()] * 2))) == 2


def test_what_is_no_photograph_is_named(model):
    for call in (model.explain, model.grade, model.prepare):
        with pytest.raises(InputError, match="uint8"):
            call(retina() / 255)
    with pytest.raises(InputError, match="No photograph"):
        model.grade([])
    with pytest.raises(Refused, match="number 1"):
        model.prepare([retina(), 0 * retina()])


def test_a_result_plots_its_evidence(model):
    model.configure(keywords=["$x^$"] * len(model.settings.keywords))  # no formula
    result = model.explain(retina())
    figure = result.plot()
    figure.savefig(io.BytesIO())
    widths = [bar.get_width() for bar in figure.axes[2].patches]
    assert widths == pytest.approx(result.clue_strengths.ravel(), abs=1e-5)
