"""From files to probabilities and explanations."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf

from fundus_tf.images.decode import Picture
from fundus_tf.inference.engine import Scorer, compiled_scores
from fundus_tf.inference.explanation import Explanation
from fundus_tf.inference.table import Graded
from fundus_tf.models.base import LesionModel
from fundus_tf.utils.errors import InputError, Refused, Status
from fundus_tf.utils.parallel import prefetched
from fundus_tf.utils.progress import track

ENGINE_FROM = 20  # photographs; for fewer, compiling costs more than it saves


class Predictor:
    """Runs a model on photographs, one at a time. Threads may share it."""

    def __init__(self, model: LesionModel, photographs: int = 1) -> None:
        """`photographs` is the size of the job, which decides whether the network is compiled."""
        self.model = model
        # The network's graph is made ready on one core while the preparation's is on another.
        pool = ThreadPoolExecutor(1)
        self._scorer = pool.submit(_scorer, model, photographs)
        pool.shutdown(wait=False)

    def grade(self, picture: Picture) -> Graded:
        """Raises `Refused` if the picture can't be graded."""
        reading = self.model.preparation.read(picture)
        return Graded(self.score(reading.image)[1], reading.quality)

    def explain(self, picture: Picture, name: str = "") -> Explanation:
        """The probabilities with their reasons."""
        photograph, image, crop, quality = self.model.preparation.read(picture)
        *batched, biases = self.model.traced("evidence")(self.score(image)[0])
        evidence: list[Any] = [*(part.numpy()[0] for part in batched), biases.numpy(), quality]
        return Explanation(name, self.model.settings, photograph, crop, image, *evidence)

    def score(self, image: np.ndarray) -> tuple[tf.Tensor, np.ndarray]:
        """The network's scores for one prepared image, and the probabilities that they give."""
        scores = self._scorer.result()(image[None].astype(np.float32))
        probabilities = self.model.traced("decide")(scores).numpy()[0]
        if not np.isfinite(probabilities).all():  # NaN reaches no cut-off, which reads as healthy
            raise InputError("The model's output is not finite, so its weights are unusable.")
        return scores, probabilities


def _scorer(model: LesionModel, photographs: int) -> Scorer:
    model.check_weights()
    if photographs >= ENGINE_FROM and (compiled := compiled_scores(model)):
        return compiled
    traced = model.traced("scores")
    if not traced.experimental_get_tracing_count():
        traced(np.zeros((1, *model.input_shape[1:]), np.float32))
    return traced


def each_attempt[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], description: str
) -> Iterator[Result | Refused]:
    """The result of each item, in order. One refusal does not stop the rest."""

    def attempt(item: Item) -> Result | Refused:
        try:
            return work(item)
        except Refused as refusal:
            return Refused(refusal.status, refusal.quality)  # its traceback holds the pixels

    return track(prefetched(attempt, items), description, len(items))


def each_photograph[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], description: str
) -> Iterator[tuple[str, Result | None]]:
    """The same, as a status and a result."""
    for found in each_attempt(work, items, description):
        yield (str(found.status), None) if isinstance(found, Refused) else (Status.OK.value, found)
