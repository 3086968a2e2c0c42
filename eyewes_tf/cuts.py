"""Where a network can be cut (§3.4)."""

import re
from collections import Counter
from dataclasses import dataclass

import keras

from eyewes_tf.receptive_field import ReceptiveField, receptive_fields
from fundus_tf.backbones.keras_internals import nodes_of
from fundus_tf.utils.errors import InputError

FULL = "full"  # no cut: the standard network that §4.2 compares with
DEFAULT_CUTS = {
    "vgg16": "block4_conv1",  # these three are the paper's
    "resnet50": "conv2_block3_add",
    "inception_v3": "mixed2",
    "efficientnetb0": "block5c_add",
}


@dataclass(frozen=True)
class Cut:
    """A layer after which a network can end."""

    name: str
    field: ReceptiveField
    output: keras.KerasTensor
    parameters: int  # of the layers that are kept


def list_cuts(network: keras.Model) -> list[Cut]:
    """The feature maps that everything later depends on alone, so that no branch is lost."""
    waiting = Counter(id(tensor) for node in nodes_of(network) for tensor in node.input_tensors)
    alive, weights, cuts = {id(network.inputs[0])}, {}, []
    for node, field in receptive_fields(network):
        waiting.subtract(map(id, node.input_tensors))
        alive = {tensor for tensor in alive if waiting[tensor]} | set(map(id, node.outputs))
        if isinstance(node.operation, keras.Layer):
            weights[id(node.operation)] = node.operation.count_params()
            if len(alive) == 1 and len(node.outputs[0].shape) == 4 and any(weights.values()):
                cuts.append(Cut(node.operation.name, field, node.outputs[0], sum(weights.values())))
    return cuts


def block_cuts(network: keras.Model) -> list[Cut]:
    """One cut for each receptive field, the deepest: the blocks that §4.1 searches over."""
    return list({tuple(cut.field.size): cut for cut in list_cuts(network)}.values())


def cut_network(network: keras.Model, cut: str | None, patch_size: int | None) -> keras.Model:
    """`network` up to the named layer, or the one whose field is nearest to `patch_size`."""
    if cut and patch_size:
        raise InputError("Give cut or patch_size, not both.")
    cuts = list_cuts(network)
    if patch_size:
        blocks = block_cuts(network)
        local = [cut for cut in blocks if not cut.field.global_from] or blocks
        cut = min(local, key=lambda cut: abs(cut.field.size.max() - patch_size)).name
    cut = cuts[-1].name if cut == FULL else cut or DEFAULT_CUTS.get(network.name)
    outputs = {
        node.operation.name: node.outputs[0]
        for node, _ in receptive_fields(network)
        if len(node.outputs[0].shape) == 4
    }
    name = cut if cut in outputs else _current_name(network, cut or "")
    if name not in outputs:
        problem = f"has no feature map called {cut!r}" if cut else "needs a cut or a patch_size"
        valid = ", ".join(cut.name for cut in cuts)
        raise InputError(f"{network.name} {problem}. Valid cuts: {valid}.")
    return keras.Model(network.inputs[0], outputs[name], name=f"{network.name}_to_{name}")


def _current_name(network: keras.Model, paper_name: str) -> str:
    """The paper writes "mixed 2", and "add 3" for what Keras now calls conv2_block3_add."""
    additions = [layer.name for layer in network.layers if isinstance(layer, keras.layers.Add)]
    numbered = re.fullmatch(r"add[ _](\d+)", paper_name)
    if numbered and network.name == "resnet50" and 0 < int(numbered[1]) <= len(additions):
        return additions[int(numbered[1]) - 1]
    return re.sub(r"^mixed[ _]", "mixed", paper_name)
