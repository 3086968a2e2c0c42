"""Files that earlier releases wrote, in `stored/`, with the answers that those releases gave."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest

import explain_tf
import eyewes_tf
from fundus_tf.utils.errors import InputError
from tests.pictures import planted

STORED = Path(__file__).parent / "stored"
ANSWERS = json.loads((STORED / "answers.json").read_text("utf-8"))


@pytest.mark.parametrize("name", ANSWERS)
def test_a_model_file_opens_whole(name, tmp_path):
    package, old = explain_tf if "explain" in name else eyewes_tf, ANSWERS[name]
    package.load(STORED / name).save(tmp_path / "again.keras")
    for model in (package.load(STORED / name), package.load(tmp_path / "again.keras")):
        np.testing.assert_allclose(model(planted(2)[0]), old["probabilities"], atol=1e-5)
        settings = json.loads(json.dumps(model.settings.to_config()))
        assert settings.items() >= old["settings"].items()


@pytest.mark.parametrize("name", ["format-2-explain.keras", "format-2-eyewes.keras"])
def test_a_compiled_model_keeps_its_optimizer_and_its_identity(name):
    model = keras.saving.load_model(STORED / name)
    assert model.identity() == ANSWERS[name]["identity"]
    model.train_on_batch(planted(2)[0], np.ones((2, len(model.settings.labels))))
    assert model.optimizer.iterations.numpy() == 2


def test_a_stored_model_can_be_adapted(clinic, tmp_path):
    recipe = replace(explain_tf.RECIPES["adapt"], batch_size=4).changed(epochs=1)
    start = STORED / "format-2-explain.keras"
    model = explain_tf.train(clinic, tmp_path, recipe, start=start)
    assert model.settings.keywords == explain_tf.load(start).settings.keywords


def test_an_interrupted_run_is_refused_with_the_reason_and_left_as_it_is(clinic, tmp_path):
    out = shutil.copytree(STORED / "interrupted-run", tmp_path / "run")
    before = {path: path.read_bytes() for path in out.iterdir()}
    with pytest.raises(InputError, match="earlier release, whose recipes differ"):
        explain_tf.train(clinic, out, start=STORED / "format-2-explain.keras")
    assert {path: path.read_bytes() for path in out.iterdir()} == before
