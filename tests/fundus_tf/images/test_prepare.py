import cv2
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from fundus_tf.images.field import find_field, resample, to_model, to_photograph, uncrop
from fundus_tf.images.prepare import Preparation, _traced, subtract_background
from fundus_tf.training.augment import ACROSS_CAMERAS, Augmentation, balance_colours
from fundus_tf.utils.errors import Status
from tests.forms import EYE, framed
from tests.pictures import retina, save

PREPARATION = Preparation("fundus", 224)
traced_field = tf.function(find_field, [tf.TensorSpec([None, None, 3], tf.uint8)], autograph=False)
traced_preparation = tf.function(PREPARATION, traced_field.input_signature, autograph=False)
DISC = cv2.circle(np.zeros((480, 480, 1), "uint8"), (240, 240), 232, 1, -1)


@given(
    width=st.integers(400, 900),
    height=st.integers(400, 600),
    radius=st.integers(150, 230),
    squash=st.floats(0.8, 1.2),
    shift=st.tuples(st.integers(-40, 40), st.integers(-40, 40)),
    surround=st.sampled_from([0, 8, 255]),
    cluttered=st.booleans(),
    spot=st.tuples(st.floats(-0.5, 0.5), st.floats(-0.5, 0.5)),
)
def test_photograph_to_model_and_back(
    width, height, radius, squash, shift, surround, cluttered, spot
):
    sides, radii = np.array([width, height]), np.array([int(radius * squash), radius])
    centre = sides // 2 + shift
    photograph = np.full((height, width, 3), surround, "uint8")
    cv2.ellipse(photograph, centre, radii, 0, 0, 360, (170, 80, 40), -1)
    if cluttered:  # a notch, a flat edge and text
        cv2.circle(photograph, (centre + 0.72 * radii).astype(int), 12, (170, 80, 40), -1)
        photograph[: max(centre[1] - int(0.9 * radius), 0)] = surround
        cv2.putText(photograph, "OD 45", (0, 18), 0, 0.6, (255 - surround,) * 3, 2)
    crop = traced_field(photograph).crop
    expected = np.concatenate([centre - radii, centre + radii]) + 0.5
    assert np.abs(crop * np.tile(sides, 2) - expected).max() < 0.03 * radius

    x, y = (centre + spot * radii).astype(int)
    mark = cv2.circle(np.zeros((height, width, 1), "uint8"), (x, y), 5, 255, -1)
    seen = resample(mark, crop, [128, 128])
    point = np.float32([x + 0.5, y + 0.5] / sides)
    assert np.abs(centre_of(seen) - to_model(point, crop)).max() < 0.002
    assert np.abs(centre_of(uncrop(seen, crop, [height, width])) - point).max() < 0.002
    np.testing.assert_allclose(to_photograph(to_model(point, crop), crop), point, atol=1e-5)


@given(st.integers(1, 700), st.integers(1, 700), st.integers(0, 99), st.floats(0, 1))
def test_no_picture_makes_the_graph_raise(height, width, seed, lit):
    """In a SavedModel, an error would fail the whole batch."""
    random = np.random.default_rng(seed)
    patches = (random.random((6, 6, 1)) < lit) * random.integers(0, 256, (6, 6, 3))
    picture = cv2.resize(patches.astype("uint8"), (width, height), interpolation=cv2.INTER_NEAREST)
    found = traced_preparation(picture)
    assert found.status != Status.OK and 0 <= found.quality < 0.5


def centre_of(plane):
    moments = cv2.moments(np.array(plane)[..., 0])
    return (np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5) / plane.shape[1::-1]


def test_grahams_filter_against_scipy():
    image, mask = retina().astype("f"), DISC.astype("f")
    blur = [gaussian_filter(x, (8, 8, 0), mode="constant") for x in (image * mask, mask)]
    expected = 4 * (image - blur[0] / np.maximum(blur[1], 1e-6)) * mask
    assert np.abs(subtract_background(tf.constant(image), mask, 1 / 60) - expected).mean() < 0.2


def test_a_plain_field_leaves_no_ring():
    assert np.abs(PREPARATION(DISC * np.uint8([170, 80, 40])).image.numpy() - 128.0).max() <= 2


