"""From files to probabilities and explanations."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from scipy.special import expit, logit

from fundus_tf.images.decode import Picture
from fundus_tf.inference import engine
from fundus_tf.inference.explanation import Explanation
from fundus_tf.inference.table import Graded
from fundus_tf.labels.thresholds import reached
from fundus_tf.models.base import LesionModel
from fundus_tf.utils import hardware
from fundus_tf.utils.errors import InputError, Refused, Status
from fundus_tf.utils.parallel import prefetched
from fundus_tf.utils.progress import track

ENGINE_FROM = 128  # photographs; for fewer, compiling costs more than it saves
PROBES = 12
MOST_DRIFT = 0.02  # that bfloat16 may move a probability
_SAFETY = 3  # the worst drift of thousands of photographs, over the worst of the probes
_WORTHWHILE = 0.6  # with fewer safe in bfloat16, running the rest twice costs more than it saves
_SATURATED = 11  # a logit beyond which a float32 probability says little about it


class Predictor:
    """Runs a model on photographs, one at a time. Threads may share it."""

    def __init__(
        self, model: LesionModel, pictures: Sequence[Picture] = (), may_round: bool = True
    ) -> None:
        """Given the files of a large job, compile the network. `may_round` allows bfloat16."""
        self.model = model
        self._exact: engine.Scorer = lambda x: model.traced("scores")(tf.constant(x, tf.float32))
        self._rounded: engine.Scorer | None = None
        self._doubt = np.inf  # how far bfloat16 may move a logit of this model
        if len(pictures) >= ENGINE_FROM and hardware.openvino():
            spread = pictures[:: len(pictures) // PROBES][:PROBES] if may_round else []
            read = each_photograph(
                lambda picture: model.preparation.read(picture).image, spread, "Compiling"
            )
            self.accelerate([image for _, image in read if image is not None])
        elif pictures and not model.traced("scores").experimental_get_tracing_count():
            # The network's graph is optimised on one core while the preparation's is on another.
            blank = np.zeros((1, *model.input_shape[1:]))
            threading.Thread(target=self._exact, args=(blank,)).start()

    def accelerate(self, probes: Sequence[np.ndarray]) -> None:
        """Use the engine, and learn from these images what bfloat16 does to this model."""
        self._exact, exact = engine.exact_scores(self.model), None
        for rounded in engine.rounded_scores(self.model) if len(probes) else ():
            if exact is None:
                exact = np.array([self.score_with(self._exact, image)[1] for image in probes])
            rough = np.array([self.score_with(rounded, image)[1] for image in probes])
            telling = np.abs(logit(exact)) < _SATURATED
            if telling.any(1).sum() < PROBES / 2:
                return
            self._doubt = _SAFETY * np.abs(logit(rough[telling]) - logit(exact[telling])).max()
            if np.mean([self._is_safe(found) for found in rough]) >= _WORTHWHILE:
                self._rounded = rounded
                return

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
        if self._rounded:
            scores, probabilities = self.score_with(self._rounded, image)
            if self._is_safe(probabilities):
                return scores, probabilities
        return self.score_with(self._exact, image)

    def _is_safe(self, rough: np.ndarray) -> bool:
        """Whether float32 would give the same decisions, and nearly the same probabilities."""
        low, high = (expit(logit(rough) + shift) for shift in (-self._doubt, self._doubt))
        thresholds = self.model.settings.thresholds
        cutoffs = np.array([thresholds.cutoffs, thresholds.for_screening().cutoffs])
        is_close = np.maximum(high - rough, rough - low) < MOST_DRIFT
        return bool(np.all(is_close & (reached(low, cutoffs) == reached(high, cutoffs))))

    def score_with(self, scorer: engine.Scorer, image: np.ndarray) -> tuple[tf.Tensor, np.ndarray]:
        """As `score`, with this form of the network and no choice of precision."""
        scores = scorer(image[None])
        probabilities = self.model.traced("decide")(scores).numpy()[0]
        if not np.isfinite(probabilities).all():  # NaN reaches no cut-off, which reads as healthy
            raise InputError("The model's output is not finite, so its weights are unusable.")
        return scores, probabilities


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
