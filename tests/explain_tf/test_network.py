from urllib.error import URLError

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
from keras.src.legacy.saving import legacy_h5_format
from skimage.data import chelsea
from sklearn.metrics import average_precision_score, roc_auc_score

from explain_tf import RECIPES, ExplAIn, InputError, recipes
from explain_tf.colours import isomap_colours, told_apart
from explain_tf.network import library_fpn
from eyewes_tf import EyeWeS
from fundus_tf.backbones import imagenet, libraries
from fundus_tf.backbones.networks import layers_of
from tests.pictures import planted


def test_the_network_computes_what_the_librarys_fpn_does():
    library, ours = (
        library_fpn("efficientnetb1", 3, 64, 16),
        ExplAIn("efficientnetb1", 3, 2, 64, weights=None, pyramid_filters=16),
    )
    for layer in layers_of(ours.encoder) + layers_of(ours.decoder):
        if layer.weights and not isinstance(layer, keras.Model):
            layer.set_weights(library.get_layer(layer.name).get_weights())
    images = planted(2, 64)[0]
    scaled = images * imagenet.TORCH_SCALING["scale"] + imagenet.TORCH_SCALING["offset"]
    expected = np.array(library(scaled))
    assert expected.std() > 1e-3
    np.testing.assert_allclose(ours.scores(images), expected, atol=1e-6)


def test_imagenet_weights_recognise_a_cat():
    cat = keras.ops.image.resize(chelsea()[None, :, 75:375].astype("f"), (224, 224))
    features = np.mean(ExplAIn(image_size=224).encoder(cat)[-1], axis=(0, 1, 2))
    tensors = imagenet.download("tf_efficientnet_b0.ns_jft_in1k")
    assert np.argmax(tensors["classifier.weight"] @ features + tensors["classifier.bias"]) == 285


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"image_size": 500}, "nearest to 500 is 512"),
        ({"backbone": "resnet"}, "efficientnetb7"),
        ({"pixel_labels": 1}, "at least 2"),
    ],
)
def test_bad_arguments_say_what_would_work(options, message):
    with pytest.raises(InputError, match=message):
        ExplAIn(weights=None, **options)


def test_maps_find_planted_objects_from_image_labels_alone():
    images, labels, _ = planted(256, 64)
    model = ExplAIn(**recipes.FAST.model | {"image_size": 64, "image_labels": 2, "pixel_labels": 4})
    for stage, epochs in ((recipes.CLASSIFIER, 2), (recipes.OCCLUSION, 7)):
        stage.apply(model)
        model.compile(stage.optimizer(model, 32 * epochs, 1.0))
        model.fit(images, labels, batch_size=8, epochs=epochs, verbose=0)
    images, labels, masks = planted(48, 64, seed=1)
    evidence = model.evidence(model.scores(images))
    assert roc_auc_score(labels, evidence.probabilities) > 0.85
    foreground = 1 - np.array(evidence.maps)[..., 0]
    assert average_precision_score(masks.any(-1).ravel(), foreground.ravel()) > 0.6  # chance: 0.01


def test_every_map_gets_a_colour_of_its_own():
    colours = isomap_colours(np.random.default_rng(0).dirichlet([0.3] * 4, 200))
    distances = np.linalg.norm(colours[:, None] - colours, axis=-1)[np.triu_indices(4, 1)]
    assert distances.min() > 0.2


@pytest.mark.filterwarnings("error")
def test_a_pixel_that_mixes_all_maps_leaves_the_embedding_whole():
    assert np.isfinite(isomap_colours(np.full((3, 7), 1 / 7))).all()


def test_only_crowded_hues_are_spread():
    apart = np.array([[1.0, 0], [0, 2], [-1, -1]])
    assert told_apart(apart) is apart
    crowded = np.array([[0.0, -1], [1, 0.2], [1, 0], [1, 0.1]])
    np.testing.assert_allclose(told_apart(crowded), [[-1, 0], [0, -1], [0, 1], [1, 0]], atol=1e-9)


def test_the_paper_recipe_starts_from_the_librarys_autoaugment_weights(tmp_path, monkeypatch):
    options = RECIPES["paper"].model | {"backbone": "efficientnetb0", "image_size": 32}
    modules = {name: getattr(tf.keras, name) for name in ("backend", "layers", "models", "utils")}
    library = libraries.segmentation_models().Backbones.get_backbone(
        "efficientnetb0", input_shape=(32, 32, 3), weights=None, include_top=False, **modules
    )
    published, asked = str(tmp_path / "published.h5"), []
    with h5py.File(published, "w") as file:
        legacy_h5_format.save_weights_to_hdf5_group(file, library)
    monkeypatch.setattr(
        tf.keras.utils, "get_file", lambda name, *_, **__: asked.append(name) or published
    )
    ours = ExplAIn(**options).encoder.get_layer("efficientnetb0")
    assert "autoaugment" in asked[0]
    for name in ("stem_conv", "block4a_dwconv", "top_conv"):
        np.testing.assert_array_equal(
            *(n.get_layer(name).get_weights()[0] for n in (ours, library))
        )


@pytest.mark.parametrize("model_class", [ExplAIn, EyeWeS])
def test_a_failed_download_of_the_papers_weights_names_the_way_out(
    model_class, tmp_path, monkeypatch
):
    def unreachable(*_):
        raise URLError("no route")

    monkeypatch.setattr("keras.src.backend.config._KERAS_DIR", str(tmp_path))
    monkeypatch.setattr("keras.src.utils.file_utils.urlretrieve", unreachable)
    with pytest.raises(InputError, match=r"no route.*weights=imagenet"):
        model_class(image_size=96, weights="original")
