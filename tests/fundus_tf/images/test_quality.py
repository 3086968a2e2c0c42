import cv2
import numpy as np
import pytest
import skimage.data

from fundus_tf.images.prepare import Preparation
from fundus_tf.images.quality import WEIGHTS
from fundus_tf.utils.errors import Refused, Status
from tests.forms import in_a_phones_frame
from tests.pictures import encoded, retina, save, tiny_explain

PREPARATION = Preparation("fundus", 224)
BLANK = f"{Status.NO_DETAIL}|{Status.NOT_FUNDUS}"  # either is true
DISC = cv2.circle(np.zeros((480, 480, 1), "uint8"), (240, 240), 232, 1, -1)
NOISE = np.random.default_rng(0).normal(0, 10, (480, 480, 3))
EVERYDAY = [
    "astronaut",
    "chelsea",
    "coffee",
    "colorwheel",
    "immunohistochemistry",
    "camera",
    "page",
    "shepp_logan_phantom",
    "hubble_deep_field",
    "logo",
]


@pytest.mark.parametrize(
    ("picture", "reason"),
    [
        (np.zeros((480, 480, 3)), Status.TOO_DARK),
        (retina() * 0.06, Status.TOO_DARK),
        (np.full((480, 480, 3), 255), BLANK),
        (DISC * [170, 80, 40], BLANK),
        (DISC * (NOISE + np.array([170, 80, 40])), BLANK),
        (DISC * cv2.GaussianBlur(retina(), (0, 0), 20), Status.NO_DETAIL),
        (retina()[..., [1, 1, 1]], Status.NOT_FUNDUS),
        (retina(64), Status.TOO_SMALL),
        (np.full((1, 1, 3), 90), Status.TOO_SMALL),
    ],
    ids=range(9),
)
def test_blank_pictures_are_refused(tmp_path, picture, reason):
    with pytest.raises(Refused, match=reason):
        PREPARATION.read(save(tmp_path / "eye.png", picture.clip(0, 255).astype("uint8")))


@pytest.mark.parametrize("name", EVERYDAY)
@pytest.mark.parametrize("mask", [1, DISC], ids=["whole", "round"])
def test_other_pictures_are_refused_unless_the_preparation_is_plain(tmp_path, name, mask):
    picture = np.atleast_3d(skimage.util.img_as_ubyte(getattr(skimage.data, name)()))[..., :3]
    path = save(tmp_path / "other.png", np.atleast_3d(cv2.resize(picture, (480, 480))) * mask)
    with pytest.raises(Refused):
        PREPARATION.read(path)
    assert Preparation("plain", 32).read(path)[1].shape == (32, 32, 3)


def test_awkward_photographs_are_graded_unless_nothing_shows(real_data):
    refused = set()
    for path in (real_data / "awkward").iterdir():
        try:
            PREPARATION.read(path)
        except Refused:
            refused.add(path.stem.split("__")[-1])
    assert refused == {"nearly-black", "opaque", "eyelid-shadow"}


def quality_of(picture):
    try:
        return PREPARATION.read(picture).quality
    except Refused as refusal:
        return refusal.quality


@pytest.mark.parametrize(
    "spoil",
    [
        lambda step: cv2.GaussianBlur(retina(), (0, 0), 0.1 + 2.5 * step),
        lambda step: retina() + (1 - 0.4**step) * (np.array([170, 120, 100]) - retina()),
        lambda step: retina() * 0.2**step,
    ],
    ids=["blur", "haze", "darkness"],
)
def test_the_quality_falls_with_the_damage_until_the_eye_is_refused(spoil):
    clear, poor, worst = (quality_of(np.uint8(spoil(step) * DISC)) for step in (0, 1, 2))
    assert 1 >= clear > poor > worst >= 0
    assert clear > 0.5 > worst


@pytest.mark.parametrize("cast", [(0.8, 1.7, 0.1), (0.6, 1.3, 1.9), (1, 0.7, 0.3)])
def test_a_colour_cast_is_no_damage(cast):
    assert quality_of((retina() * cast).clip(0, 255).astype("uint8")) > 0.5


def test_a_small_field_in_a_large_frame_is_read_at_its_own_size():
    framed, alone = map(PREPARATION.read, (encoded(in_a_phones_frame(retina())), retina()))
    assert np.abs(framed.image.astype(int) - alone.image).mean() < 4


def test_the_table_has_the_quality_of_refused_photographs_too():
    table = tiny_explain().grade([retina(), cv2.GaussianBlur(retina(), (0, 0), 9), b"broken"])
    assert table["status"].tolist() == [Status.OK, Status.NO_DETAIL, Status.UNREADABLE]
    assert table["quality"][0] > 0.5 > table["quality"][1] and np.isnan(table["quality"][2])
    assert tiny_explain(preparation="plain").grade(retina())["quality"].isna().all()


def test_real_photographs_are_sorted_as_their_readers_did(real_data):
    for path in (real_data / "faults/clear").iterdir():
        assert quality_of(path) >= 0.5, path.name
    for path in (real_data / "faults/ungradable").glob("*.jpg"):
        assert quality_of(path) < 0.5, path.name


def test_the_weights_are_small():
    assert WEIGHTS.stat().st_size < 10_000_000
