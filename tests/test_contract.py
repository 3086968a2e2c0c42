"""What plain Keras code can do with a model of either method."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import explain_tf
import eyewes_tf
from fundus_tf.utils.errors import InputError
from tests.pictures import planted, tiny_explain, tiny_eyewes

IMAGES, LABELS, _ = planted(8)


@pytest.fixture(params=[tiny_explain, tiny_eyewes])
def build(request):
    return lambda: request.param(image_labels=["red", "blue"], preparation="plain")


def as_dataset(*arrays):
    return (tf.data.Dataset.from_tensor_slices(arrays if arrays[1:] else arrays[0]).batch(4),)


class Batches(keras.utils.PyDataset):
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return IMAGES[index::2], LABELS[index::2]


@pytest.mark.parametrize(
    "data",
    [
        lambda: (IMAGES.astype("uint8"), LABELS.astype(int)),
        lambda: (tf.data.Dataset.from_tensor_slices((IMAGES, LABELS)).batch(3),),
        lambda: (Batches(),),
    ],
    ids=["arrays", "tf.data", "PyDataset"],
)
def test_fit_learns_with_callbacks_and_metrics(build, data):
    model, seen = build(), []
    model.compile(keras.optimizers.Adam(3e-3), metrics=[keras.metrics.AUC(name="auc")])
    callback = keras.callbacks.LambdaCallback(on_epoch_end=lambda _, logs: seen.append(logs))
    model.fit(*data(), epochs=8, validation_data=(IMAGES, LABELS), callbacks=[callback], verbose=0)
    assert seen[-1]["loss"] < seen[0]["loss"]
    assert {"auc", "val_auc", "val_loss"} <= set(seen[0])


def test_a_weight_of_zero_removes_an_image(build):
    model = build()
    model.compile()
    weights = np.float32([2, 2, 2, 2, 0, 0, 0, 0])
    weighted = model.evaluate(IMAGES, LABELS, sample_weight=weights, verbose=0, return_dict=True)
    half = model.evaluate(IMAGES[:4], LABELS[:4], verbose=0, return_dict=True)
    assert weighted == pytest.approx(half, rel=1e-4)


def test_class_weight_is_refused_for_several_labels(build):
    with pytest.raises(InputError, match="sample_weight"):
        build().fit(IMAGES, LABELS, class_weight={0: 1, 1: 2})


@pytest.mark.parametrize(("policy", "jit"), [("mixed_float16", False), ("mixed_bfloat16", True)])
def test_mixed_precision_takes_the_same_step_as_float32(build, policy, jit):
    steps = []
    for chosen in ("float32", policy):
        keras.mixed_precision.set_global_policy(chosen)
        keras.utils.set_random_seed(1)
        model = build()
        model.compile(keras.optimizers.SGD(1.0), jit_compile=jit)
        if chosen == "mixed_float16":  # the default scale overflows at first, and skips that step
            model.compile(keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(1.0), 256.0))
        before = model.trainable_weights[-1].numpy()
        model.train_on_batch(IMAGES, LABELS)
        steps.append(model.trainable_weights[-1].numpy() - before)
    np.testing.assert_allclose(steps[1], steps[0], rtol=0.15, atol=1e-3)


def test_grey_images_are_accepted(build):
    model, grey = build(), IMAGES[..., :1]
    expected = model(np.repeat(grey, 3, -1))
    np.testing.assert_allclose(model.predict(grey[..., 0], verbose=0), expected, atol=1e-6)
    model.compile()
    assert np.isfinite(model.train_on_batch(grey, LABELS, return_dict=True)["loss"])


def test_a_saved_model_keeps_its_settings_and_trains_on(build, tmp_path):
    model = build()
    model.compile("adam")
    model.train_on_batch(IMAGES, LABELS)
    model.configure(cutoffs=[0.2, 0.7], keywords=["a", "b"])
    model.save(tmp_path / "m.keras")
    loaded = keras.saving.load_model(tmp_path / "m.keras")
    assert loaded.settings == model.settings
    for each in (model, loaded):
        each.train_on_batch(IMAGES, LABELS)
    np.testing.assert_allclose(loaded(IMAGES), model(IMAGES), atol=1e-5)


def test_plain_keras_export(build, tmp_path):
    model = build()
    model.export(tmp_path / "plain", verbose=False)
    served = tf.saved_model.load(tmp_path / "plain")
    np.testing.assert_allclose(served.serve(IMAGES), model(IMAGES), atol=1e-5)


def test_clues_and_bias_add_up_to_the_logit(build):
    model = build()
    evidence = model.evidence(model.scores(IMAGES))
    logits = np.sum(evidence.clue_strengths, 1) + evidence.biases
    np.testing.assert_allclose(1 / (1 + np.exp(-logits)), model(IMAGES), atol=1e-6)


def test_real_networks_open_in_a_new_process(tmp_path, run_python):
    models = [
        explain_tf.ExplAIn(image_size=96, weights=None),
        eyewes_tf.EyeWeS("mobilenet_v2", "block_2_add", 96, weights=None),
    ]
    images = planted(2, 96)[0]
    np.save(tmp_path / "images.npy", images)
    for number, model in enumerate(models):
        model.save(tmp_path / f"{number}.keras")
    code = """
