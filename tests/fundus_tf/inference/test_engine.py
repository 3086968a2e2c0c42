import numpy as np
import pytest

import explain_tf
import eyewes_tf
from fundus_tf import libraries
from fundus_tf.inference import engine
from fundus_tf.inference.predictor import ENGINE_FROM, Predictor
from tests.pictures import planted, tiny_explain, tiny_eyewes

pytestmark = pytest.mark.skipif(not libraries.openvino(), reason="the engine is not used here")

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


@pytest.mark.skipif(not libraries.may_use_bfloat16(), reason="needs a CPU with bfloat16")
def test_only_a_wide_network_gets_a_rounded_form_and_it_is_close():
    assert engine.compile_scores(tiny_explain())[1] is None
    model = explain_tf.ExplAIn(image_size=64, pyramid_filters=128)
    exact, rounded = (scores(planted(1, 64)[0]).numpy() for scores in engine.compile_scores(model))
    assert 0 < (rounded - exact).std() < 0.02 * exact.std()


@pytest.mark.parametrize(
    ("logit", "error", "cutoff", "is_used"),
    [
        (0, 0.01, 0.9, True),
        (0, 0.01, 0.505, False),  # it could cross the cut-off
        (0, 0.1, 0.9, False),  # it could move the probability too far
        (5, 0.1, 0.9, True),  # the same error is harmless on a clear case
        (20, 0.1, 0.9, False),  # the probes say nothing about the error
    ],
)
def test_rounding_is_kept_only_where_it_is_harmless(monkeypatch, logit, error, cutoff, is_used):
    scorers = [lambda _, z=z: np.full((1, 2, 2, 1), z, "f") for z in (logit, logit + error)]
    monkeypatch.setattr(engine, "compile_scores", lambda model: scorers)
    model, images = tiny_eyewes(), planted(12)[0]
    model.configure(cutoffs=[cutoff])
    predictor = Predictor(model)
    predictor.accelerate(images)
    assert (predictor.score(images[0])[0].max() > logit) == is_used


def test_an_unclear_photograph_among_clear_ones_is_run_in_float32(monkeypatch):
    scorers = [lambda z, error=error: np.float32(z + error) for error in (0, 0.1)]
    monkeypatch.setattr(engine, "compile_scores", lambda model: scorers)
    predictor = Predictor(tiny_eyewes())
    predictor.accelerate(np.full((12, 1, 1, 1), 5))
    assert [predictor.score(np.full((1, 1, 1), z))[0].item() > z for z in (-5, 1)] == [True, False]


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
