"""A network with the same weights and results, in fewer passes over memory."""

from typing import Any

import keras
from keras import KerasTensor as Tensor
from keras import layers, ops


def streamlined(network: keras.Layer, learns: bool = True) -> keras.Layer:
    """Frozen batch norm is folded into its convolution, and frozen dropout is left out.

    If it is only to predict, every layer counts as frozen.
    """
    if not isinstance(network, keras.Model):
        return network
    if isinstance(network, keras.Sequential):
        network = keras.Model(network.inputs[0], network.outputs[0])
    convolved: dict[Tensor, tuple[keras.Layer, Tensor]] = {}

    def call(layer: Any, *inputs: Any, **options: Any) -> Any:
        if isinstance(layer, keras.Model):
            return streamlined(layer, learns)(*inputs, **options)
        is_frozen = not (learns and getattr(layer, "trainable", False))  # or a bare operation
        if isinstance(layer, layers.Dropout) and is_frozen:
            return inputs[0]
        if not learns and type(layer) is layers.UpSampling2D and layer.interpolation == "nearest":
            size = layer.compute_output_shape(inputs[0].shape)[1:3]
            return ops.image.resize(inputs[0], size, "nearest")  # the layer makes two slow passes
        if type(layer) in (layers.Conv2D, layers.DepthwiseConv2D):
            output = _Convolution(layer)(inputs[0])
            if layer.activation is keras.activations.linear:
                convolved[output] = layer, inputs[0]
            return output
        is_fixed = isinstance(layer, layers.BatchNormalization) and is_frozen
        if is_fixed and layer.axis in (-1, 3) and inputs[0] in convolved:
            convolution, source = convolved[inputs[0]]
            return _Convolution(convolution, layer)(source)
        return layer(*inputs, **options)

    return keras.models.clone_model(network, clone_function=lambda x: x, call_function=call)


class _Convolution(keras.Layer):
    """A 1×1 kernel runs as a matrix product, whose gradient is several times as fast on a CPU."""

    def __init__(self, convolution: keras.Layer, norm: keras.Layer | None = None) -> None:
        super().__init__(dtype="float32", autocast=False)
        self.convolution, self.norm, self.built = convolution, norm, True

    def call(self, x: Tensor) -> Tensor:
        layer, (kernel, bias) = self.convolution, self._weights()
        x, kernel = (ops.cast(value, layer.compute_dtype) for value in (x, kernel))
        shape = self.compute_output_shape(x.shape)[1:]
        if isinstance(layer, layers.DepthwiseConv2D):
            x = ops.depthwise_conv(
                x, kernel, layer.strides, layer.padding, None, layer.dilation_rate
            )
        elif (layer.kernel_size, layer.strides, layer.groups) == ((1, 1), (1, 1), 1):
            x = ops.matmul(ops.reshape(x, (-1, x.shape[-1])), ops.reshape(kernel, kernel.shape[2:]))
        else:
            x = layer.convolution_op(x, kernel)
        if bias is not None:
            x = ops.add(x, ops.cast(bias, x.dtype))
        return layer.activation(ops.reshape(x, (-1, *shape)))

    def _weights(self) -> tuple[Tensor, Tensor | None]:
        kernel, bias, norm = self.convolution.kernel, self.convolution.bias, self.norm
        if norm is None:
            return kernel, bias
        gain = ops.rsqrt(norm.moving_variance + norm.epsilon) * (norm.gamma if norm.scale else 1)
        bias = gain * ((0 if bias is None else bias) - norm.moving_mean)
        if isinstance(self.convolution, layers.DepthwiseConv2D):
            gain = ops.reshape(gain, kernel.shape[2:])
        return kernel * gain, bias + (norm.beta if norm.center else 0)

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return self.convolution.compute_output_shape(shape)