@pytest.mark.parametrize(
    "form",
    [
        lambda eye: np.pad(eye, ((10, 150), (300, 20), (0, 0))),
        lambda eye: np.pad(
            np.where(eye.max(-1, keepdims=True) > 25, eye, 255),
            ((30,), (30,), (0,)),
            constant_values=255,
        ),
        lambda eye: cv2.putText(
            np.pad(eye, ((30,), (90,), (0,))), "DOE 1950", (2, 22), 0, 0.7, (255,) * 3, 2
        ),
        lambda eye: cv2.resize(eye, (700, 600)),
        lambda eye: (eye * 0.5).astype("uint8"),
    ],
    ids=["off-centre", "white", "text", "squashed", "dim"],
)
def test_forms_of_a_photograph_are_prepared_alike(tmp_path, form):
    images = [
        PREPARATION.read(save(tmp_path / "eye.png", eye))[1] for eye in (retina(), form(retina()))
    ]
    assert np.corrcoef(*(image[20:-20, 20:-20].ravel() for image in images))[0, 1] > 0.95


BARS = {
    "none": [],
    "beside": [np.s_[60:-60, -40:-25]],
    "along the frame": [np.s_[:, :45]],
    "both sides": [np.s_[:, :30], np.s_[:, -30:]],
    "over the flat edge": [np.s_[25:45]],
    "touching": [np.s_[:, 540:]],
}


@pytest.mark.parametrize("bars", BARS)
@pytest.mark.parametrize(
    ("colour", "noise"), [(0, 0), ((10, 14, 24), 0), ((0, 0, 70), 3), (0, 12), (20, 15), (128, 8)]
)
def test_the_crop_is_tight_whatever_surrounds_the_field(colour, noise, bars):
    plain, found = map(traced_field, (framed(), framed(EYE, colour, noise, BARS[bars])))
    np.testing.assert_allclose([found.crop, found.visible], [plain.crop, plain.visible], atol=0.004)


def test_flare_at_the_rim_is_part_of_the_field():
    flared = framed()
    flared[:, 490:][flared[:, 490:].any(-1)] = 240
    np.testing.assert_allclose(traced_field(flared).crop, traced_field(framed()).crop, atol=0.002)


def test_a_photograph_with_no_surround_is_kept_whole(tmp_path):
    left, top, right, bottom = PREPARATION.read(
        save(tmp_path / "eye.png", retina()[90:390, 90:390])
    )[2]
    assert max(left, top) <= 0 and min(right, bottom) >= 1


def test_preparation_runs_inside_a_savedmodel(tmp_path):
    module = tf.Module()
    spec = tf.TensorSpec([None, None, 3], tf.uint8)
    module.prepare = tf.function(lambda pixels: PREPARATION(pixels).image, [spec], autograph=False)
    tf.saved_model.save(module, str(tmp_path / "saved"))
    expected = PREPARATION.read(save(tmp_path / "eye.png", retina()))[1]
    np.testing.assert_array_equal(
        tf.saved_model.load(tmp_path / "saved").prepare(retina()), expected
    )


@pytest.mark.parametrize("augment", [Augmentation(), ACROSS_CAMERAS])
def test_augmentation_depends_on_its_seed_alone(augment):
    first, other, again = (augment(retina(64), 128, seed) for seed in (1, 2, 1))
    np.testing.assert_array_equal(first, again)
    assert np.abs(first.astype(int) - other).mean() > 5
    assert not hasattr(np, "sctypes")


def test_the_papers_noise_runs_from_none_to_5_percent():
    changed = [Augmentation()(np.full((64, 64, 3), 128, "uint8"), 128, seed) for seed in range(60)]
    assert np.mean(changed) == pytest.approx(128, abs=1)
    deviations = np.std(changed, axis=(1, 2, 3)) / 255
    assert deviations.min() < 0.005
    assert deviations.max() == pytest.approx(0.05, rel=0.25)


def test_colour_balance_removes_uneven_light():
    shaded = (retina() * np.linspace(0.4, 1, 480)[:, None]).astype("uint8")
    difference = balance_colours(shaded).astype(int) - balance_colours(retina())
    assert np.abs(difference[120:360, 120:360]).mean() < 8


def test_the_preparation_stays_on_the_cpu_whatever_device_its_caller_has():
    operations = _traced(PREPARATION).get_concrete_function().graph.get_operations()
    computing = [op for op in operations if op.type not in ("Placeholder", "Identity", "NoOp")]
    assert {op.device for op in computing} == {"/device:CPU:0"}
