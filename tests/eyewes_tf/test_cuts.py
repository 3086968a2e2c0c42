import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from skimage.data import chelsea

from eyewes_tf import EyeWeS, InputError
from eyewes_tf.applications import application, scale_input
from eyewes_tf.search import cuts_table, search_cuts
from eyewes_tf.timm_weights import SOURCES
from fundus_tf.backbones import imagenet
from tests.pictures import tiny_backbone


@pytest.mark.parametrize(
    ("backbone", "cut", "parameters", "grid"),
    [
        ("vgg16", None, 3_446_081, 64),
        ("resnet50", "add 3", 498_049, 128),
        ("inception_v3", "mixed 2", 1_294_113, 61),
        ("vgg16", "full", 15_245_121, 1),
        ("resnet50", "full", 25_691_009, 1),
    ],
)
def test_parameter_counts_of_table_3(backbone, cut, parameters, grid):
    model = EyeWeS(backbone, cut, weights=None)
    assert model.count_params() == parameters
    assert model.head.output_shape == (None, grid, grid, 1)


@pytest.mark.parametrize(
    ("backbone", "cut"),
    [("vgg16", None), ("resnet50", None), ("inception_v3", None), ("mobilenet_v2", "block_4_add")],
)
def test_receptive_fields_match_the_gradients(backbone, cut):
    model = EyeWeS(backbone, cut, 192, weights=None)
    images = tf.Variable(
        np.random.default_rng(0).uniform(0, 255, (6, 192, 192, 3)), dtype="float32"
    )
    row, column = model.head.output_shape[1] // 2, model.head.output_shape[2] // 2 - 1
    with tf.GradientTape() as tape:
        patch = model.scores(images)[:, row, column]
    seen = np.argwhere(np.abs(tape.gradient(patch, images)).sum((0, 3)) > 0)
    shift = model.field.stride * (row, column)
    np.testing.assert_array_equal(seen.min(0), model.field.first + shift)
    np.testing.assert_array_equal(seen.max(0), model.field.last + shift)


@pytest.mark.parametrize("name", ["InceptionV3", "ResNet50", "VGG16"])
def test_imagenet_weights_recognise_a_cat(name):
    size = 299 if name == "InceptionV3" else 224
    network, scaling = application(name, size, "imagenet")
    cat = keras.ops.image.resize(chelsea()[None, :, 75:375].astype("f"), (size, size))
    x, tensors = (
        np.array(network(scale_input(cat, **scaling))[0]),
        imagenet.download(SOURCES[name].repository),
    )
    if name == "VGG16":
        x = x.transpose(2, 0, 1).ravel()
        for layer in ("pre_logits.fc1", "pre_logits.fc2"):
            x = np.maximum(
                tensors[f"{layer}.weight"].reshape(4096, -1) @ x + tensors[f"{layer}.bias"], 0
            )
    last, x = ("head.fc", x) if name == "VGG16" else ("fc", x.mean((0, 1)))
    assert np.argmax(tensors[f"{last}.weight"] @ x + tensors[f"{last}.bias"]) in range(281, 286)


@pytest.mark.parametrize("name", ["vgg16", "mobilenet", "efficientnet"])
def test_the_model_scales_its_input_as_the_application_expects(name):
    _, scaling = application(name.replace("efficientnet", "efficientnetb0"), 128, None)
    pixels = np.random.default_rng(0).uniform(0, 255, (1, 2, 2, 3)).astype("f")
    expected = getattr(keras.applications, name).preprocess_input(pixels.copy())
    np.testing.assert_allclose(scale_input(pixels, **scaling), expected, atol=1e-3)


def test_patch_size_picks_the_nearest_field():
    assert EyeWeS("vgg16", patch_size=42, weights=None).field.size.tolist() == [40, 40]


def test_a_wrong_name_lists_the_valid_cuts():
    with pytest.raises(InputError, match="Valid cuts: block1_conv1, block1_conv2, block1_pool"):
        EyeWeS("vgg16", "block9", weights=None)


def test_a_users_model_keeps_its_weights_at_another_size():
    backbone = tiny_backbone(32)
    model = EyeWeS(backbone, "first", 48)
    assert model.input_shape == (None, 48, 48, 3)
    np.testing.assert_array_equal(model.get_weights()[0], backbone.get_weights()[0])


def test_the_table_says_where_the_field_turns_global():
    table = cuts_table("efficientnetb0", 64).set_index("cut")
    assert table.loc["block1a_activation", ["field", "note"]].tolist() == ["7×7", ""]
    assert table.loc["block1a_se_excite", "note"] == "global through block1a_se_squeeze"
    assert "block2b_dwconv" not in table.index  # within a residual branch


def test_the_search_ranks_every_block(clinic, tmp_path):
    ranking = search_cuts(
        clinic, tmp_path, recipe="paper", epochs=1, backbone=tiny_backbone(), image_size=32
    )
    assert len(ranking) == 2
    assert ranking["validation_auc"].is_monotonic_decreasing
    assert pd.read_csv(tmp_path / "search.csv")["cut"].tolist() == ranking["cut"].tolist()
