import pytest

import explain_tf
import eyewes_tf
from fundus_tf.images.decode import read_photograph
from fundus_tf.utils.errors import Refused, Status

TWINS = {"a": "a.png", "b": "b.dcm"}


@pytest.fixture(scope="module", params=[explain_tf, eyewes_tf], ids=["explain", "eyewes"])
def grades(request, real_data):
    table = request.param.load().grade(real_data / "faults/same").set_index("image")
    assert set(table["status"]) == {Status.OK}
    return table["grade" if "grade" in table else "dr"].to_dict()


def test_each_form_of_a_real_photograph_gets_its_twins_grade(grades):
    assert grades == {name: grades[TWINS[name[0]]] for name in grades}


def test_two_photographs_in_one_tiff_are_refused(real_data):
    with pytest.raises(Refused, match=Status.SEVERAL):
        read_photograph(real_data / "faults/ungradable/two-pages.tif", 448)
