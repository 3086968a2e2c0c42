"""A recipe is plain data: how to build a model, and the stages that train it."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import keras

from fundus_tf.training.augment import Augmentation
from fundus_tf.training.stage import Stage
from fundus_tf.utils.errors import InputError

# What `changed` takes beside the model's arguments.
OPTIONS = ("epochs", "batch_size", "micro_batch_size", "source_weights")


@dataclass(frozen=True)
class Recipe:
    """All that `train` does but for the data and the seed.

    Args:
        model: arguments of the model's constructor.
        stages: what to train, in order.
        augmentation: the random changes to each image.
        batch_size: over all devices.
        clip_norm: the greatest length of a gradient.
        validation_share: of the patients, where the data gives no validation set.
        calibrate: fit the probabilities to the validation eyes at the end.
        without_painting: the stages to run instead where lesions can't be painted.
        source_weights: by a source's name, how much its eyes count beside the usual 1.
        micro_batch_size: the most images that a device takes at once. A larger batch's gradient
            is added up from parts, and batch norm sees one part at a time.
        needs_gpu: whether to warn if there is none.
    """

    model: Mapping[str, Any]
    stages: tuple[Stage, ...]
    augmentation: Augmentation
    batch_size: int
    clip_norm: float | None = None
    validation_share: float = 0.1
    calibrate: bool = False
    without_painting: tuple[Stage, ...] = ()
    source_weights: Mapping[str, float] = field(default_factory=dict)
    # These suit a machine, and may change when a run resumes.
    micro_batch_size: int | None = field(default=None, compare=False)
    needs_gpu: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        counts = [self.batch_size, *(stage.epochs for stage in self.stages)]
        counts += [] if self.micro_batch_size is None else [self.micro_batch_size]
        if not all(isinstance(count, int) and count >= 1 for count in counts):
            raise InputError("Batch sizes and the number of epochs are whole numbers from 1.")
        if not isinstance(self.source_weights, Mapping) or not all(
            isinstance(weight, int | float) and weight > 0
            for weight in self.source_weights.values()
        ):
            raise InputError('source_weights gives sources a positive number: {"clinic": 2}.')

    def changed(self, epochs: int | None = None, **changes: Any) -> Self:
        """A copy with other `OPTIONS` or model arguments. `epochs` is for each stage."""
        own = {name: changes.pop(name) for name in OPTIONS if name in changes}
        own = {name: value for name, value in own.items() if value is not None}
        for name in ("stages", "without_painting") if epochs is not None else ():
            own[name] = tuple(replace(stage, epochs=epochs) for stage in getattr(self, name))
        return replace(self, model={**self.model, **changes}, **own)

    def parts(self, devices: int) -> int:
        """The fewest equal micro-batches that a batch can come in."""
        share, rest = divmod(self.batch_size, devices)
        if rest:
            raise InputError(f"The batch size must be a multiple of {devices}.")
        most = self.micro_batch_size or share
        return next(n for n in range(1, share + 1) if share % n == 0 and share // n <= most)

    def unpainted(self) -> Self:
        """The recipe for a model or data that painted lesions don't suit."""
        plain = tuple(
            replace(
                stage,
                painted=0,
                self_taught=False,
                losses=tuple(n for n in stage.losses if n != "painted"),
            )
            for stage in self.stages
        )
        return replace(self, stages=self.without_painting or plain)

    def describe(self) -> dict[str, Any]:
        """As JSON values. Users' own networks stand by their names."""

        def value(item: Any) -> Any:
            if dataclasses.is_dataclass(item):
                fields = (each.name for each in dataclasses.fields(item) if each.compare)
                return {name: value(getattr(item, name)) for name in fields}
            if isinstance(item, Mapping):
                return {key: value(part) for key, part in item.items()}
            if isinstance(item, tuple | list):
                return [value(part) for part in item]
            return item.name if isinstance(item, keras.Model) else item

        return value(self)
