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
    predictor = Predictor(model)
    predictor.accelerate([])
    np.testing.assert_allclose(
        [predictor.score(image)[1] for image in images], model(images), atol=1e-5
    )


@pytest.mark.parametrize(
    ("error", "cutoff", "is_used"), [(0.01, 0.9, True), (0.01, 0.51, False), (0.1, 0.9, False)]
)
def test_rounding_is_used_only_when_small_and_far_from_a_cutoff(
    monkeypatch, error, cutoff, is_used
):
    scorers = [lambda _, logit=logit: np.full((1, 2, 2, 1), logit, "f") for logit in (0, error)]
    monkeypatch.setattr(engine, "compile_scores", lambda model: scorers)
    model, images = tiny_eyewes(), planted(12)[0]
    model.configure(cutoffs=[cutoff])
    predictor = Predictor(model)
    predictor.accelerate(images)
    assert (predictor.score(images[0])[1][0] > 0.5) == is_used


@pytest.mark.parametrize("package", [explain_tf, eyewes_tf])
def test_the_engine_stays_close_to_float32_on_real_photographs(package, real_data):
    model = package.load()
    images = model.prepare(sorted((real_data / "idrid").rglob("IDRiD_2??.jpg"))[:24])
    predictor = Predictor(model)
    predictor.accelerate(images[:12])
    fast = [predictor.score(image)[1] for image in images]
    np.testing.assert_allclose(fast, model.predict(images, batch_size=4, verbose=0), atol=0.02)


def test_grading_sends_nothing_and_leaves_no_identifier(clinic, tmp_path, run_python):
    (home := tmp_path / "home").mkdir()
    (folder := tmp_path / "in").mkdir()
    for number in range(ENGINE_FROM):
        (folder / f"{number}.png").symlink_to(clinic / "images/0_left.png")
    run_python(WATCHED, folder, HOME=str(home))
    assert not (home / "intel").exists()
