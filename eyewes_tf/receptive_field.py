"""Which input pixels each layer's units see (§3.2), worked out from the graph."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import layers

from fundus_tf.backbones.keras_internals import nodes_of

_WINDOWS = (layers.Conv2D, layers.DepthwiseConv2D, layers.SeparableConv2D)
_POOLS = (layers.MaxPooling2D, layers.AveragePooling2D)


@dataclass(frozen=True, eq=False)
class ReceptiveField:
    """The first patch spans pixels `first` to `last`. Each value is a (row, column) pair."""

    first: np.ndarray
    last: np.ndarray
    stride: np.ndarray
    global_from: str | None = None  # the layer through which every unit also sees the whole image

    @property
    def size(self) -> np.ndarray:
        """Its sides in pixels."""
        return self.last - self.first + 1

    def centres(self, axis: int, count: int) -> np.ndarray:
        """Pixel indices of the patches' centres. Unpadded layers move them inwards."""
        return (self.first + self.last)[axis] / 2 + self.stride[axis] * np.arange(count)


PIXEL = ReceptiveField(np.zeros(2), np.zeros(2), np.ones(2))


def receptive_fields(
    model: keras.Model, start: ReceptiveField = PIXEL
) -> Iterator[tuple[Any, ReceptiveField]]:
    """Every node of `model` with the field of its output."""
    fields = {id(model.inputs[0]): start}
    for node in nodes_of(model):
        if node.input_tensors:
            field = _after(node, _merged(node.input_tensors, fields))
            fields |= {id(tensor): field for tensor in node.outputs}
            yield node, field


def output_field(model: keras.Model, start: ReceptiveField = PIXEL) -> ReceptiveField:
    """The field of a model's last layer."""
    return [field for _, field in receptive_fields(model, start)][-1]


def _merged(tensors: Sequence[Any], fields: dict[int, ReceptiveField]) -> ReceptiveField:
    """Branches together see what any of them sees; a pooled branch adds only that it is global."""
    incoming = [fields[id(tensor)] for tensor in tensors]
    local = [fields[id(tensor)] for tensor in tensors if _grid(tensor) != (1, 1)] or incoming
    return ReceptiveField(
        np.min([field.first for field in local], axis=0),
        np.max([field.last for field in local], axis=0),
        local[0].stride,
        next((field.global_from for field in incoming if field.global_from), None),
    )


def _after(node: Any, field: ReceptiveField) -> ReceptiveField:
    layer = node.operation
    before, after = np.array(max(map(_grid, node.input_tensors))), np.array(_grid(node.outputs[0]))
    if isinstance(layer, keras.Model):
        return output_field(layer, field)
    if isinstance(layer, _WINDOWS):
        reach = (np.array(layer.kernel_size) - 1) * layer.dilation_rate
    elif isinstance(layer, _POOLS):
        reach = np.array(layer.pool_size) - 1
    elif isinstance(layer, layers.ZeroPadding2D):
        return _slid(field, 0, np.array(layer.padding)[:, 0], 1)
    elif isinstance(layer, layers.Cropping2D):
        return _slid(field, 0, -np.array(layer.cropping)[:, 0], 1)
    elif (before == after).all() and not isinstance(layer, layers.GroupNormalization):
        return field
    else:  # pooling over the image, or a change of grid that we can't follow
        return dataclasses.replace(
            field, stride=field.stride * before / after, global_from=field.global_from or layer.name
        )
    excess = (after - 1) * layer.strides + reach + 1 - before
    return _slid(field, reach, np.maximum(excess, 0) // 2, np.array(layer.strides))


def _slid(field: ReceptiveField, reach: Any, padding: Any, strides: Any) -> ReceptiveField:
    return ReceptiveField(
        field.first - padding * field.stride,
        field.last + (reach - padding) * field.stride,
        field.stride * strides,
        field.global_from,
    )


def _grid(tensor: Any) -> tuple[int, int]:
    return tuple(tensor.shape[1:3]) if len(tensor.shape) == 4 else (1, 1)
