import errno
import json
import socket
import time
from dataclasses import replace

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import explain_tf
from fundus_tf.datasets.layouts import read_data
from fundus_tf.training.checkpoint import Checkpoint
from fundus_tf.training.feed import Feed
from fundus_tf.training.loop import Diverged, Trainer
from fundus_tf.utils.errors import InputError
from fundus_tf.workflows.train import announce
from tests.pictures import tiny_explain, tiny_recipe, tiny_typed, train_tiny

RECIPE = tiny_recipe(6, painted=0.5)
TRAIN = """
import sys
from pathlib import Path
import tensorflow as tf
from tests.pictures import tiny_recipe, tiny_typed, train_tiny
strategy = None
if sys.argv[3:] == ["mirrored"]:
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
recipe = tiny_recipe(6, painted=0.5)
train_tiny(sys.argv[1], Path(sys.argv[2]), recipe, tiny_typed, strategy=strategy)
"""


@pytest.fixture(scope="module")
def finished(clinic, tmp_path_factory):
    out = tmp_path_factory.mktemp("finished")
    train_tiny(clinic, out, RECIPE, tiny_typed)
    return out


def assert_same_run(ours, reference, tolerance=0.0):
    models = [explain_tf.load(folder) for folder in (ours, reference)]
    for a, b in zip(*(model.get_weights() for model in models), strict=True):
        np.testing.assert_allclose(a, b, atol=tolerance, rtol=0)
    histories = [pd.read_csv(f / "history.csv").drop(columns="seconds") for f in (ours, reference)]
    pd.testing.assert_frame_equal(*histories, atol=tolerance, rtol=0)


def kill_after_epochs(processes, out, epochs):
    deadline = time.monotonic() + 200
    while len(Checkpoint.load(out / "checkpoint.npz").history) < epochs:
        assert all(p.poll() is None for p in processes), [
            p.kill() or p.communicate() for p in processes
        ]
        assert time.monotonic() < deadline
        time.sleep(0.005)
    for process in reversed(processes):
        process.kill()
        process.communicate()
    assert not (out / "model.keras").exists()


def test_a_run_leaves_its_records(finished):
    history, split = (pd.read_csv(finished / name) for name in ("history.csv", "split.csv"))
    assert {"primary_loss", "occlusion_loss", "painted_loss", "val_auc"} <= set(history)
    assert set(split["split"]) == {"train", "validation"}
    assert split.groupby("patient")["split"].nunique().max() == 1
    assert [e.split for e in read_data(finished / "split.csv").examples] == split["split"].tolist()
    cutoffs = json.loads((finished / "validation.json").read_text())["cutoffs"]
    assert list(explain_tf.load(finished).settings.cutoffs) == cutoffs != [0.5] * 4
    assert (finished / "curves.png").stat().st_size > 0


def test_a_killed_run_resumes_to_the_same_model(clinic, finished, tmp_path, python):
    kill_after_epochs([python(TRAIN, clinic, tmp_path)], tmp_path, 3)
    train_tiny(clinic, tmp_path, RECIPE, tiny_typed)
    assert_same_run(tmp_path, finished)


