import pytest

import explain_tf
import eyewes_tf
from fundus_tf.images.decode import read_photograph
from fundus_tf.utils.errors import Refused, Status

TWINS = {"a": "a.png", "b": "b.dcm"}


@pytest.mark.parametrize("package", [explain_tf, eyewes_tf])
def test_each_form_of_a_real_photograph_gets_its_twins_grade(package, real_data):
    table = package.load().grade(real_data / "faults/same").set_index("image")
    assert set(table["status"]) == {Status.OK}
    decided = table["grade" if "grade" in table else "dr"]
    assert decided.to_dict() == {name: decided[TWINS[name[0]]] for name in table.index}


def test_two_photographs_in_one_tiff_are_refused(real_data):
    with pytest.raises(Refused, match=Status.SEVERAL):
        read_photograph(real_data / "faults/ungradable/two-pages.tif", 448)
