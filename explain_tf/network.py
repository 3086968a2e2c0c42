"""The encoder-decoder s = d ∘ e (§3.2): segmentation-models' FPN on an EfficientNet."""

import keras

from explain_tf.layers import BACKGROUND
from explain_tf.pyramid import PyramidConv, UpsampledConv
from fundus_tf.backbones import imagenet, libraries
from fundus_tf.backbones.networks import shorten_batch_norm_memory
from fundus_tf.utils.errors import InputError

BACKBONES = tuple(f"efficientnetb{n}" for n in range(8))
_STRIDE = 32
_FEATURES = (*(f"block{n}a_expand_activation" for n in (2, 3, 4, 6)), "top_activation")
_BACKGROUND_BIAS = 4.0  # maps start nearly empty, as they should end


def library_fpn(
    backbone: str, pixel_labels: int, size: int, filters: int, weights: str | None = None
) -> keras.Model:
    """The network just as the library builds it. It returns logits."""
    return libraries.segmentation_models().FPN(
        backbone,
        input_shape=(size, size, 3),
        classes=pixel_labels,
        activation="linear",
        encoder_weights=weights,
        pyramid_block_filters=filters,
    )


def encoder_and_decoder(
    backbone: str, pixel_labels: int, size: int, filters: int, weights: str | None
) -> tuple[keras.Model, keras.Model]:
    """e, from images to five feature maps with the top one last; and d, from those to logits."""
    _check(backbone, pixel_labels, size, weights)
    original = weights == "original"
    with imagenet.library_download():
        own = "imagenet" if original else None
        library = library_fpn(backbone, pixel_labels, size, filters, own)
    fpn = libraries.with_stock_layers(library)
    if original:
        fpn.set_weights(library.get_weights())
    features = [fpn.get_layer(name).output for name in _FEATURES]
    efficientnet = keras.Model(fpn.inputs[0], features, name=backbone)
    if weights == "imagenet":
        imagenet.load_efficientnet(
            efficientnet, imagenet.download(imagenet.efficientnet_repository(backbone))
        )
    shorten_batch_norm_memory(fpn)
    images = keras.Input((size, size, 3))
    scaled = keras.layers.Rescaling(**imagenet.TORCH_SCALING)(images)
    return keras.Model(images, efficientnet(scaled), name="encoder"), _decoder(fpn, features)


def _decoder(fpn: keras.Model, features: list[keras.KerasTensor]) -> keras.Model:
    levels = [fpn.get_layer(f"segm_stage{n}b_relu").output for n in (2, 3, 4, 5)]
    x = PyramidConv(fpn.get_layer("final_stage_conv").filters, name="final_stage_conv")(levels)
    x = fpn.get_layer("final_stage_relu")(fpn.get_layer("final_stage_bn")(x))
    # XLA has no bfloat16 gradient for a bilinear resize.
    head = UpsampledConv(fpn.get_layer("head_conv").filters, dtype="float32", name="head_conv")
    logits = head(x)
    head.bias.assign(_BACKGROUND_BIAS * keras.ops.one_hot(BACKGROUND, head.filters))
    return keras.Model(features, logits, name="decoder")


def _check(backbone: str, pixel_labels: int, size: int, weights: str | None) -> None:
    if backbone not in BACKBONES:
        raise InputError(f"No backbone {backbone!r}. Use {', '.join(BACKBONES)}.")
    if pixel_labels < 2:
        raise InputError("pixel_labels counts the background too, so it is at least 2.")
    if size < _STRIDE or size % _STRIDE:
        nearest = max(round(size / _STRIDE), 1) * _STRIDE
        raise InputError(
            f"image_size must be a multiple of {_STRIDE}. The nearest to {size} is {nearest}."
        )
    if weights not in ("imagenet", "original", None):
        raise InputError(f'weights is "imagenet", "original" or None, not {weights!r}.')