def test_a_full_disk_costs_one_epoch(clinic, finished, tmp_path, monkeypatch):
    savez = np.savez

    def fill_up(path, **arrays):
        if "progress" in arrays and len(json.loads(arrays["progress"])["history"]) == 4:
            path.write_bytes(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")
        savez(path, **arrays)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(np, "savez", fill_up)
        train_tiny(clinic, tmp_path, RECIPE, tiny_typed)
    assert len(Checkpoint.load(tmp_path / "checkpoint.npz").history) == 3
    assert not list(tmp_path.glob(".partial*"))
    train_tiny(clinic, tmp_path, RECIPE, tiny_typed)
    assert_same_run(tmp_path, finished)


def test_patience_and_the_best_epoch_survive_a_restart(clinic, tmp_path, monkeypatch):
    scores, weights = iter([0.5, 0.9, 0.6, None, 0.7]), []

    def validate(trainer, *_):
        if (score := next(scores)) is None:
            raise KeyboardInterrupt
        weights.append(trainer.model.rule.kernel.numpy())
        return {"val_loss": 1.0, "val_auc": score}

    monkeypatch.setattr(Trainer, "_validate", validate)
    with pytest.raises(KeyboardInterrupt):
        train_tiny(clinic, tmp_path, tiny_recipe(9, patience=2))
    model = train_tiny(clinic, tmp_path, tiny_recipe(9, patience=2))
    assert len(weights) == 4
    np.testing.assert_array_equal(model.rule.kernel.numpy(), weights[1])


def test_a_different_run_is_not_overwritten(clinic, finished, tmp_path):
    before = (finished / "model.keras").read_bytes()
    with pytest.raises(InputError, match="other seed"):
        train_tiny(clinic, finished, RECIPE, tiny_typed, seed=1)
    fewer = read_data(clinic)
    fewer.examples.pop()
    with pytest.raises(InputError, match="other data"):
        train_tiny(fewer, finished, RECIPE, tiny_typed)
    train_tiny(clinic, finished, RECIPE, tiny_typed)
    assert (finished / "model.keras").read_bytes() == before


def test_another_seed_gives_other_augmentations(clinic, tmp_path, monkeypatch):
    drawn = {0: set(), 1: set()}
    for seed, seen in drawn.items():
        record = lambda _, *given, seen=seen: seen.add(given[-1]) or given[:2]  # noqa: E731
        monkeypatch.setattr("fundus_tf.training.augment.Augmentation.with_lesions", record)
        train_tiny(clinic, tmp_path / str(seed), tiny_recipe(1), seed=seed)
    assert len(drawn[0]) == 32  # two epochs of four batches, no two alike
    assert drawn[0].isdisjoint(drawn[1])


def test_a_non_finite_loss_keeps_the_last_good_model(clinic, tmp_path):
    with pytest.raises(Diverged, match=r"second, epoch 1 .*last-good\.keras"):
        train_tiny(clinic, tmp_path, tiny_recipe(rate=1e30))
    kept = keras.saving.load_model(tmp_path / "last-good.keras")
    assert all(np.isfinite(weight).all() for weight in kept.get_weights())
    assert not (tmp_path / "model.keras").exists()


def test_each_epoch_trains_on_the_worst_photograph_of_each_eye(clinic, tmp_path, monkeypatch):
    rows = [
        f"{clinic}/images/{n}_{side}.png,{n % 2},{n},left"
        for n in range(10)
        for side in ("left", "right")
    ]
    (tmp_path / "eyes.csv").write_text("\n".join(["image,grade,patient,eye", *rows]))
    choose, checked = Feed.epoch, []

    def check(feed, *rest):
        images = np.stack([entry.image() for entry in feed.split.entries])
        severity, items = np.sum(feed.model(images), axis=1), choose(feed, *rest)
        indices = [item.photograph for item in items]
        checked.append(
            set(indices) == {max(eye, key=severity.__getitem__) for eye in feed.split.eyes}
        )
        assert len(feed.split.eyes) == len(images) / 2
        return items

    monkeypatch.setattr(Feed, "epoch", check)
    train_tiny(tmp_path / "eyes.csv", tmp_path / "run")
    assert checked == [True] * 3


def test_two_devices_match_one(clinic, finished, tmp_path, run_python):
    run_python(TRAIN, clinic, tmp_path, "mirrored")
    assert_same_run(tmp_path, finished, 1e-3)


def with_frozen_batch_norm(recipe, **changes):
    frozen = {"encoder": ("batch norm",)}
    stages = tuple(replace(stage, frozen=frozen) for stage in recipe.stages)
    return replace(recipe, stages=stages, **changes)


@pytest.mark.parametrize(
    ("recipe", "build"),
    [(explain_tf.RECIPES["paper"].changed(epochs=3), tiny_explain), (RECIPE, tiny_typed)],
    ids=["paper", "painted and clipped"],
)
def test_micro_batches_match_the_whole_batch_if_batch_norm_is_frozen(
    clinic, tmp_path, recipe, build
):
    for size in (None, 1):
        sized = with_frozen_batch_norm(recipe, micro_batch_size=size)
        train_tiny(clinic, tmp_path / str(size), sized, build)
    assert_same_run(tmp_path / "1", tmp_path / "None", 1e-4)


def test_a_run_that_ran_out_of_memory_goes_on_in_micro_batches(clinic, tmp_path, monkeypatch):
    recipe, load, sizes = with_frozen_batch_norm(tiny_recipe()), Feed.batch, set()
    train_tiny(clinic, tmp_path / "whole", recipe)

    def batch(feed, items):
        if feed.stage.name == "second" and len(items) > 2:
            raise tf.errors.ResourceExhaustedError(None, None, "OOM")
        sizes.add(len(items))
        return load(feed, items)

    monkeypatch.setattr(Feed, "batch", batch)
    with pytest.raises(InputError, match="--set micro_batch_size=2"):
        train_tiny(clinic, tmp_path / "parts", recipe)
    sizes.clear()
    train_tiny(clinic, tmp_path / "parts", recipe.changed(micro_batch_size=3))
    assert sizes == {2}
    assert_same_run(tmp_path / "parts", tmp_path / "whole", 1e-4)


@pytest.mark.parametrize(("name", "warns"), [("paper", True), ("fast", False)])
def test_a_run_names_its_device_and_warns_if_it_needs_a_gpu(name, warns, capsys, monkeypatch):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [])
    announce(explain_tf.RECIPES[name], tf.distribute.get_strategy())
    said = capsys.readouterr().err
    assert said.startswith("Device: CPU")
    assert ("needs a GPU" in said, "in 4 parts" in said) == (warns, warns)


