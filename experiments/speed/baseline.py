"""What a competent user writes from the papers, with the papers' libraries."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

_BATCH = 4
Work = Callable[[], int]


def prepare(path: Path, size: int = 448) -> np.ndarray:
    image = cv2.imread(str(path))
    x, y, width, height = cv2.boundingRect(cv2.compare(image[..., 2].copy(), 20, cv2.CMP_GT))
    image = cv2.resize(
        image[y : y + height, x : x + width], (size, size), interpolation=cv2.INTER_AREA
    )
    graham = cv2.addWeighted(image, 4, cv2.GaussianBlur(image, (0, 0), size / 60), -4, 128)
    return cv2.cvtColor(graham, cv2.COLOR_BGR2RGB).astype(np.float32)


def random_images(count: int, size: int) -> np.ndarray:
    return np.random.default_rng(0).integers(64, 192, (count, size, size, 3), np.uint8)


def folder(paths: Sequence[Path]) -> Work:
    grade = _fpn("efficientnetb0")
    return _in_batches(grade, paths)


def folder_in_pytorch(paths: Sequence[Path]) -> Work:
    import segmentation_models_pytorch
    import torch

    network = segmentation_models_pytorch.FPN(
        "efficientnet-b0", encoder_weights=None, classes=6
    ).eval()

    @torch.inference_mode()
    def grade(images: np.ndarray) -> np.ndarray:
        maps = network(torch.from_numpy(images).permute(0, 3, 1, 2) / 255).softmax(1)
        return maps.amax((2, 3)).numpy()

    return _in_batches(grade, paths)


def explain_network(backbone: str, weights: Path) -> Work:
    grade, images = _fpn(backbone, weights), random_images(_BATCH, 448).astype(np.float32)
    return lambda: len(grade(images))


def eyewes_network(backbone: str, cut: str, weights: Path) -> Work:
    import keras
    import tensorflow as tf

    full = getattr(keras.applications, backbone)(
        include_top=False, weights=None, input_shape=(512, 512, 3)
    )
    x = keras.layers.BatchNormalization()(keras.layers.Conv2D(1024, 1)(full.get_layer(cut).output))
    x = keras.layers.Conv2D(1, 1, activation="sigmoid")(keras.layers.LeakyReLU(0.02)(x))
    network = keras.Model(full.input, keras.layers.GlobalMaxPooling2D()(x))
    network.set_weights(list(np.load(weights).values()))
    grade, images = (
        tf.function(lambda x: network(x / 127.5 - 1)),
        random_images(_BATCH, 512).astype(np.float32),
    )
    return lambda: sum(len(grade(images).numpy()) for _ in range(3))


def training_step(batch: int) -> Work:
    """Eq. 10 on the library's FPN, with B0."""
    import keras
    import tensorflow as tf

    from explain_tf.network import library_fpn

    fpn = library_fpn("efficientnetb0", 6, 448, 256)
    top = keras.layers.GlobalAveragePooling2D()(fpn.get_layer("top_activation").output)
    auxiliary = keras.layers.Dense(4, activation="sigmoid")(top)
    both, classifier = (
        keras.Model(fpn.input, [fpn.output, auxiliary]),
        keras.Model(fpn.input, auxiliary),
    )
    w, b, optimizer = (
        keras.Variable(np.ones((5, 4), "f")),
        keras.Variable(np.zeros(4, "f")),
        keras.optimizers.Adam(),
    )
    weights, entropy = [*both.trainable_weights, w, b], keras.losses.BinaryCrossentropy()

    @tf.function
    def step(images: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            logits, auxiliary = both(images, training=True)
            maps = tf.nn.softmax(logits)
            primary = tf.sigmoid(tf.reduce_max(maps, [1, 2])[:, 1:] @ tf.square(w) + b)
            occlusion = tf.reduce_mean(classifier(images * maps[..., :1], training=False) ** 2)
            others = entropy(labels, auxiliary) + occlusion + tf.reduce_mean(1 - maps[..., 0])
            loss = entropy(labels, primary) + 0.1 * others
        optimizer.apply(tape.gradient(loss, weights), weights)
        return loss

    images, labels = random_images(batch, 448).astype(np.float32) / 64 - 2, np.ones((batch, 4), "f")
    return lambda: batch * step(images, labels).numpy().size


def _fpn(backbone: str, weights: Path | None = None) -> Callable[[np.ndarray], np.ndarray]:
    import tensorflow as tf

    from explain_tf.network import library_fpn

    network = library_fpn(backbone, 6, 448, 256)
    if weights:
        stored = np.load(weights)
        for layer in network.layers:
            layer.set_weights([stored[f"{layer.name}/{n}"] for n in range(len(layer.weights))])
    peaks = tf.function(lambda x: tf.reduce_max(tf.nn.softmax(network(x / 58 - 2)), [1, 2]))
    return lambda images: peaks(images).numpy()


def _in_batches(grade: Callable[[np.ndarray], np.ndarray], paths: Sequence[Path]) -> Work:
    batches = [paths[start : start + _BATCH] for start in range(0, len(paths), _BATCH)]
    return lambda: sum(len(grade(np.stack([prepare(path) for path in batch]))) for batch in batches)
