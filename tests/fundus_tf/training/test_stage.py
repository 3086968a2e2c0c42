import re
from dataclasses import replace

import keras
import numpy as np
import pytest
from keras import layers
from sklearn.metrics import roc_auc_score

import explain_tf
import eyewes_tf
from explain_tf.recipes import CLASSIFIER, JOINT
from eyewes_tf.recipes import SOFT_POOLING
from fundus_tf.backbones.networks import layers_of
from fundus_tf.backbones.streamline import streamlined
from fundus_tf.training.painting import Lesion
from fundus_tf.utils.errors import InputError
from tests.pictures import planted, tiny_eyewes, tiny_networks, tiny_typed


def with_every_kind_of_layer():
    images = keras.Input((32, 32, 3))
    x = layers.Conv2D(8, 3, padding="same", name="stem_conv")(layers.Rescaling(1 / 64, -2)(images))
    x = layers.BatchNormalization(name="block1a_bn")(x)
    x = layers.DepthwiseConv2D(3, padding="same", depth_multiplier=2, use_bias=False)(x)
    x = layers.Dropout(0.3)(layers.BatchNormalization(scale=False)(x))
    fine = layers.BatchNormalization(center=False)(layers.Conv2D(8, 1)(x))
    return keras.Model(images, [fine, layers.Conv2D(8, 3, 2, activation="tanh", name="top")(fine)])


def build(package):
    encoder = with_every_kind_of_layer()
    if package is eyewes_tf:
        return eyewes_tf.EyeWeS(keras.Model(encoder.input, encoder.outputs[1]), "top")
    networks = (encoder, tiny_networks(maps=6)[1])
    return explain_tf.ExplAIn(networks=networks, typed_maps=True, ordered_rules=True)


def batch(model, count=8, seed=0):
    """Every other image is painted."""
    images, labels, masks = planted(count, seed=seed)
    lesions = np.where(masks[..., 1], Lesion.HARD_EXUDATE, masks[..., 0]).astype("int8")
    labels = np.repeat(labels[:, :1], len(model.settings.labels), 1)
    lesions[::2], labels[1::2] = -1, -1
    return images, {"labels": labels, "lesions": lesions}


def should_move(stage, part, layer):
    kinds = {
        "batch norm": isinstance(layer, layers.BatchNormalization),
        "depthwise": isinstance(layer, layers.DepthwiseConv2D),
        "first blocks": re.match("stem|block1", layer.name),
    }
    return part in stage.trains and not any(map(kinds.get, stage.frozen.get(part, ())))


@pytest.mark.parametrize("package", [explain_tf, eyewes_tf])
def test_in_every_stage_of_every_recipe_exactly_the_named_weights_move(package):
    """One model goes through them all, so a stage that left something frozen would show."""
    model, recipes = build(package), package.RECIPES.values()
    stages = [stage for r in recipes for stage in (*r.stages, *r.unpainted().stages)]
    for stage in {repr((s.trains, s.losses, s.frozen)): s for s in stages}.values():
        stage.apply(model)
        model.compile(stage.optimizer(model, 2))
        owners = [
            (name, layer, layer.get_weights())
            for name, part in model.parts.items()
            for layer in layers_of(part)
            if layer.weights and not isinstance(layer, keras.Model)
        ]
        model.train_on_batch(*batch(model))
        for part, layer, before in owners:
            moved = not all(map(np.array_equal, before, layer.get_weights(), strict=True))
            assert moved == should_move(stage, part, layer), (stage.name, part, layer.name)


def test_a_streamlined_network_gives_the_same_values():
    network, images = with_every_kind_of_layer(), planted(2)[0]
    random = np.random.default_rng(0)
    network.set_weights([random.uniform(0.1, 0.4, w.shape) for w in network.get_weights()])
    network.trainable = False
    quick = streamlined(network)
    assert not any(isinstance(layer, layers.BatchNormalization) for layer in quick.layers)
    for ours, expected in zip(quick(images, training=True), network(images), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=1e-4)


def test_rate_factors_reach_parts_and_layers():
    model = build(explain_tf)
    stage = replace(CLASSIFIER, cosine=False, rate_factors={"encoder": 0.1, "top": 3})
    stage.apply(model)
    model.compile(stage.optimizer(model, 1))
    watched = [model.encoder.layers[-3], model.encoder.layers[-1], model.auxiliary_head.layers[-1]]
    before = [layer.kernel.numpy() for layer in watched]
    model.train_on_batch(*batch(model))
    steps = [np.abs(layer.kernel - old).max() for layer, old in zip(watched, before, strict=True)]
    assert np.divide(steps, stage.learning_rate) == pytest.approx([0.1, 3, 1], rel=0.1)


@pytest.mark.parametrize(
    ("change", "message"), [({"trains": ("head",)}, "No part"), ({"losses": ("dice",)}, "no loss")]
)
def test_a_wrong_name_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        replace(JOINT, **change).apply(tiny_typed())


@pytest.mark.parametrize(("build", "stage"), [(tiny_typed, JOINT), (tiny_eyewes, SOFT_POOLING)])
def test_painted_lesions_teach_the_maps(build, stage):
    model = build()
    model.attention_sigma = 2
    replace(stage, losses=("painted",), frozen={}).apply(model)
    model.compile(keras.optimizers.Adam(2e-2))
    model.fit(*batch(model, 960, seed=1), batch_size=16, verbose=0)
    images, _, masks = planted(16)
    foreground = 1 - np.array(model.lesion_maps(images))[..., 0]
    assert roc_auc_score(masks.any(-1).ravel(), foreground.ravel()) > 0.95
