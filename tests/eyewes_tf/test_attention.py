import keras
import numpy as np
import pytest

from eyewes_tf import EyeWeS
from eyewes_tf.attention import attention_map
from eyewes_tf.receptive_field import ReceptiveField


@pytest.mark.parametrize("sigma", [None, 2.0])
def test_attention_equals_the_literal_loop(sigma):
    field = ReceptiveField(np.array([-2, 1]), np.array([7, 10]), np.array([4, 4]))
    patches = np.random.default_rng(0).random((1, 6, 5, 1)).astype("f")
    total, weight = np.zeros((2, 30, 30))
    for i, j, y, x in np.ndindex(6, 5, 30, 30):
        top, left = -2 + 4 * i, 1 + 4 * j
        if top <= y < top + 10 and left <= x < left + 10:
            w = np.exp(-((y - top - 4.5) ** 2 + (x - left - 4.5) ** 2) / (2 * (sigma or 10) ** 2))
            total[y, x] += w * patches[0, i, j, 0]
            weight[y, x] += w
    expected = total / np.where(weight > 0, weight, 1)
    np.testing.assert_allclose(
        attention_map(patches, field, 30, sigma)[0, ..., 0], expected, atol=1e-5
    )


@pytest.mark.parametrize("size", [75, 128, 301])
def test_the_map_lands_on_a_planted_spot(size):
    """Unpadded layers move the patches' centres, which a plain resize of the grid would miss."""
    images = keras.Input((size, size, 3))
    x = images
    for name, stride in (("a", 2), ("b", 2), ("c", 1)):
        x = keras.layers.Conv2D(1, 5, stride, name=name, kernel_initializer="zeros")(x)
    backbone = keras.Model(images, x)
    for layer in backbone.layers[1:]:
        bell = np.outer(*[[1, 4, 6, 4, 1]] * 2)[..., None, None] / 256
        layer.kernel.assign(np.broadcast_to(bell, layer.kernel.shape))
    model = EyeWeS(backbone, "c", attention_sigma=2)
    model.head.layers[0].kernel.assign(np.full((1, 1, 1, 1024), 1e-2))
    model.head.layers[-1].set_weights([np.full((1, 1, 1024, 1), 1e-2), np.array([-6.0])])

    image, (x, y) = np.zeros((1, size, size, 3), "f"), (size - 30, 23)
    image[0, y - 1 : y + 2, x - 1 : x + 2] = 255
    evidence = model.evidence(model.scores(image))
    peak = np.unravel_index(np.argmax(evidence.maps[0, ..., 1]), (size, size))
    assert np.abs(np.subtract(peak, (y, x))).max() <= 2
    assert np.abs(np.array(evidence.positions[0, 0]) * size - 0.5 - (x, y)).max() <= 2
