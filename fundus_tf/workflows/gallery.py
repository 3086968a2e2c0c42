"""The verb `gallery`: each map's strongest findings."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from fundus_tf.images.files import Inputs
from fundus_tf.inference.predictor import Predictor, each_photograph
from fundus_tf.models.base import LesionModel
from fundus_tf.report.gallery import Finding, findings, write_gallery
from fundus_tf.utils.run_folder import claimed
from fundus_tf.workflows.predict import describe

GALLERY = "gallery.html"


def gallery(model: LesionModel, inputs: Inputs, out: Path, overwrite: bool = False) -> pd.DataFrame:
    """Write the page of each map's strongest findings, and give each photograph's status."""

    with claimed(out, describe(model, inputs, "gallery"), [GALLERY], overwrite):
        predictor, names, statuses = Predictor(model, len(inputs)), list(inputs), []

        def found() -> Iterator[Finding]:
            for status, some in each_photograph(
                lambda name: findings(predictor.explain(inputs[name], name)), names, "Searching"
            ):
                statuses.append(status)
                yield from some or ()

        write_gallery(found(), model.settings, out / GALLERY)
    return pd.DataFrame({"image": names, "status": statuses})
