import numpy as np
import pytest

from fundus_tf.labels.labels import ICDR_LABELS, MESSIDOR_LABELS, Labels, at_least
from fundus_tf.labels.thresholds import Thresholds
from fundus_tf.utils.errors import InputError

WITH_FLAG = Labels.named(["dme", "grade"])


@pytest.mark.parametrize(
    ("cells", "targets", "grade"),
    [
        ({**at_least(ICDR_LABELS, 2), "dme": 1}, [1, 1, 0, 0, 1], 2),
        ({"dr": 1}, [1, -1, -1, -1, -1], -1),
        ({"dr": 0}, [0, 0, 0, 0, -1], 0),
        (at_least(MESSIDOR_LABELS, 3), [1, -1, -1, -1, -1], -1),
        ({"dme": 0}, [-1, -1, -1, -1, 0], -1),
    ],
)
def test_only_what_follows_from_the_cells_is_known(cells, targets, grade):
    found = WITH_FLAG.targets([cells])
    assert (found.tolist(), WITH_FLAG.grades(found).tolist()) == ([targets], [grade])


def test_the_finest_scale_and_every_flag_are_learnt():
    data = [{"dme": 1, "dr": 1}, at_least(ICDR_LABELS, 0)]
    assert Labels.stated_in(data) == WITH_FLAG == (*ICDR_LABELS, "dme")
    assert Labels.stated_in(data, ("dr",)) == ("dr", "dme")
    assert Labels.stated_in([{"b": 1}, {"a": 0}]) == ("b", "a")


@pytest.mark.parametrize(
    ("names", "columns"),
    [
        (WITH_FLAG, "grade p_mild p_moderate p_severe p_pdr dme p_dme"),
        (["dr", "dme"], "dr p_dr dme p_dme"),
        (["a", "b"], "a b p_a p_b"),
    ],
)
def test_columns(names, columns):
    thresholds = Thresholds(Labels(names), (0.5,) * len(names))
    assert list(thresholds.columns(np.zeros(len(names), "f"))) == [*columns.split(), "borderline"]


def test_a_flag_has_no_say_in_the_grade_or_the_referral():
    found = Thresholds(WITH_FLAG, (0.5,) * 5, 0.3).columns(np.float32([0.9, 0.1, 0, 0, 0.52]))
    assert [int(found[name]) for name in ("grade", "dme", "refer", "borderline")] == [1, 1, 0, 1]


@pytest.mark.parametrize("names", [[], ["a", "a"], ["grade", "mild"], ["refer"]])
def test_bad_names_are_refused(names):
    with pytest.raises(InputError):
        Labels.named(names)
