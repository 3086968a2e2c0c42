import numpy as np
import pytest

import explain_tf
import eyewes_tf
from fundus_tf.inference import engine
from fundus_tf.inference.predictor import ENGINE_FROM, Predictor
from tests.pictures import planted, tiny_explain, tiny_eyewes

pytestmark = pytest.mark.skipif(not engine.is_available(), reason="the engine is not used here")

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


@pytest.mark.parametrize("build", [tiny_explain, tiny_eyewes])
def test_the_exact_engine_gives_what_keras_gives(build):
    model, images = build(), planted(4)[0].astype("uint8")
    predictor = Predictor(model, ENGINE_FROM, exact=True)
    np.testing.assert_allclose(
        [predictor.score(image)[1] for image in images], model(images), atol=1e-5
    )


def test_float32_decides_near_a_cutoff():
    model, image = tiny_eyewes(), planted(1)[0].astype("uint8")
    exact = model(image).numpy()[0]
    model.configure(cutoffs=(exact + 0.001).tolist())
    np.testing.assert_allclose(Predictor(model, ENGINE_FROM).score(image[0])[1], exact, atol=1e-5)


@pytest.mark.parametrize("package", [explain_tf, eyewes_tf])
def test_the_engine_stays_close_to_float32_on_real_photographs(package, real_data):
    model = package.load()
    images = model.prepare(sorted((real_data / "odir/images").iterdir())[:40])
    predictor = Predictor(model, ENGINE_FROM)
    fast = [predictor.score(image)[1] for image in images]
    np.testing.assert_allclose(fast, model.predict(images, batch_size=4, verbose=0), atol=0.02)


def test_grading_sends_nothing_and_leaves_no_identifier(clinic, tmp_path, run_python):
    (home := tmp_path / "home").mkdir()
    (folder := tmp_path / "in").mkdir()
    for number in range(ENGINE_FROM):
        (folder / f"{number}.png").symlink_to(clinic / "images/0_left.png")
    run_python(WATCHED, folder, HOME=str(home))
    assert not (home / "intel").exists()
