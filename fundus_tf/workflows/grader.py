"""The verbs that users call on a model."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from fundus_tf.images.decode import Picture
from fundus_tf.images.files import find_inputs
from fundus_tf.inference.export import export
from fundus_tf.inference.predictor import Predictor
from fundus_tf.report.result import Result
from fundus_tf.training.dataset import FeedsItself
from fundus_tf.utils.errors import InputError, Refused
from fundus_tf.workflows.predict import grade_files


class Grader(FeedsItself):
    """A Keras model that can also grade and explain photographs.

    A photograph is a path, a file's bytes, a PIL image, or a uint8 RGB array `[height, width, 3]`.
    """

    def explain(self, path: Picture) -> Result:
        """Grade one photograph and say why. Raises `Refused` if it can't be graded."""
        name = Path(path).name if isinstance(path, str | Path) else "photograph"
        return Result(**vars(Predictor(self).explain(path, name)))

    def grade(self, paths: Picture | Iterable[Picture]) -> pd.DataFrame:
        """The table of `predict`, with a row for each photograph, refused ones too.

        Paths may be folders. If any photograph is no path, the rows are named "0", "1" and so on.
        """
        listed = _listed(paths)
        files = [picture for picture in listed if isinstance(picture, str | Path)]
        if len(files) == len(listed):
            return grade_files(self, find_inputs(files))
        return grade_files(self, {str(n): picture for n, picture in enumerate(listed)})

    def prepare(self, paths: Picture | Iterable[Picture]) -> np.ndarray:
        """The images that `fit` and `predict` take: uint8, `[photographs, size, size, 3]`."""
        images = []
        for number, picture in enumerate(_listed(paths)):
            try:
                images.append(self.preparation.read(picture).image)
            except Refused as refusal:
                which = picture if isinstance(picture, str | Path) else f"number {number}"
                refusal.add_note(f"The photograph is {which}.")
                raise
        return np.stack(images)

    def export_for_serving(self, folder: str | Path) -> Path:
        """Write the next version of a SavedModel that takes encoded photographs."""
        return export(self, Path(folder))


def _listed(photographs: Picture | Iterable[Picture]) -> list[Picture]:
    if isinstance(photographs, np.ndarray):
        is_one = photographs.ndim in (2, 3)
    else:
        is_one = isinstance(photographs, str | bytes) or not isinstance(photographs, Iterable)
    if not (listed := [photographs] if is_one else list(photographs)):  # type: ignore[arg-type]
        raise InputError("No photograph was given.")
    return listed  # type: ignore[return-value]
