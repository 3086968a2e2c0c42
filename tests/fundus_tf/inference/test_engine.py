import numpy as np
import pytest

import explain_tf
import eyewes_tf
from fundus_tf.inference import engine
from fundus_tf.inference.predictor import ENGINE_FROM, Predictor
from fundus_tf.utils import hardware
from tests.pictures import planted, tiny_explain, tiny_eyewes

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


def use(monkeypatch, exact, *rounded):
    monkeypatch.setattr(engine, "exact_scores", lambda model: exact)
    monkeypatch.setattr(engine, "rounded_scores", lambda model: rounded)


@pytest.mark.parametrize("build", [tiny_explain, tiny_eyewes])
def test_the_exact_engine_gives_what_keras_gives(build):
    model, images = build(), planted(4)[0].astype("uint8")
    predictor = Predictor(model)
    predictor.accelerate([])
    np.testing.assert_allclose(
        [predictor.score(image)[1] for image in images], model(images), atol=1e-5
    )


@pytest.mark.skipif(not hardware.may_use_bfloat16(), reason="needs a CPU with bfloat16")
def test_only_a_wide_network_gets_rounded_forms():
    assert not list(engine.rounded_scores(tiny_explain()))
    model = explain_tf.ExplAIn(image_size=64, pyramid_filters=128)
    image = planted(1, 64)[0]
    exact = model.scores(image).numpy()
    whole, decoder = (
        (scores(image) - exact).numpy().std() for scores in engine.rounded_scores(model)
    )
    assert 1e-4 < decoder < whole < 0.1 * exact.std()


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
    use(monkeypatch, *scorers)
    model, images = tiny_eyewes(), planted(12)[0]
    model.configure(cutoffs=[cutoff])
    predictor = Predictor(model)
    predictor.accelerate(images)
    assert (predictor.score(images[0])[0].max() > logit) == is_used


def test_an_unclear_photograph_among_clear_ones_is_run_in_float32(monkeypatch):
    scorers = [lambda z, error=error: np.float32(z + error) for error in (0, 2, 0.1)]
    use(monkeypatch, *scorers)
    predictor = Predictor(tiny_eyewes())
    predictor.accelerate(np.full((12, 1, 1, 1), 5))
    found = [predictor.score(np.full((1, 1, 1), z))[0].item() for z in (-5, 1)]
    assert found == pytest.approx([-4.9, 1])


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
