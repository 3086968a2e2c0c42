"""Fitting the quality network, from ImageNet weights to the file that ships."""

from collections import deque
from collections.abc import Callable, Iterator

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from experiments.quality.lessons import Lesson
from fundus_tf.backbones.imagenet import Tensors, download
from fundus_tf.images.quality import REASONS, STRIDES, network
from fundus_tf.labels.labels import UNKNOWN
from fundus_tf.utils.parallel import prefetched
from fundus_tf.utils.progress import say, track

BATCH, _ECHO = 16, 30
_IMAGENET = "tf_mobilenetv3_small_minimal_100.in1k"
_RATE, _EPSILON = 5e-4, 1e-3  # Adam's, and that of the pretrained batch norm
_LOGITS = 10  # from no damage to the most
_RATING_WEIGHT = 4
_REFUSED = 0.03  # of the gradable validation photographs, in the group where that is most


class Learner:
    """The network's weights as variables. Batch norm keeps ImageNet's statistics."""

    def __init__(self, tensors: Tensors | None = None) -> None:
        self.layers: dict[str, tuple] = {}
        tensors = tensors or download(_IMAGENET)
        for name, convolution, norm in _pretrained_names(tensors):
            is_depthwise = name.endswith("depthwise")
            kernel = tensors[f"{convolution}.weight"].transpose(2, 3, 1, 0)
            scale, shift, mean, variance = (
                tensors[f"{norm}.{part}"]
                for part in ("weight", "bias", "running_mean", "running_var")
            )
            self.layers[name] = (
                # Depthwise gradients are slow on a CPU.
                tf.constant(kernel) if is_depthwise else tf.Variable(kernel),
                tf.constant(scale) if is_depthwise else tf.Variable(scale),
                tf.Variable(shift),
                mean,
                (variance + _EPSILON) ** -0.5,
            )
        outputs = 2 + len(REASONS)
        self.head = tf.Variable(tf.zeros([len(mean), outputs])), tf.Variable(tf.zeros(outputs))
        parts = tf.nest.flatten([self.layers, self.head])
        self.variables = [part for part in parts if isinstance(part, tf.Variable)]

    def weights(self) -> dict[str, tf.Tensor]:
        """As `network` takes them."""
        folded = {"head.kernel": self.head[0], "head.bias": self.head[1]}
        for name, (kernel, scale, shift, mean, precision) in self.layers.items():
            kernel = kernel * (gain := scale * precision)
            if name.endswith("depthwise"):
                kernel = tf.transpose(kernel, [0, 1, 3, 2])
            elif name != "stem":
                kernel = tf.squeeze(kernel, [0, 1])
            folded |= {f"{name}.kernel": kernel, f"{name}.bias": shift - gain * mean}
        return folded

    def fit(self, lesson: Callable[[int], Lesson], steps: int) -> None:
        """A batch takes longer to make than to learn, so each comes again later, upside down."""
        rate = keras.optimizers.schedules.CosineDecay(
            0.0, 2 * steps - steps // 10, warmup_target=_RATE, warmup_steps=steps // 10
        )
        optimizer = keras.optimizers.Adam(rate, global_clipnorm=1.0)

        @tf.function(autograph=False)
        def step(batch: Lesson) -> tf.Tensor:
            with tf.GradientTape() as tape:
                value = loss(network(self.weights(), batch.view), batch)
            optimizer.apply(tape.gradient(value, self.variables), self.variables)
            return value

        def batch(number: int) -> Lesson:
            lessons = map(lesson, range(number * BATCH, (number + 1) * BATCH))
            return Lesson._make(np.array(part, np.float32) for part in zip(*lessons, strict=True))

        values, earlier = [], deque[Lesson](maxlen=_ECHO)
        for lessons in track(prefetched(batch, range(steps)), "Training", steps):
            values.append(float(step(lessons)))
            earlier.append(lessons)
            step(earlier[0]._replace(view=earlier[0].view[:, ::-1, ::-1]))
            if len(values) % 250 == 0:
                say(f"step {len(values)}: loss {np.mean(values[-250:]):.3f}")


def loss(logits: tf.Tensor, batch: Lesson) -> tf.Tensor:
    """The absolute error of the damage, and the cross-entropies of the rating and the reason."""
    excess = _LOGITS * (0.5 - batch.damage) - logits[:, 0]  # of the damage that the network finds
    error = tf.where((batch.damage == 1) & (excess > 0), 0.0, tf.sqrt(excess**2 + 1) - 1)
    rating = _RATING_WEIGHT * tf.nn.sigmoid_cross_entropy_with_logits(batch.rating, logits[:, 1])
    reason = tf.nn.sparse_softmax_cross_entropy_with_logits(
        tf.cast(batch.reason, tf.int32), logits[:, 2:]
    )
    return tf.reduce_mean(
        error
        + tf.where(batch.rating == UNKNOWN, 0.0, rating)
        + tf.where(batch.damage > 0.4, reason, 0.0)
    )


def cutoff(table: pd.DataFrame, logits: np.ndarray) -> float:
    """The highest that spares the gradable photographs of each source, and the severe eyes.

    Grade 0 can mean that nothing was seen, so it takes lesions or a rating to count as gradable.
    """
    gradable = table.assign(logit=logits).query("is_gradable and (grade > 0 or gradable == 1)")
    groups = [*(group for _, group in gradable.groupby("source")), gradable.query("grade > 2")]
    return min(group["logit"].quantile(_REFUSED) for group in groups if len(group))


def _pretrained_names(tensors: Tensors) -> Iterator[tuple[str, str, str]]:
    """Each layer's name, and those of its convolution and batch norm in timm."""
    blocks = sorted(
        {".".join(name.split(".")[:3]) for name in tensors if name.startswith("blocks")}
    )
    yield "stem", "conv_stem", "bn1"
    for n, block in enumerate(blocks[: len(STRIDES)]):
        parts = {"expand": "pw", "depthwise": "dw", "project": "pwl"}
        parts = parts if n else {"depthwise": "dw", "project": "pw"}
        for position, (name, theirs) in enumerate(parts.items(), 1):
            yield f"{n}.{name}", f"{block}.conv_{theirs}", f"{block}.bn{position}"
    yield "top", f"{blocks[-1]}.conv", f"{blocks[-1]}.bn1"