import sys, explain_tf, eyewes_tf, keras, numpy as np
for n in (0, 1):
    model = keras.saving.load_model(f"{sys.argv[1]}/{n}.keras")
    np.save(f"{sys.argv[1]}/{n}.npy", model(np.load(f"{sys.argv[1]}/images.npy")))
"""
    run_python(code, tmp_path)
    for number, model in enumerate(models):
        np.testing.assert_allclose(np.load(tmp_path / f"{number}.npy"), model(images), atol=1e-6)


def test_load_names_what_is_wrong(tmp_path):
    tiny_eyewes().save(tmp_path / "other.keras")
    (tmp_path / "broken.keras").write_bytes(b"not a model")
    for name in ("other.keras", "broken.keras"):
        with pytest.raises(InputError, match="not an intact ExplAIn model"):
            explain_tf.load(tmp_path / name)
    config = tiny_explain().get_config()
    config["settings"]["format_version"] += 1
    with pytest.raises(InputError, match="newer release"):
        explain_tf.ExplAIn.from_config(config)


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize("wrap", [lambda *arrays: arrays, as_dataset], ids=["arrays", "tf.data"])
def test_other_scales_of_images_and_labels_are_refused(build, wrap, jit):
    model = build()
    model.compile(jit_compile=jit)
    before = model.get_weights()
    with pytest.raises(InputError, match="0 to 255"):
        model.predict(*wrap(IMAGES / 255), verbose=0)
    with pytest.raises(InputError, match="0 to 255"):
        model.fit(*wrap(IMAGES / 255, LABELS), verbose=0)
    for grades in (4 * LABELS, LABELS[:, 0]):
        model.compile(jit_compile=jit)
        with pytest.raises(InputError, match="Labels are 0 or 1"):
            model.fit(*wrap(IMAGES, grades), verbose=0)
    assert all(map(np.array_equal, before, model.get_weights(), strict=True))


@pytest.mark.parametrize("jit", [False, True])
def test_an_unknown_label_adds_nothing_to_the_loss_or_a_metric(build, jit):
    model = build()
    model.compile(metrics=[keras.metrics.AUC(name="auc")], jit_compile=jit)
    half = np.where(np.arange(8)[:, None] < 4, LABELS, -1)
    ours, known = (
        model.evaluate(IMAGES[:n], half[:n], verbose=0, return_dict=True) for n in (8, 4)
    )
    name = "primary_loss" if "primary_loss" in ours else "loss"
    assert (2 * ours[name], ours["auc"]) == pytest.approx((known[name], known["auc"]), rel=1e-4)

    last = getattr(model, "rule", None) or model.head.layers[-1]
    before = last.bias.numpy()
    model.train_on_batch(IMAGES, np.stack([LABELS[:, 0], -np.ones(8)], 1))
    assert (last.bias.numpy() != before).tolist() == [True, False]


@pytest.mark.parametrize(
    "frozen", [lambda m: m, *(lambda m, n=n: list(m.parts.values())[n] for n in (0, -1))]
)
def test_what_is_frozen_stays_so_in_the_file(build, frozen, tmp_path):
    model = build()
    frozen(model).trainable = False
    model.save(tmp_path / "m.keras")
    loaded = keras.saving.load_model(tmp_path / "m.keras")
    assert not frozen(loaded).trainable
    assert [w.trainable for w in loaded.weights] == [w.trainable for w in model.weights]


def test_a_format_that_would_not_load_is_not_written(build, tmp_path):
    with pytest.raises(InputError, match=r"\.keras"):
        build().save(tmp_path / "m.h5")
    assert not list(tmp_path.iterdir())


def test_eager_steps_work(build):
    model = build()
    model.compile(run_eagerly=True)
    assert np.isfinite(model.train_on_batch(IMAGES, LABELS, return_dict=True)["loss"])
