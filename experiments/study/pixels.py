"""Every method's maps on the photographs that have masks."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from experiments.baselines import crf
from experiments.baselines.contrast import contrast_maps
from experiments.study.data import Role
from experiments.study.report import Row, not_run
from experiments.study.runs import Run
from experiments.study.scales import Kind
from experiments.study.study import Study
from fundus_tf.datasets.examples import Example
from fundus_tf.datasets.masks import masks_on_grid
from fundus_tf.images.prepare import Preparation
from fundus_tf.metrics.curves import Counts
from fundus_tf.metrics.image_level import with_intervals
from fundus_tf.metrics.pixel_level import COMBINED, Histograms, histograms
from fundus_tf.models.base import LesionModel
from fundus_tf.report.pictures import field_view
from fundus_tf.utils.parallel import prefetched
from fundus_tf.utils.progress import track

MAP_NEEDS = (Kind.EXPLAIN, Kind.CAM, Kind.RRM, Kind.BLACK_BOX)
CONTRAST = "contrast filter, untrained"


class Masked(NamedTuple):
    name: str
    view: np.ndarray  # the photograph in the model's frame
    image: np.ndarray  # prepared
    masks: dict[str, np.ndarray]


def read_masked(
    examples: Sequence[Example], preparation: Preparation, least: float
) -> list[Masked]:
    def read(example: Example) -> Masked:
        photograph, image, crop, _ = replace(preparation, refuses=False).read(example.path)
        masks = masks_on_grid(example.masks or {}, photograph, crop, preparation.size, least)
        return Masked(example.path.stem, field_view(photograph.pixels, crop), image, masks)

    return list(track(prefetched(read, examples), "Reading masks", len(examples)))


@functools.cache
def masked(study: Study) -> list[Masked]:
    """IDRiD's photographs with masks, as ExplAIn and its rivals see them."""
    examples = study.selected(Role.MASKS)
    return read_masked(examples, study.model(study.best(Kind.EXPLAIN)).preparation, least=0.25)


def methods(study: Study) -> dict[str, Run | None]:
    """What the pixel-level figures compare, by title. None is the contrast filter."""
    rivals = [study.best(kind) for kind in (Kind.CAM, Kind.RRM) if study.can_train(kind)]
    box = study.best(Kind.BLACK_BOX)
    found = {run.title: run for run in (*study.members(Kind.EXPLAIN), *rivals)}
    return {**found, f"Grad-CAM on {box.title}": box, CONTRAST: None}


def unrun_methods(study: Study, columns: Sequence[str]) -> list[Row]:
    return [] if study.can_train(Kind.RRM) else [Row("RRM", not_run(columns), crf.MISSING)]


def mapper(study: Study, run: Run | None) -> Callable[[np.ndarray], np.ndarray]:
    """From a prepared image to its maps, the background first."""
    return functools.partial(maps_of, study.model(run)) if run else contrast_maps


def maps_of(model: LesionModel, image: np.ndarray) -> np.ndarray:
    return model.traced("lesion_maps")(image[None].astype(np.float32)).numpy()[0]


@functools.cache
def counted(study: Study, run: Run | None) -> list[Histograms]:
    photographs, maps = masked(study), mapper(study, run)
    return [histograms(maps(photograph.image), photograph.masks) for photograph in photographs]


def pooled(study: Study, run: Run | None) -> Callable[[np.ndarray], Counts]:
    """The foreground against all lesions, given a weight for each photograph."""
    counts = np.array([found[COMBINED][:, 0] for found in counted(study, run)], float)
    return lambda weights: Counts(*np.tensordot(weights, counts, 1))


def over_photographs(study: Study, measure: Callable[[np.ndarray], dict]) -> dict[str, Any]:
    return with_intervals(measure, np.arange(len(masked(study))))
