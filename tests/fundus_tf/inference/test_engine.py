import gc
import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf

import explain_tf
import eyewes_tf
from fundus_tf.inference.engine import compiled_scores
from fundus_tf.inference.predictor import ENGINE_FROM, Predictor
from fundus_tf.utils import hardware
from fundus_tf.utils.errors import InputError
from tests.pictures import SIZE, planted, tiny_backbone, tiny_explain, tiny_eyewes

pytestmark = pytest.mark.skipif(not hardware.openvino(), reason="the engine is not used here")

# Every attempt to reach the network, or to start a process that might, is noted and stopped.
WATCHED = """
import os, sys
attempts = []
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "os.fork"):
        attempts.append(event)
        raise OSError("stopped by the test")
sys.addaudithook(watch)
for name in ("CI", "OPENVINO_TELEMETRY_OPTOUT"):  # either would silence the engine for us
    os.environ.pop(name, None)
from tests.pictures import tiny_explain
table = tiny_explain().grade(sys.argv[1])
assert "openvino" in sys.modules and (table["status"] == "ok").all()
assert not attempts, attempts
"""


class OwnTensor(keras.Layer):
    """Its gains are no weights of Keras'."""

    def __init__(self):
        super().__init__()
        self.gains = tf.random.uniform((SIZE, SIZE, 3), 0.5, 1)

    def call(self, images):
        return images * self.gains


class InPython(keras.Layer):
    def call(self, images):
        return tf.ensure_shape(tf.numpy_function(np.sqrt, [images], tf.float32), images.shape)


def eyewes_after(layer):
    images = keras.Input((SIZE, SIZE, 3))
    features = keras.Model(images, tiny_backbone()(layer(images)))
    model = tiny_eyewes()
    model.chain = lambda: (features, model.head)
    return model


def in_a_job(model, images):
    predictor = Predictor(model, ENGINE_FROM)
    return [predictor.score(image)[1] for image in images]


@pytest.mark.parametrize("build", [tiny_explain, tiny_eyewes])
def test_the_engine_gives_what_keras_gives(build):
    model, images = build(), planted(4)[0].astype("uint8")
    np.testing.assert_allclose(in_a_job(model, images), model(images), atol=1e-5)
    assert not model.traced("scores").experimental_get_tracing_count()


@pytest.mark.parametrize("package", [explain_tf, eyewes_tf])
def test_so_it_does_on_real_photographs(package, real_data):
    model = package.load()
    images = model.prepare(sorted((real_data / "idrid").rglob("IDRiD_2??.jpg"))[:24])
    expected = model.predict(images, batch_size=4, verbose=0)
    np.testing.assert_allclose(in_a_job(model, images), expected, atol=1e-3)
    assert compiled_scores(model)


@pytest.mark.parametrize(("layer", "is_compiled"), [(OwnTensor, True), (InPython, False)])
def test_a_users_own_layer_is_graded_as_in_keras(layer, is_compiled):
    model, images = eyewes_after(layer()), planted(2)[0]
    expected = model.decide(model.scores(images))
    np.testing.assert_allclose(in_a_job(model, images), expected, atol=1e-5)
    assert bool(compiled_scores(model)) == is_compiled


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_a_model_of_mixed_precision_is_graded_as_in_keras(policy):
    keras.mixed_precision.set_global_policy(policy)
    model, images = tiny_explain(), planted(2)[0]
    np.testing.assert_allclose(in_a_job(model, images), model(images), atol=1e-4)


def test_a_network_is_compiled_again_only_when_its_weights_change():
    model, images = tiny_eyewes(), planted(2)[0]
    assert compiled_scores(model) is compiled_scores(model)
    before = in_a_job(model, images)
    model.head.layers[-1].bias.assign([1.0])
    np.testing.assert_allclose(in_a_job(model, images), model(images), atol=1e-5)
    assert not np.allclose(before, model(images), atol=0.1)


def test_a_compiled_network_goes_with_its_model():
    compiled = weakref.ref(compiled_scores(tiny_eyewes()))
    gc.collect()
    assert compiled() is None


@pytest.mark.parametrize("build", [tiny_explain, tiny_eyewes])
def test_a_broken_network_gives_no_grade_and_no_export(build, tmp_path):
    model = build()
    model.chain()[0].weights[0].assign(np.nan * model.chain()[0].weights[0])
    with pytest.raises(InputError, match="not finite"):
        in_a_job(model, planted(1)[0])
    with pytest.raises(InputError, match="not finite"):
        model.export_for_serving(tmp_path / "serving")
    assert not (tmp_path / "serving").exists()


def test_grading_sends_nothing_and_leaves_no_identifier(clinic, tmp_path, run_python):
    (home := tmp_path / "home").mkdir()
    (folder := tmp_path / "in").mkdir()
    for number in range(ENGINE_FROM):
        (folder / f"{number}.png").symlink_to(clinic / "images/0_left.png")
    run_python(WATCHED, folder, HOME=str(home))
    assert not (home / "intel").exists()
