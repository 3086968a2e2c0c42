"""Where the auxiliary head sees each label: the coarse maps that ExplAIn is compared with."""

import keras
from keras import KerasTensor as Tensor
from keras import ops

from fundus_tf.models.grad_cam import grad_cam


def class_activations(auxiliary_head: keras.Model, features: Tensor) -> Tensor:
    """The head as a 1×1 classifier with no bias, `[batch, rows, columns, N]`."""
    return ops.matmul(ops.cast(features, "float32"), auxiliary_head.layers[-1].kernel)


def classifier_grad_cam(encoder: keras.Model, head: keras.Model, images: Tensor) -> Tensor:
    """Grad-CAM of the encoder and its auxiliary head, `[batch, size, size]`."""

    def logits(features: Tensor) -> Tensor:
        return ops.mean(class_activations(head, features), axis=(1, 2))

    return grad_cam(encoder(images, training=False)[-1], logits, images.shape[1])