def test_two_workers_match_one_even_when_killed(clinic, finished, tmp_path, python):
    def start_workers():
        with (
            socket.create_server(("127.0.0.1", 0)) as a,
            socket.create_server(("127.0.0.1", 0)) as b,
        ):
            cluster = {"worker": [f"127.0.0.1:{s.getsockname()[1]}" for s in (a, b)]}
        configs = [{"cluster": cluster, "task": {"type": "worker", "index": n}} for n in (0, 1)]
        return [
            python(TRAIN, clinic, tmp_path, TF_CONFIG=json.dumps(c), no_proxy="127.0.0.1")
            for c in configs
        ]

    kill_after_epochs(start_workers(), tmp_path, 2)
    workers = start_workers()
    try:
        errors = [worker.communicate(timeout=200)[1] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    assert [worker.returncode for worker in workers] == [0, 0], errors
    assert "Resuming" in errors[0]
    assert_same_run(tmp_path, finished, 1e-3)


def test_callbacks_see_the_stages_as_one_fit_and_can_stop_it(clinic, tmp_path):
    class Stop(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs):
            self.model.stop_training = epoch == 2

    log = keras.callbacks.CSVLogger(tmp_path / "log.csv")
    train_tiny(clinic, tmp_path / "run", tiny_recipe(9), callbacks=[log, Stop()])
    logged, history = pd.read_csv(tmp_path / "log.csv"), pd.read_csv(tmp_path / "run/history.csv")
    assert logged["epoch"].tolist() == [0, 1, 2]
    np.testing.assert_allclose(logged["val_loss"], history["val_loss"], rtol=1e-4)
    assert explain_tf.load(tmp_path / "run").settings.referral_cutoff is not None


def test_float16_training_scales_the_loss_and_resumes_with_it(clinic, tmp_path):
    seen = []

    class Interrupt(keras.callbacks.Callback):
        def on_epoch_begin(self, epoch, logs):
            seen.append(float(self.model.optimizer.step_counter.numpy()))
            if len(seen) == 3:
                raise KeyboardInterrupt

    keras.mixed_precision.set_global_policy("mixed_float16")
    with pytest.raises(KeyboardInterrupt):
        train_tiny(clinic, tmp_path, callbacks=[Interrupt()])
    train_tiny(clinic, tmp_path, callbacks=[Interrupt()])
    assert seen[3] == seen[2] > 0


def test_a_grade_and_a_flag_with_unknown_cells_make_one_model(clinic, tmp_path):
    cells = ("0,0,0", "0,0,", ",1,1", "4,1,0", "2,1,1")
    rows = [f"{path},{cells[n % 5]}" for n, path in enumerate(sorted(clinic.glob("images/*")))]
    (tmp_path / "labels.csv").write_text("\n".join(["image,grade,dr,dme", *rows]))
    model = train_tiny(tmp_path / "labels.csv", tmp_path / "run", build=tiny_typed)
    assert list(model.grade(clinic / "images"))[2:9] == [
        *("grade", "p_mild", "p_moderate", "p_severe", "p_pdr", "dme", "p_dme")
    ]
    given, kept = (read_data(tmp_path / name).examples for name in ("labels.csv", "run/split.csv"))
    targets = (model.settings.labels.targets(e.labels for e in listed) for listed in (given, kept))
    np.testing.assert_array_equal(*targets)


def test_where_nothing_can_be_painted_the_other_stages_run(clinic, tmp_path):
    train_tiny(clinic, tmp_path, explain_tf.RECIPES["fast"].changed(epochs=1))
    assert pd.read_csv(tmp_path / "history.csv")["stage"].tolist() == [
        "classifier",
        "occlusion",
        "rules",
    ]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"image_size": "big"}, "image_size takes int"),
        ({"alpha": None}, "alpha takes float"),
        ({"batch_size": 2.5}, "whole numbers"),
        ({"micro_batch_size": 0}, "whole numbers"),
        ({"source_weights": 3}, "positive number"),
        ({"colour": 1}, "No option 'colour'"),
        ({"labels": ["glaucoma"]}, "No photograph has the label glaucoma"),
    ],
)
def test_a_bad_option_is_named(clinic, tmp_path, option, message):
    with pytest.raises(InputError, match=message):
        explain_tf.train(clinic, tmp_path, **option)
